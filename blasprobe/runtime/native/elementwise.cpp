#include "elementwise.h"

#include <string.h>

namespace blasprobe {
namespace {

constexpr Int kTile = 32;  // rows of a transposition whose cache lines stay loaded

template <class T>
void combine_run(Int n, T alpha, const T* from, Int step, bool conjugated, T beta, T* to) {
  const Real<T> sign = conjugated ? -1 : 1;
  auto term = [&](Int i) {
    return from_parts<T>(real(from[i * step]), sign * imag(from[i * step]));
  };
  if (alpha != T(1) || beta != T(0)) {
    for (Int i = 0; i < n; ++i) to[i] = alpha * term(i) + (beta == T(0) ? T(0) : beta * to[i]);
  } else if (step == 1 && !conjugated) {
    memmove(to, from, n * sizeof(T));
  } else {
    for (Int i = 0; i < n; ++i) to[i] = term(i);
  }
}

template <class T>
Int real_diagonal_length(const Matrix<T>& a) {
  return a.diagonal == Diagonal::kReal ? smaller(a.rows, a.cols) : 0;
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
  if (y.inc) return Kernels<T>::axpy(alpha, x, y);
  T one = 1;  // a vectorised or threaded axpy loses terms when they all go to one place
  if (x.size && alpha != T(0)) y[0] += alpha * Kernels<T>::dot(kDotc, {&one, x.size, 0}, x);
}

template <class T>
void combine(Factor<T> alpha, const Matrix<T>& a, Factor<T> beta, const Matrix<T>& c) {
  if (c.empty()) return;
  if (c.transposed) return combine(alpha, transpose(a), beta, transpose(c));
  if (c.conjugated) return combine(conjugate(alpha), conjugate(a), conjugate(beta), conjugate(c));
  const Int down = a.transposed ? a.ld : 1, across = a.transposed ? 1 : a.ld;
  const Int tile = a.transposed ? kTile : c.rows;
  for (Int top = 0; top < c.rows; top += tile) {
    for (Int j = 0; j < c.cols; ++j) {
      const Range range = c.rows_in(j);
      const Int begin = larger(range.begin, top), n = smaller(range.end, top + tile) - begin;
      if (n <= 0) continue;
      const T* from = a.data + begin * down + j * across;
      combine_run<T>(n, alpha, from, down, a.conjugated, beta, &c(begin, j));
    }
  }
  for (Int i = 0; i < real_diagonal_length(c); ++i) {
    const T term = real(alpha * (a.conjugated ? conjugate(a(i, i)) : a(i, i)));
    c(i, i) = beta == T(0) ? term : term + beta * c(i, i);
  }
}

template <class T>
void scale(Factor<T> beta, const Matrix<T>& c) {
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
  template bool all_finite<T>(const Matrix<T>&);                      \
  template Int first_zero_pivot<T>(const Matrix<T>&);
FOR_EACH_TYPE(INSTANTIATE_FOR)

}  // namespace blasprobe
