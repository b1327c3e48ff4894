// From the record that an adapter packed to a checked, column-major frame, and back.
#pragma once

#include <stdio.h>

#include "arrays.h"
#include "cblas_layout.h"
#include "svd_jobs.h"

namespace {

const Routine* find_routine(int64_t code);

template <class Scalar>
View narrow(const Operand& operand, const Scalar& from, decltype(Operand::scalar)& to) {
  if (operand.single) {
    to.floats[0] = from.real, to.floats[1] = from.imaginary;
  } else {
    to.doubles[0] = from.real, to.doubles[1] = from.imaginary;
  }
  return {&to, 1};
}

template <class Scalar>
void widen(const Operand& operand, const decltype(Operand::scalar)& from, Scalar& to) {
  to.real = operand.single ? from.floats[0] : from.doubles[0];
  to.imaginary = !operand.argument->complex ? 0 : operand.single ? from.floats[1] : from.doubles[1];
}

void unpack_scalar(Operand& operand, int index, const Call& call, const Call* shadow, Sweep sweep) {
  const auto& scalar = call.scalars[index];
  operand.value = narrow(operand, scalar, operand.scalar);
  if (sweep == Sweep::primal) return;
  const auto& dscalar = shadow->scalars[index];
  if (!operand.is_input() || (sweep == Sweep::forward ? dscalar.real != 0 || dscalar.imaginary != 0
                                                      : scalar.active != 0)) {
    operand.shadow = narrow(operand, dscalar, operand.dscalar);
  }
}

void unpack_arguments(Frame& f, const Call& call, const Call* shadow, Sweep sweep) {
  int scalars = 0;
  for (int slot = 0; slot < f.routine->rule->count; ++slot) {
    const Argument& argument = f.routine->rule->arguments[slot];
    Operand& operand = f[slot];
    operand.argument = &argument;
    operand.value = operand.shadow = operand.saved[before] = operand.saved[after] = {nullptr, 1};
    operand.number = 0;
    operand.rows = operand.columns = 1;
    operand.needed[before] = operand.needed[after] = operand.conjugate = operand.staged = false;
    operand.single = f.routine->precision % 2 == 0;
    operand.triangle = 0;
    const auto& packed = call.slots[slot];
    if (operand.is(Kind::scalar)) {
      unpack_scalar(operand, scalars++, call, shadow, sweep);
    } else if (operand.is(Kind::size)) {
      operand.number = packed.number;
    } else if (operand.is(Kind::flag)) {
      operand.number = call.layout == BLASPROBE_ENZYME_FORTRAN
                           ? capital(packed.number)
                           : cblas_letter(argument, packed.number);
    } else {
      operand.value = {packed.data, packed.number};
      if (sweep != Sweep::primal && operand.is_array() && shadow->slots[slot].data != packed.data) {
        operand.shadow = {shadow->slots[slot].data, packed.number};
      }
    }
  }
}

// Level 1 refuses nothing: it takes a negative length, and some strides, to mean no elements.
void allow_empty_vectors(Frame& f) {
  for (Operand& operand : f) {
    Strides strides = operand.argument->strides;
    if ((strides == Strides::any && f[0].number < 0) ||
        (strides == Strides::positive && (f[0].number < 0 || operand.value.stride <= 0))) {
      f[0].number = 0;
    }
  }
}

Outcome check_flags_and_sizes(Frame& f) {
  for (Operand& operand : f) {
    int64_t number = operand.number;
    if (operand.is(Kind::flag) ? !number || !strchr(operand.argument->letters, number)
                               : number < 0) {
      return {BLASPROBE_AD_BAD_ARGUMENT, operand.argument->name};
    }
  }
  return {};
}

Outcome check_strides(Frame& f) {
  for (Operand& operand : f) {
    int64_t stride = operand.value.stride;
    // An eigensolver reads one triangle, but its vectors fill the matrix.
    if (operand.argument->triangle && !f.find("jobz")) operand.triangle = f.find("uplo")->number;
    if (operand.is(Kind::matrix) && (operand.rows == 0 || operand.columns == 0)) {
      // Libraries differ on the leading dimension of an empty matrix, so any will do.
      if (stride <= operand.rows) operand.value.stride = operand.shadow.stride = operand.rows + 1;
    } else if (operand.is(Kind::matrix)
                   ? stride < operand.rows
                   : operand.argument->strides == Strides::nonzero && stride == 0) {
      return {BLASPROBE_AD_BAD_ARGUMENT, operand.argument->stride_name};
    }
  }
  return {};
}

// Hands the scalars that a sweep has changed back to the adapter.
void repack(Frame& f, Call& call, Call* shadow, Sweep sweep) {
  int index = 0;
  for (Operand& operand : f) {
    if (!operand.is(Kind::scalar)) continue;
    if (!operand.is_input() && sweep != Sweep::reverse) {
      widen(operand, operand.scalar, call.scalars[index]);
    }
    if (operand.active() && touches_shadows(sweep)) {
      widen(operand, operand.dscalar, shadow->scalars[index]);
    }
    // See blasprobe_enzyme_is_active.
    if (sweep == Sweep::augment) shadow->scalars[index].active = !operand.active();
    ++index;
  }
}

// `f.routine` is set, and so is each operand's `argument`, even if the call is invalid.
Outcome unpack(Frame& f, const Call& call, const Call* shadow, Sweep sweep) {
  f.routine = find_routine(call.routine);
  if (!f.routine) {
    fputs("blasprobe: error: libblasprobe_ad is older than blasprobe_enzyme.h\n", stderr);
    abort();
  }
  f.shared = 0;
  f.surplus.shadow.data = nullptr;
  unpack_arguments(f, call, shadow, sweep);
  allow_empty_vectors(f);
  as_thin_svd(f);
  if (Outcome outcome = check_flags_and_sizes(f); outcome.failed()) return outcome;
  if (call.layout == BLASPROBE_ENZYME_ROWS) {
    transpose_equation(f);
  } else if (call.layout != BLASPROBE_ENZYME_FORTRAN && call.layout != BLASPROBE_ENZYME_COLUMNS) {
    return {BLASPROBE_AD_BAD_ARGUMENT, "layout"};
  }
  f.routine->rule->measure(f);
  return check_strides(f);
}

}  // namespace
