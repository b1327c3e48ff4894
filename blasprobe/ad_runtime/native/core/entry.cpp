#include "entry.h"

#include <string.h>

#include "elementwise.h"

#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__
#error "the rules check for NaN, which -ffast-math and -ffinite-math-only would undo"
#endif

namespace blasprobe {
namespace {

thread_local const char* culprit = "";

template <class R>
void add_all_atomically(R* target, const R* copy, Int rows, Int cols, Int ld) {
  for (Int j = 0; j < cols; ++j) {
    for (Int i = 0; i < rows; ++i) {
      // An entry that the routine never read may belong to a thread that adds to it plainly.
      const R term = copy[i + j * rows];
      if (term != 0) add_atomically(target + i + j * ld, term);
    }
  }
}

template <class T>
Matrix<T> typed(const Matrix<float>& a) {
  return {reinterpret_cast<T*>(a.data), a.rows, a.cols, a.ld, a.uplo, a.diagonal};
}

template <class Action>
auto as_typed(int element, const Matrix<float>& a, Action action) {
  if (element == 1) return action(typed<double>(a));
  if (element == 2) return action(typed<ComplexFloat>(a));
  return element ? action(typed<ComplexDouble>(a)) : action(a);
}

}  // namespace

void* allocate(Int rows, Int cols, size_t element_size) {
  Int count, bytes;
  if (__builtin_mul_overflow(rows, cols, &count) ||
      __builtin_mul_overflow(count, element_size, &bytes)) {
    return nullptr;
  }
  return malloc(bytes + kAlignment);
}

Scratch::Scratch(Int rows, Int cols, size_t element_size) : spacing(larger<Int>(rows, 1)) {
  if (rows < 256 && cols < 256 && rows * cols * element_size <= sizeof small) {
    memory = small;
    return;
  }
  if (cols > 1 && spacing * element_size % 2048 == 0) spacing += 8;
  memory = aligned(allocation = allocate(rows ? spacing : 0, cols, element_size));
}

__thread Stack this_stack;

Status refuse(const char* name, Status status) { return culprit = name, status; }

void Check::fail(const char* name, Status status) {
  if (status_ == kOk) status_ = refuse(name, status);
}

void Check::find_kernels(const Kernel* needed, int precision, bool& ready) {
  for (; *needed != kKernelCount; ++needed) {
    const char* obstacle = find_obstacle(*needed, precision);
    if (obstacle) return fail(obstacle, BLASPROBE_AD_UNAVAILABLE);
  }
  __atomic_store_n(&ready, true, __ATOMIC_RELEASE);
}

void Check::unusual_stride(const char* name, Int n, Int inc, bool may_be_zero) {
  if (inc == 0 && !may_be_zero) fail(name);
  Int span;  // BLAS computes each element's index in its own integers
  if (__builtin_mul_overflow(larger<Int>(n, 1), inc, &span) || span > kLargestInt ||
      span < -kLargestInt) {
    fail(name, BLASPROBE_AD_TOO_LARGE);
  }
}

void Check::function(const char* name, const blasprobe_ad_function* function) {
  unsigned kind = ~0u;  // read as a number: a C caller's may be outside the enumeration
  if (function) memcpy(&kind, &function->kind, sizeof kind);
  if (kind > BLASPROBE_AD_CUSTOM) return fail(name);
  if (kind == BLASPROBE_AD_CUSTOM && !(function->value && function->slope)) fail(name);
}

void clear_untyped(int element, const Matrix<float>& a) {
  as_typed(element, a, [](const auto& typed) { clear(typed); });
}

void spoil_untyped(int element, const Matrix<float>& a) {
  as_typed(element, a, [](const auto& typed) { spoil(typed); });
}

bool is_zero_untyped(int element, const Matrix<float>& a) {
  return as_typed(element, a, [](const auto& typed) { return is_zero(typed); });
}

void* SharedAdjoints::start(void* data, Int rows, Int cols, Int& ld, int element) {
  if (!data || !rows || !cols) return data;
  const Int parts = 1 + element / 2;
  Diversion diversion{data, nullptr, rows * parts, cols, ld * parts, size_t(bytes_of(element % 2))};
  if (ld) ld = rows;
  diversion.copy = allocate(diversion.rows, diversion.cols, diversion.real_size);
  if (!diversion.copy) {
    ready_ = false;
    return nullptr;
  }
  diversions_[count_++] = diversion;
  return memset(diversion.copy, 0, diversion.rows * diversion.cols * diversion.real_size);
}

Status SharedAdjoints::finish(Status outcome) {
  for (int i = 0; i < count_; ++i) {
    const auto& [target, copy, rows, cols, ld, real_size] = diversions_[i];
    if (has_result(outcome) && real_size == sizeof(float)) {
      add_all_atomically(static_cast<float*>(target), static_cast<float*>(copy), rows, cols, ld);
    } else if (has_result(outcome)) {
      add_all_atomically(static_cast<double*>(target), static_cast<double*>(copy), rows, cols, ld);
    }
    free(copy);
  }
  return outcome;
}

}  // namespace blasprobe

int blasprobe_ad_abi(void) { return BLASPROBE_AD_ABI; }

const char* blasprobe_ad_culprit(void) { return blasprobe::culprit; }
