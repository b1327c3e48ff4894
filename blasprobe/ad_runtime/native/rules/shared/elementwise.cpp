#include "elementwise.h"

#include <string.h>

namespace blasprobe {
namespace {

// A transposition fills this many columns at a time, so it reads whole cache lines, and writes no
// more of them than one set of the cache holds.
constexpr Int kBand = 8;

// Calls update(entry of c, entry of a) over the part that c views.
template <class T, class Update>
void for_each_entry(const Matrix<T>& a, const Matrix<T>& c, Update update) {
  const Int down = a.transposed ? a.ld : 1, across = a.transposed ? 1 : a.ld;
  Int left = 0;
  for (; a.transposed && left + kBand <= c.cols; left += kBand) {
    const Range first = c.rows_in(left), last = c.rows_in(left + kBand - 1);
    const Int begin = last.begin, end = larger(first.end, begin);  // the rows that all share
    T* const to = &c(0, left);
    const T* const from = a.data + left;
    for (Int i = begin, ld = c.ld; i < end; ++i) {
#pragma GCC unroll 8
      for (Int j = 0; j < kBand; ++j) update(to[i + j * ld], from[i * down + j]);
    }
  }
  // What the bands have left: all of the last columns, and in a triangle the ends of the others.
  for (Int j = c.uplo ? 0 : left; j < c.cols; ++j) {
    auto [begin, end] = c.rows_in(j);
    if (const Int band = j - j % kBand; j < left) {
      const Int shared = c.rows_in(band + kBand - 1).begin;
      c.uplo == 'L' ? end = shared : begin = larger(c.rows_in(band).end, shared);
    }
    T* to = c.data + j * c.ld;
    const T* from = a.data + j * across;
    for (Int i = begin; i < end; ++i) update(to[i], from[i * down]);
  }
}

template <class T>
Int real_diagonal_length(const Matrix<T>& a) {
  return a.diagonal == Diagonal::kReal ? smaller(a.rows, a.cols) : 0;
}

template <class T>
bool has_no_gaps(const Matrix<T>& a) {
  return !a.uplo && a.diagonal == Diagonal::kAll && a.ld == a.rows;
}

template <class T, class Test>
bool every_entry(const Matrix<T>& a, Test passes) {
  for (Int j = 0; j < a.cols && a.rows; ++j) {
    const Range range = a.rows_in(j);
    for (Int i = range.begin; i < range.end; ++i) {
      if (!passes(a(i, j))) return false;
    }
  }
  for (Int i = 0; i < real_diagonal_length(a); ++i) {
    if (!passes(T(real(a(i, i))))) return false;
  }
  return true;
}

}  // namespace

template <class T>
void add(Factor<T> alpha, const Vector<T>& x, const Vector<T>& y) {
  if (x.inc && y.inc) return Kernels<T>::axpy(alpha, x, y);
  // Vectorised and threaded axpy kernels lose or misplace terms when a stride is zero.
  if (!x.size || alpha == T(0)) return;
  if (y.inc) {
    const T term = alpha * x[0];
    for (Int i = 0; i < y.size; ++i) y[i] += term;
  } else {
    T one = 1;
    y[0] += alpha * Kernels<T>::dot(kDotc, {&one, x.size, 0}, x);
  }
}

template <class T>
void combine(Factor<T> alpha, const Matrix<T>& a, Factor<T> beta, const Matrix<T>& c) {
  if (c.empty()) return;
  if (c.transposed) return combine(alpha, transpose(a), beta, transpose(c));
  if (c.conjugated) return combine(conjugate(alpha), conjugate(a), conjugate(beta), conjugate(c));
  const Real<T> sign = a.conjugated ? -1 : 1;
  auto term = [sign](T x) { return from_parts<T>(real(x), sign * imag(x)); };
  if (beta != T(0)) {
    for_each_entry(a, c, [=](T& to, T from) { to = alpha * term(from) + beta * to; });
  } else if (alpha != T(1)) {
    for_each_entry(a, c, [=](T& to, T from) { to = alpha * term(from); });
  } else if (!a.plain()) {
    for_each_entry(a, c, [=](T& to, T from) { to = term(from); });
  } else if (has_no_gaps(c) && a.ld == c.ld) {
    memmove(c.data, a.data, c.rows * c.cols * sizeof(T));
  } else {
    for (Int j = 0; j < c.cols; ++j) {
      const auto [begin, end] = c.rows_in(j);
      memmove(c.column(j).data + begin, a.column(j).data + begin, (end - begin) * sizeof(T));
    }
  }
  for (Int i = 0; i < real_diagonal_length(c); ++i) {
    c(i, i) = real(alpha * term(a(i, i))) + (beta == T(0) ? T(0) : beta * c(i, i));
  }
}

template <class T>
void scale(Factor<T> beta, const Matrix<T>& c) {
  if (beta == T(0) && has_no_gaps(c) && !c.empty()) {
    return void(memset(c.data, 0, c.rows * c.cols * sizeof(T)));
  }
  for (Int j = 0; j < c.cols && c.rows && beta != T(1); ++j) {
    const auto [begin, end] = c.rows_in(j);
    if (beta == T(0)) {
      memset(c.column(j).data + begin, 0, (end - begin) * sizeof(T));
    } else {
      for (Int i = begin; i < end; ++i) c(i, j) *= beta;
    }
  }
  for (Int i = 0; i < real_diagonal_length(c); ++i) {
    c(i, i) = beta == T(0) ? 0 : real(beta) * real(c(i, i));
  }
}

template <class T>
void scale_diagonal(Real<T> factor, const Matrix<T>& c) {
  for (Int i = 0; i < smaller(c.rows, c.cols); ++i) c(i, i) *= factor;
}

template <class T>
void conjugate_in_place(const Matrix<T>& c) {
  for (Int j = 0; kComplex<T> && j < c.cols; ++j) {
    const auto [begin, end] = c.rows_in(j);
    for (Int i = begin; i < end; ++i) c(i, j) = conjugate(c(i, j));
  }
}

template <class T>
T inner(const Matrix<T>& a, const Matrix<T>& b) {
  T sum = 0;
  for (Int j = 0; j < b.cols && b.rows; ++j) {
    const auto [begin, end] = b.rows_in(j);
    if (begin == end) continue;
    sum += Kernels<T>::dot(kDotc, {&a(begin, j), end - begin, 1}, {&b(begin, j), end - begin, 1});
  }
  for (Int i = 0; i < real_diagonal_length(b); ++i) sum += real(a(i, i)) * real(b(i, i));
  return sum;
}

template <class T>
void fold(const Matrix<T>& a, const Matrix<T>& c) {
  combine(1, a, 1, c);
  combine(1, a, 1, mirror(c));
}

template <class T>
void unfold(const Matrix<T>& a, const Matrix<T>& c) {
  const bool lower = (a.uplo == 'L') != a.transposed;
  copy(a, lower ? c.lower(Diagonal::kReal) : c.upper(Diagonal::kReal));
  copy(adjoint(a), lower ? c.upper(Diagonal::kNone) : c.lower(Diagonal::kNone));
}

template <class T>
bool is_zero(const Matrix<T>& a) {
  return !a || every_entry(a, [](T x) { return x == T(0); });
}

template <class T>
void spoil(const Matrix<T>& c) {
  const Real<T> nan = __builtin_nan("");
  const Matrix<T> part = c.triangle(c.uplo);
  for (Int j = 0; c && c.rows && j < c.cols; ++j) {
    const auto [begin, end] = part.rows_in(j);
    for (Int i = begin; i < end; ++i) c(i, j) = from_parts<T>(nan, nan);
  }
}

template <class T>
Real<T> one_norm(const Matrix<T>& a, Real<T> shift) {
  Real<T> largest = 0;
  for (Int j = 0; j < a.cols; ++j) {
    Real<T> sum = 0;
    for (Int i = 0; i < a.rows; ++i) {  // a complex number's two parts bound it well enough
      const T entry = a(i, j) - (i == j ? shift : 0);
      sum += __builtin_fabs(real(entry)) + __builtin_fabs(imag(entry));
    }
    largest = larger(largest, sum);
  }
  return largest;
}

template <class T>
bool all_finite(const Matrix<T>& a) {
  return every_entry(a, [](T x) { return is_finite(x); });
}

template <class T>
Int first_zero_pivot(const Matrix<T>& a) {
  for (Int i = 0; a.diagonal != Diagonal::kNone && i < smaller(a.rows, a.cols); ++i) {
    if (a(i, i) == T(0)) return i + 1;
  }
  return 0;
}

#define INSTANTIATE_FOR(T)                                            \
  template void add<T>(T, const Vector<T>&, const Vector<T>&);        \
  template void combine<T>(T, const Matrix<T>&, T, const Matrix<T>&); \
  template void scale<T>(T, const Matrix<T>&);                        \
  template void scale_diagonal<T>(Real<T>, const Matrix<T>&);         \
  template void conjugate_in_place<T>(const Matrix<T>&);              \
  template T inner<T>(const Matrix<T>&, const Matrix<T>&);            \
  template void fold<T>(const Matrix<T>&, const Matrix<T>&);          \
  template void unfold<T>(const Matrix<T>&, const Matrix<T>&);        \
  template bool is_zero<T>(const Matrix<T>&);                         \
  template void spoil<T>(const Matrix<T>&);                           \
  template Real<T> one_norm<T>(const Matrix<T>&, Real<T>);            \
  template bool all_finite<T>(const Matrix<T>&);                      \
  template Int first_zero_pivot<T>(const Matrix<T>&);
FOR_EACH_TYPE(INSTANTIATE_FOR)

}  // namespace blasprobe
