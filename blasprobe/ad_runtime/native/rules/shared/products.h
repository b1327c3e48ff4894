// The backend's products and solves for any views, and the derivatives that rules compose.
#pragma once

#include "elementwise.h"

namespace blasprobe {

// Up to this order, a triangle of a product is cheaper computed whole.
constexpr Int kWholeProduct = 64;

// These two always call the backend, as a routine itself must. The others may loop if it is small.
// The first is gemm, or the level 2 routine that does the same without packing its operands.
template <class T>
void multiply_whole(T alpha, const Matrix<T>& a, const Matrix<T>& b, T beta, const Matrix<T>& c);

template <class T>
void apply_triangle(bool inverse, char side, T alpha, const Matrix<T>& t, const Matrix<T>& b);

// c = alpha a b + beta c. If c views a triangle, only that is computed.
template <class T>
Status multiply(Factor<T> alpha, const Matrix<T>& a, const Matrix<T>& b, Factor<T> beta,
                const Matrix<T>& c);

// The same with `a` on the given side of `b`.
template <class T>
Status multiply(char side, Factor<T> alpha, const Matrix<T>& a, const Matrix<T>& b, Factor<T> beta,
                const Matrix<T>& c) {
  return side == 'L' ? multiply(alpha, a, b, beta, c) : multiply(alpha, b, a, beta, c);
}

// c = alpha left a right + beta c. `a` may be c itself.
template <class T>
Status sandwich(Factor<T> alpha, const Matrix<T>& left, const Matrix<T>& a, const Matrix<T>& right,
                Factor<T> beta, const Matrix<T>& c) {
  WORKSPACE(T, half, left.height(), a.width());
  RETURN_UNLESS_OK(multiply(1, left, a, 0, half));
  return multiply(alpha, half, right, beta, c);
}

// fold(alpha a b, c). One whole product is faster than its two triangles.
template <class T>
Status fold_product(Factor<T> alpha, const Matrix<T>& a, const Matrix<T>& b, const Matrix<T>& c) {
  WORKSPACE(T, product, c.rows, c.cols);
  RETURN_UNLESS_OK(multiply(alpha, a, b, 0, product));
  fold(product, c);
  return kOk;
}

// c = alpha s b + beta c, or with b s, where the triangle `s` stores a symmetric or Hermitian
// matrix.
template <class T>
Status multiply_symmetric(char side, Factor<T> alpha, const Matrix<T>& s, const Matrix<T>& b,
                          Factor<T> beta, const Matrix<T>& c);

// The same with s = g + g^T or g + g^H, for the adjoint `g` of a stored triangle.
template <class T>
Status multiply_symmetrized(char side, Factor<T> alpha, const Matrix<T>& g, const Matrix<T>& b,
                            Factor<T> beta, const Matrix<T>& c) {
  scale_diagonal<T>(2, g);
  const Status status = multiply_symmetric(side, alpha, g, b, beta, c);
  scale_diagonal<T>(0.5, g);
  return status;
}

// b = alpha t b, or alpha b t, for a triangle t.
template <class T>
void multiply_triangular(char side, Factor<T> alpha, const Matrix<T>& t, const Matrix<T>& b);

// b = alpha t^-1 b, or alpha b t^-1.
template <class T>
void solve(char side, Factor<T> alpha, const Matrix<T>& t, const Matrix<T>& b);

// c += alpha dt b, or alpha b dt, for the tangent `dt` of a triangle. It may be whole.
template <class T>
Status add_triangular_product(char side, Factor<T> alpha, const Matrix<T>& dt, const Matrix<T>& b,
                              const Matrix<T>& c);

// For x = t^-1 b, or b t^-1: turns the tangent of b, in dx, into that of x. dt may be null.
template <class T>
Status solve_jvp(char side, const Matrix<T>& t, const Matrix<T>& dt, const Matrix<T>& x,
                 const Matrix<T>& dx) {
  if (dt) RETURN_UNLESS_OK(add_triangular_product(side, -1, dt, x, dx));
  solve(side, 1, t, dx);
  return kOk;
}

// Turns the adjoint of x into that of b, and adds to that of t.
template <class T>
Status solve_vjp(char side, const Matrix<T>& t, const Matrix<T>& dt, const Matrix<T>& x,
                 const Matrix<T>& dx) {
  solve(side, 1, adjoint(t), dx);
  return dt ? multiply(side, -1, dx, adjoint(x), 1, dt) : kOk;
}

// The derivatives of x = second^-1 first^-1 b. Both shadows of the triangles are null, or neither.
template <class T>
struct TwoSolves {
  Matrix<T> first, dfirst, second, dsecond, x, dx;

  Status differentiate(bool reverse) const;
};

// The derivatives of LU factors with no pivoting, in place. They are in lu.cpp.
template <class T>
Status unpivoted_jvp(const Matrix<T>& lu, const Matrix<T>& shadow);

template <class T>
Status unpivoted_vjp(const Matrix<T>& lu, const Matrix<T>& shadow);

// Exchanges row i with row ipiv[i], from 1, for each i in turn; or undoes that.
template <class T>
void swap_rows(const Int* ipiv, Int count, bool undo, const Matrix<T>& a) {
  for (Int j = 0; j < a.cols; ++j) {
    for (Int step = 0; step < count; ++step) {
      const Int i = undo ? count - 1 - step : step;
      exchange(a(i, j), a(ipiv[i] - 1, j));
    }
  }
}

// Where to cut n rows in two, so that the blocks suit the backend's kernels.
inline Int split(Int n) { return n >= 32 ? (n + 16) / 32 * 16 : larger<Int>(n / 2, 1); }

}  // namespace blasprobe
