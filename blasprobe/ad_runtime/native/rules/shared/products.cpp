#include "products.h"

#include "small.h"

namespace blasprobe {
namespace {

// BLAS can conjugate an operand only as it transposes it.
template <class T>
bool needs_copy(const Matrix<T>& a) {
  return a.conjugated && !a.transposed;
}

template <class T>
Int copying_cost(const Matrix<T>& a, const Matrix<T>& b) {
  return needs_copy(a) * a.rows * a.cols + needs_copy(b) * b.rows * b.cols;
}

template <class T>
bool is_packed_vector(const Matrix<T>& a) {
  return a.cols == 1 || (a.rows == 1 && a.ld == 1);
}

template <class T>
Vector<T> as_vector(const Matrix<T>& a) {
  return {a.data, a.rows * a.cols, 1};
}

char other(char side) { return side == 'L' ? 'R' : 'L'; }

template <class T>
void multiply_into_triangle(T alpha, const Matrix<T>& a, const Matrix<T>& b, T beta,
                            const Matrix<T>& c, const Matrix<T>& spare) {
  const Int n = c.rows, k = a.width();
  if (n <= kWholeProduct) {
    multiply_whole<T>(alpha, a, b, 0, spare.block(0, 0, n, n));
    return combine(1, spare, beta, c);
  }
  const Int h = split(n), rest = n - h;
  const Matrix<T> top = a.block(0, 0, h, k), bottom = a.block(h, 0, rest, k);
  const Matrix<T> left = b.block(0, 0, k, h), right = b.block(0, h, k, rest);
  multiply_into_triangle(alpha, top, left, beta, c.diagonal_block(0, h), spare);
  if (c.uplo == 'L') multiply_whole(alpha, bottom, left, beta, c.block(h, 0, rest, h));
  if (c.uplo == 'U') multiply_whole(alpha, top, right, beta, c.block(0, h, h, rest));
  multiply_into_triangle(alpha, bottom, right, beta, c.diagonal_block(h, rest), spare);
}

template <class T>
void apply_any_triangle(bool inverse, char side, T alpha, const Matrix<T>& t, const Matrix<T>& b) {
  if (!is_small<T>(t.rows, b.rows, b.cols) || alpha == T(0)) {
    return apply_triangle(inverse, side, alpha, t, b);
  }
  if (side == 'L') return apply_small_triangle(inverse, alpha, t, b);
  apply_small_triangle(inverse, alpha, transpose(t), transpose(b));
}

}  // namespace

template <class T>
void multiply_whole(T alpha, const Matrix<T>& a, const Matrix<T>& b, T beta, const Matrix<T>& c) {
  const Int k = a.width();
  const bool a_is_vector = is_packed_vector(a) && !a.conjugated;
  if (k == 0) {
    scale(beta, c);
  } else if (c.cols == 1 && is_packed_vector(b) && !b.conjugated) {
    if (beta == T(0)) clear(c);  // some gemv multiply what was there, NaN included, by zero
    Kernels<T>::gemv(alpha, a, as_vector(b), beta, as_vector(c));
  } else if (c.rows == 1 && c.ld == 1 && a_is_vector && !b.conjugated) {
    if (beta == T(0)) clear(c);
    Kernels<T>::gemv(alpha, transpose(b), as_vector(a), beta, as_vector(c));
  } else if (k == 1 && beta == T(1) && a_is_vector && is_packed_vector(b)) {
    Kernels<T>::ger(b.conjugated ? kGerc : kGeru, alpha, as_vector(a), as_vector(b), c);
  } else {
    Kernels<T>::gemm(alpha, a, b, beta, c);
  }
}

template <class T>
void apply_triangle(bool inverse, char side, T alpha, const Matrix<T>& t, const Matrix<T>& b) {
  if (b.empty()) return;
  if (b.transposed) return apply_triangle(inverse, other(side), alpha, transpose(t), transpose(b));
  if (b.conjugated) {
    return apply_triangle(inverse, side, conjugate(alpha), conjugate(t), conjugate(b));
  }
  if (needs_copy(t)) {
    conjugate_in_place(b);
    apply_triangle(inverse, side, conjugate(alpha), conjugate(t), b);
    conjugate_in_place(b);
  } else if (side == 'L' && b.cols == 1 && alpha == T(1)) {
    Kernels<T>::triangular(inverse ? kTrsv : kTrmv, t, b.column(0));
  } else {
    Kernels<T>::triangular(inverse ? kTrsm : kTrmm, side, alpha, t, b);
  }
}

template <class T>
Status multiply(Factor<T> alpha, const Matrix<T>& a, const Matrix<T>& b, Factor<T> beta,
                const Matrix<T>& c) {
  if (c.empty()) return kOk;
  if (c.transposed) return multiply(alpha, transpose(b), transpose(a), beta, transpose(c));
  if (c.conjugated) {
    return multiply(conjugate(alpha), conjugate(a), conjugate(b), conjugate(beta), conjugate(c));
  }
  if (is_small<T>(c.rows, c.cols, a.width()) && alpha != T(0)) {
    return multiply_small<T>(alpha, a, b, beta, c), kOk;
  }
  if (copying_cost(a, b) > copying_cost(conjugate(a), conjugate(b)) + 2 * c.rows * c.cols) {
    conjugate_in_place(c);
    const Status status = multiply(alpha, a, b, beta, conjugate(c));
    conjugate_in_place(c);
    return status;
  }
  if (needs_copy(a) || needs_copy(b)) {
    const bool first = needs_copy(a);
    const Matrix<T>& awkward = first ? a : b;
    WORKSPACE(T, plain, awkward.rows, awkward.cols);
    copy(awkward, plain);
    return first ? multiply(alpha, plain, b, beta, c) : multiply(alpha, a, plain, beta, c);
  }
  if (c.uplo) {
    WORKSPACE(T, spare, smaller(c.rows, kWholeProduct), smaller(c.rows, kWholeProduct));
    multiply_into_triangle<T>(alpha, a, b, beta, c, spare);
  } else {
    multiply_whole<T>(alpha, a, b, beta, c);
  }
  return kOk;
}

template <class T>
Status multiply_symmetric(char side, Factor<T> alpha, const Matrix<T>& s, const Matrix<T>& b,
                          Factor<T> beta, const Matrix<T>& c) {
  if (c.empty()) return kOk;
  if (c.transposed) {
    return multiply_symmetric(other(side), alpha, transpose(s), transpose(b), beta, transpose(c));
  }
  if (c.conjugated) {
    return multiply_symmetric(side, conjugate(alpha), conjugate(s), conjugate(b), conjugate(beta),
                              conjugate(c));
  }
  const bool hermitian = kComplex<T> && s.diagonal == Diagonal::kReal;
  if (s.conjugated != (hermitian && s.transposed)) {
    conjugate_in_place(c);
    const Status status = multiply_symmetric(side, alpha, s, b, beta, conjugate(c));
    conjugate_in_place(c);
    return status;
  }
  if (!b.plain()) {
    WORKSPACE(T, plain, c.rows, c.cols);
    copy(b, plain);
    return multiply_symmetric(side, alpha, s, plain, beta, c);
  }
  if (side == 'L' && c.cols == 1 && (hermitian || !kComplex<T>)) {
    if (beta == T(0)) clear(c);
    Kernels<T>::hemv(alpha, s, b.column(0), beta, c.column(0));
  } else {
    Kernels<T>::symm(side, alpha, s, b, beta, c);
  }
  return kOk;
}

template <class T>
void multiply_triangular(char side, Factor<T> alpha, const Matrix<T>& t, const Matrix<T>& b) {
  apply_any_triangle<T>(false, side, alpha, t, b);
}

template <class T>
void solve(char side, Factor<T> alpha, const Matrix<T>& t, const Matrix<T>& b) {
  apply_any_triangle<T>(true, side, alpha, t, b);
}

template <class T>
Status add_triangular_product(char side, Factor<T> alpha, const Matrix<T>& dt, const Matrix<T>& b,
                              const Matrix<T>& c) {
  if (!dt.uplo) return multiply(side, alpha, dt, b, 1, c);
  if (dt.diagonal == Diagonal::kNone) {  // BLAS knows a diagonal of ones, but not one of zeros
    WORKSPACE(T, stored, dt.rows, dt.cols);
    Matrix<T> strict = dt;
    strict.data = stored.data, strict.ld = stored.ld;
    copy(dt, strict);
    for (Int i = 0; i < dt.rows; ++i) stored(i, i) = 0;
    return add_triangular_product(side, alpha, strict.triangle(dt.uplo), b, c);
  }
  WORKSPACE(T, stored, b.rows, b.cols);
  Matrix<T> product = b;
  product.data = stored.data, product.ld = stored.ld;
  copy(b, product);
  multiply_triangular(side, 1, dt, product);
  combine(alpha, product, 1, c);
  return kOk;
}

template <class T>
Status TwoSolves<T>::differentiate(bool reverse) const {
  WORKSPACE(T, halfway, dfirst ? x.rows : 0, x.cols);
  copy(x, halfway);
  multiply_triangular('L', 1, second, halfway);
  if (reverse) {
    RETURN_UNLESS_OK(solve_vjp('L', second, dsecond, x, dx));
    return solve_vjp('L', first, dfirst, halfway, dx);
  }
  RETURN_UNLESS_OK(solve_jvp('L', first, dfirst, halfway, dx));
  return solve_jvp('L', second, dsecond, x, dx);
}

#define INSTANTIATE_FOR(T)                                                                     \
  template Status multiply<T>(T, const Matrix<T>&, const Matrix<T>&, T, const Matrix<T>&);     \
  template void multiply_whole<T>(T, const Matrix<T>&, const Matrix<T>&, T, const Matrix<T>&); \
  template void apply_triangle<T>(bool, char, T, const Matrix<T>&, const Matrix<T>&);          \
  template Status multiply_symmetric<T>(char, T, const Matrix<T>&, const Matrix<T>&, T,        \
                                        const Matrix<T>&);                                     \
  template void multiply_triangular<T>(char, T, const Matrix<T>&, const Matrix<T>&);           \
  template void solve<T>(char, T, const Matrix<T>&, const Matrix<T>&);                         \
  template Status add_triangular_product<T>(char, T, const Matrix<T>&, const Matrix<T>&,       \
                                            const Matrix<T>&);
FOR_EACH_TYPE(INSTANTIATE_FOR)
INSTANTIATE(TwoSolves);

}  // namespace blasprobe
