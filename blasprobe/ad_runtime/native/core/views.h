// Numbers, and views of the caller's vectors and matrices. Nothing here calls the backend.
#pragma once

#include <stdint.h>
#include <stdlib.h>

#include "blasprobe_ad.h"

namespace blasprobe {

using Int = int64_t;
using Status = blasprobe_ad_status;
constexpr Status kOk = BLASPROBE_AD_OK;

// After TIE the shadows are written too, with NaN where there is no derivative.
inline bool has_result(Status status) { return status == kOk || status == BLASPROBE_AD_TIE; }

// Returns the status, having noted its cause for blasprobe_ad_culprit.
__attribute__((cold)) Status refuse(const char* culprit, Status status = BLASPROBE_AD_BAD_ARGUMENT);

// What the loop over a stack tells the rules that it calls.
struct Stack {
  unsigned options;  // of stacks.h
  bool is_long;
};
extern __thread Stack this_stack;
extern __thread blasprobe_ad_ties this_thread_ties;
extern __thread const char* known_reads;  // of blasprobe_ad_set_reads

#define RETURN_UNLESS_OK(call)                                \
  do {                                                        \
    if (::blasprobe::Status failure = (call)) return failure; \
  } while (false)

// The compiler's own complex types: <complex> would double the build's time.
using ComplexFloat = __complex__ float;
using ComplexDouble = __complex__ double;

template <class R, class C, int precision>
struct TraitsOf {
  using Real = R;
  using Complex = C;
  static constexpr int kPrecision = precision;  // its position in "sdcz"
};
template <class T>
struct Traits;
template <>
struct Traits<float> : TraitsOf<float, ComplexFloat, 0> {};
template <>
struct Traits<double> : TraitsOf<double, ComplexDouble, 1> {};
template <>
struct Traits<ComplexFloat> : TraitsOf<float, ComplexFloat, 2> {};
template <>
struct Traits<ComplexDouble> : TraitsOf<double, ComplexDouble, 3> {};

template <class T>
using Real = typename Traits<T>::Real;
template <class T>
using Complex = typename Traits<T>::Complex;
template <class T>
constexpr bool kComplex = Traits<T>::kPrecision >= 2;
template <class T>
constexpr Real<T> kEpsilon = sizeof(Real<T>) == sizeof(float) ? __FLT_EPSILON__ : __DBL_EPSILON__;

// For a rule whose two derivatives are one function, `differentiate(rule, reverse)`.
#define INSTANTIATE_BOTH_WAYS(Rule)     \
  template <class T>                    \
  Status Rule<T>::jvp() const {         \
    return differentiate(*this, false); \
  }                                     \
  template <class T>                    \
  Status Rule<T>::vjp() const {         \
    return differentiate(*this, true);  \
  }                                     \
  INSTANTIATE(Rule)

#define FOR_EACH_TYPE(DO) DO(float) DO(double) DO(ComplexFloat) DO(ComplexDouble)
#define INSTANTIATE(Rule)             \
  template struct Rule<float>;        \
  template struct Rule<double>;       \
  template struct Rule<ComplexFloat>; \
  template struct Rule<ComplexDouble>

template <class T>
Real<T> real(T x) {
  return __real__ x;
}
template <class T>
Real<T> imag(T x) {
  return __imag__ x;
}
template <class T>
T from_parts(Real<T> re, [[maybe_unused]] Real<T> im) {
  T x = re;
  if constexpr (kComplex<T>) __imag__ x = im;
  return x;
}
template <class T>
T conjugate(T x) {
  return from_parts<T>(real(x), -imag(x));
}
template <class T>
Real<T> magnitude(T x) {
  return kComplex<T> ? __builtin_hypot(real(x), imag(x)) : __builtin_fabs(real(x));
}
template <class T>
bool is_finite(T x) {
  return __builtin_isfinite(real(x)) && __builtin_isfinite(imag(x));
}
template <class N>
N smaller(N a, N b) {
  return a < b ? a : b;
}
template <class N>
N larger(N a, N b) {
  return a < b ? b : a;
}

template <class T>
void exchange(T& one, T& other) {
  const T held = one;
  one = other, other = held;
}

// A parameter that takes any number, and leaves T to be deduced from the others.
template <class T>
using Factor = decltype(T() * Real<T>());

// A scalar argument, which may be stored as a real number in a complex routine.
template <class T>
struct Scalar {
  Real<T>* data;
  bool is_complex;

  explicit operator bool() const { return data; }
  T operator*() const { return data ? from_parts<T>(data[0], is_complex ? data[1] : 0) : T(0); }
  void set(T value) const {
    if (data) data[0] = real(value);
    if (data && is_complex) data[1] = imag(value);
  }
  void add(T value) const { set(**this + value); }
};

template <class T>
struct Vector {
  T* data;  // element 0, which has the highest address if `inc` is negative
  Int size, inc;

