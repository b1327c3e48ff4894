// Shows a rule an operand other than the program's own: its conjugate, or a copy that no longer
// overlaps the output.
#pragma once

#include "arrays.h"

namespace {

class Staging {
 public:
  Staging(Frame& frame, Sweep sweep) : f_(frame), sweep_(sweep) {}
  ~Staging() { free(memory_); }

  // False if there is no memory, and then nothing has changed.
  bool begin() {
    if (!f_.may_stage) return true;
    size_t size = 0;
    for (Operand& operand : f_) {
      if (operand.is(Kind::vector) && operand.is_input()) {
        operand.staged = operand.conjugate || overlaps_an_output(operand);
      }
      if (operand.staged) size += 2 * packed_size(operand);
    }
    if (size && !(memory_ = static_cast<char*>(malloc(size)))) return false;
    char* next = memory_;
    for (Operand& operand : f_) {
      if (operand.staged) {
        stage(operand, next);
        next += 2 * packed_size(operand);
      }
      if (operand.conjugate) conjugate_both(operand);
    }
    return true;
  }

  void end() {
    if (!f_.may_stage) return;
    for (Operand& operand : f_) {
      if (operand.conjugate) conjugate_both(operand);
    }
    for (Operand& operand : f_) {
      if (operand.staged && operand.active() && sweep_ == Sweep::reverse) pass_back(operand);
    }
  }

 private:
  // As in a shift by dcopy, or daxpy of a vector with itself.
  bool overlaps_an_output(const Operand& input) {
    for (Operand& output : f_) {
      if (output.is(Kind::vector) && !output.is_input() &&
          range_of(input, input.value).overlaps(range_of(output, output.value))) {
        return true;
      }
    }
    return false;
  }

  void stage(Operand& operand, char* memory) {
    View value = packed_view(operand, memory);
    View shadow = packed_view(operand, memory + packed_size(operand));
    if (operand.active()) {
      if (sweep_ == Sweep::forward) copy(operand, operand.shadow, shadow);
      if (sweep_ == Sweep::reverse) fill(operand, shadow, 0);
      own_shadows_[&operand - f_.begin()] = operand.shadow;
      operand.shadow = shadow;
    }
    if (operand.is_input()) {
      if (sweep_ != Sweep::reverse) copy(operand, operand.value, value);
      operand.value = value;
    }
  }

  void conjugate_both(const Operand& operand) {
    // By the reverse sweep an array's values are gone, but a scalar is still in the record.
    if (sweep_ != Sweep::reverse || operand.is(Kind::scalar)) conjugate(operand, operand.value);
    if (operand.active() && touches_shadows(sweep_)) conjugate(operand, operand.shadow);
  }

  void pass_back(const Operand& operand) {
    View own = own_shadows_[&operand - f_.begin()], staged = operand.shadow;
    if (!operand.is_input()) return copy(operand, staged, own);
    // The reverse of a copy is the sum that is wanted, atomic if the shadow is shared.
    uint32_t shared = f_.shared & operand.argument->shared_bit ? BLASPROBE_AD_SHARED_X : 0;
    auto add = [&](auto copy_vjp, auto* type) {
      copy_vjp(stored_rows(operand), decltype(type)(own.data), own.stride,
               decltype(type)(staged.data), 1, shared);
    };
    if (operand.is_complex()) {
      add(operand.single ? blasprobe_ad_ccopy_vjp : blasprobe_ad_zcopy_vjp, own.data);
    } else if (operand.single) {
      add(blasprobe_ad_scopy_vjp, static_cast<float*>(own.data));
    } else {
      add(blasprobe_ad_dcopy_vjp, static_cast<double*>(own.data));
    }
  }

  Frame& f_;
  Sweep sweep_;
  char* memory_ = nullptr;
  View own_shadows_[kMostSlots];
};

}  // namespace
