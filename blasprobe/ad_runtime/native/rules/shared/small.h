// Products so small that a kernel's entry would cost more than its arithmetic.
#pragma once

#include "views.h"

namespace blasprobe {

// The most multiplications that are done here.
template <class T>
constexpr Int kSmallProduct = kComplex<T> ? 64 : 128;

template <class T>
bool is_small(Int m, Int n, Int k) {
  return (m | n | k) < 16 && m * n * k <= kSmallProduct<T>;
}

// c = alpha a b + beta c, for a plain c or a triangle of it.
template <class T>
void multiply_small(T alpha, const Matrix<T>& a, const Matrix<T>& b, T beta, const Matrix<T>& c);

// b = alpha t b, or alpha t^-1 b.
template <class T>
void apply_small_triangle(bool inverse, T alpha, const Matrix<T>& t, const Matrix<T>& b);

// The most that `invert_small` takes.
constexpr Int kSmallInverse = 8;

// a = a^-1 by elimination with partial pivoting. False, with `a` undefined, if a pivot is zero.
template <class T>
bool invert_small(const Matrix<T>& a);

// b = A^-H b, from the LU factors of A.
template <class T>
void solve_adjoint_small(const Matrix<T>& lu, const Int* ipiv, const Matrix<T>& b);

// da += factor adj(a)^H, up to order 3, where the cofactors are as exact as any factorization.
// False, having changed nothing, if one of them is not finite.
template <class T>
bool add_cofactors(T factor, const Matrix<T>& a, const Matrix<T>& da);

// The derivatives of a Cholesky factor with `width` diagonals beside its own, entry by entry.
template <class T>
void differentiate_cholesky(bool reverse, Int width, const Matrix<T>& factor,
                            const Matrix<T>& shadow);

}  // namespace blasprobe
