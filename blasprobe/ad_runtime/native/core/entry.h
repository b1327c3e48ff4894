// What every exported function does around its rule: checks before it, shared adjoints after it.
#pragma once

#include "kernels.h"

namespace blasprobe {

// Keeps the first complaint. A backend's own check may end the process, so none is left to it.
class Check {
 public:
  Status status() const { return status_; }

  void flag(const char* name, bool valid) {
    if (!valid) fail(name);
  }
  void size(const char* name, Int n) {
    if (n < 0) fail(name);
    if (n > kLargestInt) fail(name, BLASPROBE_AD_TOO_LARGE);
  }
  void pointer(const char* name, const void* data, bool needed) {
    if (needed && !data) fail(name);
  }
  void stride(const char* name, const void* data, Int n, Int inc, bool may_be_zero) {
    if (data && inc != 1) unusual_stride(name, n, inc, may_be_zero);
  }
  void leading(const char* name, const void* data, Int rows, Int ld) {
    if (data && (ld < rows || ld < 1)) fail(name);
    if (data && ld > kLargestInt) fail(name, BLASPROBE_AD_TOO_LARGE);
  }
  void integer(const char* name, Int n) {
    if (n > kLargestInt || n < -kLargestInt) fail(name, BLASPROBE_AD_TOO_LARGE);
  }
  // `needed` ends with kKernelCount. `ready` remembers that all were there.
  void kernels(const Kernel* needed, int precision, bool& ready) {
    if (!__atomic_load_n(&ready, __ATOMIC_ACQUIRE)) find_kernels(needed, precision, ready);
  }
  template <class Test>
  void pivots(const char* name, const Int* ipiv, Int count, Test is_valid) {
    for (Int i = 0; i < count && status_ == kOk; ++i) flag(name, is_valid(ipiv[i], i + 1));
  }
  void function(const char* name, const blasprobe_ad_function* function);
  __attribute__((cold)) void fail(const char* name, Status status = BLASPROBE_AD_BAD_ARGUMENT);

 private:
  void find_kernels(const Kernel* needed, int precision, bool& ready);
  void unusual_stride(const char* name, Int n, Int inc, bool may_be_zero);

  Status status_ = kOk;
};

inline char upper_case(char flag) { return flag >= 'a' ? flag & ~0x20 : flag; }

// A view has the same layout in every precision, so an entry makes those of a Rule<float>, and
// calls the method of the true precision on them. That is a quarter of the code to compile. Where
// the elements matter, `element` is their type's position in "sdcz".
inline Int bytes_of(int element) { return 4 << (element + 1) / 2; }

template <class T>
Matrix<float> untyped(const Matrix<T>& a) {
  return {reinterpret_cast<float*>(a.data), a.rows, a.cols, a.ld, a.uplo, a.diagonal};
}
template <class T>
Matrix<float> untyped(const Vector<T>& x) {
  return {reinterpret_cast<float*>(x.data), 1, x.size, x.inc};
}
template <class T>
Matrix<float> untyped(const Scalar<T>& x) {
  return {reinterpret_cast<float*>(x.data), 1, 1, 1};
}

void clear_untyped(int element, const Matrix<float>& a);
void spoil_untyped(int element, const Matrix<float>& a);
bool is_zero_untyped(int element, const Matrix<float>& a);

template <class View>
void clear_as(int element, const View& a) {
  if (a) clear_untyped(element, untyped(a));
}
template <class View>
void spoil_as(int element, const View& a) {
  spoil_untyped(element, untyped(a));
}
template <class View>
bool is_zero_as(int element, const View& a) {
  return is_zero_untyped(element, untyped(a));
}

template <class T>
Scalar<T> scalar(const void* data, bool is_complex) {
  return {static_cast<Real<T>*>(const_cast<void*>(data)), is_complex};
}

template <class T>
Vector<T> vector(const void* data, Int n, Int inc, int element) {
  char* first = static_cast<char*>(const_cast<void*>(data));
  if (inc < 0 && first && n) first -= (n - 1) * inc * bytes_of(element);
  return {reinterpret_cast<T*>(first), n, inc};
}

template <class T>
Matrix<T> matrix(const void* data, Int rows, Int cols, Int ld, char uplo, Diagonal diagonal) {
  return {static_cast<T*>(const_cast<void*>(data)), rows, cols,
          data ? ld : larger<Int>(rows, 1),         uplo, diagonal};
}

template <class R>
__attribute__((always_inline)) inline void add_atomically(R* entry, R term) {
  R seen, sum;
  __atomic_load(entry, &seen, __ATOMIC_RELAXED);
  do {
    sum = seen + term;
  } while (
      !__atomic_compare_exchange(entry, &seen, &sum, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
}

// A rule adds to a private copy of each shared adjoint; `finish` adds those atomically to the real
// ones. So rules use the backend's kernels throughout, and adjoints that are not shared pay
// nothing.
class SharedAdjoints {
 public:
  template <class T>
  void divert(Scalar<T>& x, int element) {
    Int unused = 1;
    divert(x.data, 1, 1, unused, element);
  }
  template <class T>
  void divert(Vector<T>& x, int element) {
    divert(x.data, 1, x.inc ? x.size : smaller<Int>(x.size, 1), x.inc, element);
  }
  template <class T>
  void divert(Matrix<T>& a, int element = Traits<T>::kPrecision) {
    divert(a.data, a.rows, a.cols, a.ld, element);
  }

  bool ready() const { return ready_; }
  Status finish(Status outcome);

 private:
  struct Diversion {  // counted in real numbers
    void *target, *copy;
    Int rows, cols, ld;
    size_t real_size;
  };

  template <class T>
  void divert(T*& data, Int rows, Int cols, Int& ld, int element) {
    data = static_cast<T*>(start(data, rows, cols, ld, element));
  }
  void* start(void* data, Int rows, Int cols, Int& ld, int element);

  Diversion diversions_[4];  // no rule has more inputs
  int count_ = 0;
  bool ready_ = true;
};

}  // namespace blasprobe
