// The values that a derivative reads. Only those that its active operands need are copied.
#pragma once

#include <sys/mman.h>

#include "arrays.h"

namespace {

class Tape {
 public:
  // Forward mode differentiates at once, so it copies only what the routine itself overwrites.
  // Reverse mode cannot know what the program overwrites later.
  Tape(Frame& f, Sweep sweep) {
    // What is saved after the call comes last, since its size may be known only then.
    for (int moment = before; moment <= after; ++moment) {
      for (Operand& operand : f) {
        if (!operand.needed[moment]) continue;
        if (operand.is(Kind::scalar) || !operand.value.data ||
            !(operand.is(Kind::pivots) || sweep != Sweep::forward ||
              (moment == before && !operand.is_input()))) {
          operand.saved[moment] = operand.value;
        } else {
          copies_[count_++] = {&operand, Moment(moment), size_};
          size_ += packed_size(operand);
        }
      }
    }
  }

  // With room to start on a cache line, where the kernels read fastest. Null if there is no memory.
  void* allocate() const {
    char* memory = static_cast<char*>(malloc(size_ + kLine));
    if (memory && size_ >= 2 * kHugePage) {  // else page faults cost more than the copy
      size_t skipped = -reinterpret_cast<uintptr_t>(memory) % kHugePage;
      madvise(memory + skipped, (size_ - skipped) / kHugePage * kHugePage, MADV_HUGEPAGE);
    }
    return memory;
  }

  void place_at(void* memory) const {
    char* start = static_cast<char*>(memory) + -reinterpret_cast<uintptr_t>(memory) % kLine;
    for (int i = 0; i < count_; ++i) {
      auto [operand, moment, offset] = copies_[i];
      operand->saved[moment] = packed_view(*operand, start + offset);
    }
  }

  void save(Moment now) const {
    for (int i = 0; i < count_; ++i) {
      if (copies_[i].moment == now) save(*copies_[i].operand, now);
    }
  }

 private:
  static constexpr size_t kLine = 64, kHugePage = 2 << 20;

  static void save(const Operand& operand, Moment moment) {
    if (!operand.is(Kind::pivots)) return copy(operand, operand.value, operand.saved[moment]);
    auto from = static_cast<const FortranInt*>(operand.value.data);
    auto to = static_cast<int64_t*>(operand.saved[moment].data);
    for (int64_t i = 0; i < operand.rows; ++i) to[i] = from[i];
  }

  struct {
    Operand* operand;
    Moment moment;
    size_t offset;
  } copies_[2 * kMostSlots];
  int count_ = 0;
  size_t size_ = 0;
};

}  // namespace
