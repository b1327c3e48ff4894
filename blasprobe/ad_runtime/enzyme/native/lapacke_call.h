// What LAPACKE does around LAPACK: it checks for NaN, and copies row-major matrices.
#pragma once

#include "lapack_call.h"
#include "sharing.h"
#include "unpack.h"

namespace {

using Sweeper = void (*)(Call& call, Call* shadow, Sweep sweep);

// Calls visit(place in the program's rows, place in our columns) for each real number.
template <class Visit>
void for_each_transposed(const Operand& matrix, View rows, void* columns, Visit visit) {
  auto run = [&](auto* theirs) {
    auto* ours = static_cast<decltype(theirs)>(columns);
    const int64_t parts = matrix.parts();
    constexpr int64_t kTile = 16;
    for (int64_t top = 0; top < matrix.rows; top += kTile) {
      for (int64_t j = 0; j < matrix.columns; ++j) {
        for (int64_t i = top; i < top + kTile && i < matrix.rows; ++i) {
          if (matrix.triangle == 'U' ? i > j : matrix.triangle && i < j) continue;
          for (int64_t p = 0; p < parts; ++p) {
            visit(theirs + (i * rows.stride + j) * parts + p,
                  ours + (i + j * matrix.rows) * parts + p);
          }
        }
      }
    }
  };
  matrix.single ? run(static_cast<float*>(rows.data)) : run(static_cast<double*>(rows.data));
}

// As LAPACKE counts: from its layout, and with each leading dimension.
int64_t position_of(Frame& f, const Operand& wanted) {
  int64_t position = 2;
  for (const Operand* o = f.begin(); o != &wanted; ++o) position += 1 + o->is(Kind::matrix);
  return position;
}

// Like LAPACKE, it reads the variable at the first call. Statics have no lock here.
bool checks_for_nan() {
  static int known = -1;
  int checks = __atomic_load_n(&known, __ATOMIC_RELAXED);
  if (checks >= 0) return checks;
  const char* const setting = getenv("LAPACKE_NANCHECK");
  checks = !setting || atoi(setting);
  return __atomic_store_n(&known, checks, __ATOMIC_RELAXED), checks;
}

// Only matrices that are read in full, or in a triangle, are looked at.
int64_t find_nan(Frame& f) {
  if (!checks_for_nan() || f.find("kl") || f.find("kd") || f.find("tau") || f.find("diag"))
    return 0;
  for (Operand operand : f) {
    const Intent intent = operand.argument->intent;
    if (!operand.is(Kind::matrix) || intent == Intent::out) continue;
    if (*operand.argument->name == 'b' && f.find("nrhs") && f.find("m")) continue;
    if (const Operand* uplo = f.find("uplo"); uplo && *operand.argument->name == 'a') {
      operand.triangle = uplo->number;
    }
    bool found = false;
    for_each_number(operand, operand.value, [&](auto number, bool) { found |= number != number; });
    if (found) return position_of(f, *f.find(operand.argument->name));
  }
  return 0;
}

void sweep_in_columns(Call& call, Call* shadow, Sweep sweep, Sweeper sweeper) {
  Frame f;
  const bool is_valid = !unpack(f, call, shadow, sweep).failed();
  const int64_t position = is_valid && sweep != Sweep::reverse && call.state ? find_nan(f) : 0;
  if (!position) return sweeper(call, shadow, sweep);
  *info_of(f) = -position;
  call.state = 0;
  if (sweep != Sweep::primal)
    report(f.routine->name, {BLASPROBE_AD_BAD_ARGUMENT, "a matrix holds NaN"});
}

// Runs one sweep of a LAPACKE call.
void sweep_lapacke(Call& call, Call* shadow, Sweep sweep, Sweeper sweeper) {
  Frame f;
  unpack_arguments(f, call, shadow, sweep);
  FortranInt* const info = info_of(f);
  const bool reverse = sweep == Sweep::reverse, overwrites = overwrites_matrix(f);
  auto refuse = [&](int64_t position, Outcome outcome) {
    if (info && !reverse) *info = -position;
    call.state = 0, call.tape = nullptr;
    if (sweep != Sweep::primal || !info) report(f.routine->name, outcome);
  };
  if (reverse && !call.state) return;
  // Until the sweep sets it, the state says whether to look for NaN, as the `_work` forms do not.
  if (!reverse) call.state = info && call.state;
  if (call.layout == BLASPROBE_ENZYME_COLUMNS)
    return sweep_in_columns(call, shadow, sweep, sweeper);
  if (call.layout != BLASPROBE_ENZYME_ROWS) return refuse(1, {BLASPROBE_AD_BAD_ARGUMENT, "layout"});

  if (overwrites) f[0].number = 'S';
  const bool has_data = !check_flags_and_sizes(f).failed() && (reverse || !is_workspace_query(f));
  auto measure = [&] {
    f.routine->rule->measure(f);
    if (overwrites) longer_factor(f).columns = 0;
  };
  measure();
  const size_t record = offsetof(Call, slots) + f.routine->rule->count * sizeof *call.slots;
  Call inner, dinner;
  memcpy(&inner, &call, record), memcpy(&dinner, shadow ? shadow : &call, record);
  inner.layout = BLASPROBE_ENZYME_COLUMNS;
  size_t size = 0;
  for (Operand& operand : f) {
    if (!operand.is(Kind::matrix)) continue;
    inner.slots[&operand - f.begin()].number = operand.rows > 1 ? operand.rows : 1;
    if (!has_data || operand.rows <= 0) continue;
    if (operand.value.stride < operand.columns) {
      return refuse(position_of(f, operand) + 1,
                    {BLASPROBE_AD_BAD_ARGUMENT, operand.argument->stride_name});
    }
    size += (1 + operand.active()) * packed_size(operand);
  }
  char* const memory = static_cast<char*>(calloc(size + 1, 1));
  if (!memory) return refuse(1011, {BLASPROBE_AD_NO_MEMORY});  // LAPACK_TRANSPOSE_MEMORY_ERROR

  auto for_each_matrix = [&](auto visit) {
    for (int slot = 0; has_data && slot < f.routine->rule->count; ++slot) {
      if (f[slot].is(Kind::matrix) && f[slot].rows > 0)
        visit(f[slot], inner.slots[slot].data, dinner.slots[slot].data);
    }
  };
  char* next = memory;
  for_each_matrix([&](const Operand& matrix, void*& value, void*& dvalue) {
    auto fetch = [](auto* theirs, auto* ours) { *ours = *theirs; };
    const bool is_read = matrix.argument->intent != Intent::out;
    value = next, dvalue = next + matrix.active() * packed_size(matrix);
    next = static_cast<char*>(dvalue) + packed_size(matrix);
    if (!reverse && is_read) for_each_transposed(matrix, matrix.value, value, fetch);
    if (matrix.active() && (reverse ? !matrix.is_input() : sweep == Sweep::forward && is_read)) {
      for_each_transposed(matrix, matrix.shadow, dvalue, fetch);
    }
  });
  sweep_in_columns(inner, shadow ? &dinner : nullptr, sweep, sweeper);
  const bool is_done = reverse || !info || *info >= 0;
  if (!reverse && is_done && has_data) take_counts(f, call), measure();
  for_each_matrix([&](const Operand& matrix, void* value, void* dvalue) {
    auto store = [](auto* theirs, auto* ours) { *theirs = *ours; };
    if (!is_done) return;
    if (!reverse && !matrix.is_input()) for_each_transposed(matrix, matrix.value, value, store);
    if (!matrix.active() || !touches_shadows(sweep)) return;
    if (!matrix.is_input()) return for_each_transposed(matrix, matrix.shadow, dvalue, store);
    if (reverse)
      for_each_transposed(matrix, matrix.shadow, dvalue,
                          [](auto* theirs, auto* ours) { add(theirs, *ours); });
  });
  free(memory);
  call.state = inner.state, call.tape = inner.tape;
  memcpy(call.scalars, inner.scalars, sizeof call.scalars);
  if (shadow) memcpy(shadow->scalars, dinner.scalars, sizeof call.scalars);
}

}  // namespace