  explicit operator bool() const { return data; }
  T& operator[](Int i) const { return data[i * inc]; }
};

// What a triangle has on its diagonal. kNone is ones in a factor and zeros in its shadow.
// As an operand of a symmetric product, kReal makes it Hermitian.
enum class Diagonal : char { kAll, kReal, kNone };

struct Range {
  Int begin, end;
};

// A stored matrix, seen as itself, its transpose, its conjugate or both, and whole or as a
// triangle.
template <class T>
struct Matrix {
  T* data;
  Int rows, cols, ld;  // as stored
  char uplo = 0;       // as stored: 'U', 'L', or 0 for the whole
  Diagonal diagonal = Diagonal::kAll;
  bool transposed = false, conjugated = false;

  explicit operator bool() const { return data; }
  Int height() const { return transposed ? cols : rows; }
  Int width() const { return transposed ? rows : cols; }
  bool empty() const { return rows == 0 || cols == 0; }
  bool plain() const { return !transposed && !conjugated; }

  // These three address the storage, whatever the view.
  T& operator()(Int i, Int j) const { return data[i + j * ld]; }
  Vector<T> column(Int j) const { return {data + j * ld, rows, 1}; }
  Range rows_in(Int j) const {  // a diagonal that is not kAll is left out
    Int skip = diagonal != Diagonal::kAll;
    if (uplo == 'U') return {0, smaller(j + 1 - skip, rows)};
    return {uplo ? smaller(j + skip, rows) : 0, rows};
  }

  // A whole block of the view. That of a constant's null shadow is null.
  Matrix block(Int i, Int j, Int down, Int across) const {
    Matrix part = *this;
    part.uplo = 0, part.diagonal = Diagonal::kAll;
    part.rows = transposed ? across : down, part.cols = transposed ? down : across;
    if (data && !part.empty()) part.data += transposed ? j + i * ld : i + j * ld;
    return part;
  }
  Matrix whole() const { return block(0, 0, height(), width()); }
  Matrix triangle(char stored_uplo, Diagonal kind = Diagonal::kAll) const {
    Matrix part = *this;
    part.uplo = stored_uplo, part.diagonal = kind;
    return part;
  }
  Matrix lower(Diagonal kind = Diagonal::kAll) const {
    return triangle(transposed ? 'U' : 'L', kind);
  }
  Matrix upper(Diagonal kind = Diagonal::kAll) const {
    return triangle(transposed ? 'L' : 'U', kind);
  }
  Matrix diagonal_block(Int i, Int n) const { return block(i, i, n, n).triangle(uplo, diagonal); }
};

template <class T>
Matrix<T> transpose(Matrix<T> a) {
  a.transposed = !a.transposed;
  return a;
}
template <class T>
Matrix<T> conjugate(Matrix<T> a) {
  a.conjugated = kComplex<T> && !a.conjugated;
  return a;
}
template <class T>
Matrix<T> adjoint(const Matrix<T>& a) {
  return conjugate(transpose(a));
}
template <class T>
Matrix<T> op(char trans, const Matrix<T>& a) {
  return trans == 'N' ? a : trans == 'T' ? transpose(a) : adjoint(a);
}

// A vector with no gaps, as one column.
template <class T>
Matrix<T> as_column(const Vector<T>& x) {
  return {x.data, x.size, 1, larger<Int>(x.size, 1)};
}

// Uninitialised memory for rows × cols elements, or null. There is kAlignment to spare.
void* allocate(Int rows, Int cols, size_t element_size);

// Some kernels round by their operands' alignment, so workspace always starts a line of the cache.
// The allocation needs this much to spare.
constexpr size_t kAlignment = 64;
inline char* aligned(void* allocation) {
  return static_cast<char*>(allocation) + (-reinterpret_cast<uintptr_t>(allocation) % kAlignment);
}

// Memory for one function. A small amount is on the stack.
struct Scratch {
  // With a power of two between columns, all of a row would fall in one set of the cache, so `ld`
  // may exceed `rows`.
  Scratch(Int rows, Int cols, size_t element_size);
  Scratch(const Scratch&) = delete;
  ~Scratch() {
    if (allocation) free(allocation);
  }

  void *memory, *allocation = nullptr;
  Int spacing;
  alignas(kAlignment) char small[512];
};

// A matrix that owns its memory.
template <class T>
struct Workspace : private Scratch, Matrix<T> {
  Workspace(Int rows, Int cols)
      : Scratch(rows, cols, sizeof(T)), Matrix<T>{static_cast<T*>(memory), rows, cols, spacing} {}
};

#define WORKSPACE(Type, name, rows, cols) \
  Workspace<Type> name(rows, cols);       \
  if (!name) return BLASPROBE_AD_NO_MEMORY

}  // namespace blasprobe
