// Calls LAPACK with exactly the arguments that the program gave.
#pragma once

#include "frame.h"
#include "kernels.h"

namespace {

bool is_workspace_query(Frame& f) {
  for (Operand& operand : f) {
    if (operand.is(Kind::sized_workspace) && operand.value.stride == -1) return true;
  }
  return false;
}

// Returns `info`. Fortran takes every argument by address and then the length of each flag, and a
// routine ignores the words beyond its last, so one call serves them all.
int64_t call_lapack(const Routine& routine, const Call& call) {
  using Word = const void*;
  Word w[16];
  FortranInt numbers[kMostSlots];
  char flags[kMostSlots];
  int count = 0, last = routine.rule->count - 1;
  for (int slot = 0; slot <= last; ++slot) {
    Kind kind = routine.rule->arguments[slot].kind;
    numbers[slot] = call.slots[slot].number;
    flags[slot] = capital(call.slots[slot].number);  // some of OpenBLAS's LAPACK wants these
    w[count++] = kind == Kind::flag   ? &flags[slot]
                 : kind == Kind::size ? Word(&numbers[slot])
                                      : call.slots[slot].data;
    if (kind == Kind::matrix || kind == Kind::sized_workspace) w[count++] = &numbers[slot];
  }
  while (count < 16) w[count++] = reinterpret_cast<Word>(1);
  reinterpret_cast<void (*)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word,
                            Word, Word, Word, Word)>(
      blasprobe::bindings[routine.kernel][routine.precision].address)(
      w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12], w[13], w[14],
      w[15]);
  return *static_cast<const FortranInt*>(call.slots[last].data);
}

Outcome run_lapack(Frame& f, const Call& call) {
  const Routine& routine = *f.routine;
  if (auto obstacle = blasprobe::find_obstacle(uint64_t{1} << routine.kernel, routine.precision)) {
    *static_cast<FortranInt*>(f.find("info")->value.data) = -1;
    return {BLASPROBE_AD_UNAVAILABLE, obstacle};
  }
  int64_t info = call_lapack(routine, call);
  if (info == 0) return {};
  if (info < 0) return {BLASPROBE_AD_BAD_ARGUMENT, "LAPACK's info is negative"};
  return {f.is("potrf")    ? BLASPROBE_AD_NOT_POSITIVE_DEFINITE
          : f.find("jobz") ? BLASPROBE_AD_NO_CONVERGENCE
                           : BLASPROBE_AD_SINGULAR};
}

}  // namespace
