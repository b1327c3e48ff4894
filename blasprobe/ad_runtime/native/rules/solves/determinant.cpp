// The determinant and its logarithm. Jacobi's formula: d det A = trace(adj(A) dA).
#include "products.h"
#include "rules.h"
#include "small.h"

namespace blasprobe {
namespace {

// A product whose factors may take it out of range on the way.
struct Product {
  double fraction = 1;
  long exponent = 0;

  void times(double factor) {
    const double plain = fraction * factor;
    if (plain > 1e-100 && plain < 1e100) return void(fraction = plain);
    int first = 0, second = 0;
    fraction = __builtin_frexp(fraction * __builtin_frexp(factor, &first), &second);
    exponent += first + second;
  }
  double value() const { return exponent ? __builtin_scalbln(fraction, exponent) : fraction; }
  double logarithm() const { return __builtin_log(fraction) + exponent * __builtin_log(2.0); }
};

template <class T>
struct Determinant {
  Determinant(const Matrix<T>& lu, const Int* ipiv) {
    for (Int i = 0; i < lu.rows; ++i) {
      const Real<T> pivot = magnitude(lu(i, i));
      size.times(pivot);
      sign *= pivot == 0 ? T(0) : lu(i, i) / (ipiv[i] == i + 1 ? pivot : -pivot);
    }
  }
  T value() const { return sign * static_cast<Real<T>>(size.value()); }

  T sign = 1;
  Product size;
};

template <class T>
Status factor(const Matrix<T>& a, const Matrix<T>& lu, Int* ipiv) {
  Int info = 0;
  copy(a, lu);
  return lu.empty() ? kOk : Kernels<T>::getrf(lu, ipiv, info);
}

template <class T>
Status invert(const Matrix<T>& lu, const Int* ipiv, const Matrix<T>& inverse) {
  if (first_zero_pivot(lu)) return BLASPROBE_AD_SINGULAR;
  if (is_small<T>(lu.rows, lu.rows, lu.rows)) {
    clear(inverse), add_to_diagonal(1, inverse), swap_rows(ipiv, lu.rows, false, inverse);
    solve('L', 1, lu.lower(Diagonal::kNone), inverse), solve('L', 1, lu.upper(), inverse);
    return kOk;
  }
  Int info = 0;
  copy(lu, inverse);
  return Kernels<T>::getri(inverse, ipiv, info);
}

// da += factor A^-H, if A is small and that is finite.
template <class T>
bool add_small_inverse(T factor, const Matrix<T>& lu, const Int* ipiv, const Matrix<T>& da) {
  const Int n = lu.rows;
  if (n > kSmallInverse) return false;
  T entries[kSmallInverse * kSmallInverse], sum = 0;
  for (Int j = 0; j < n; ++j) {
    for (Int i = 0; i < n; ++i) entries[i + j * n] = i == j;
  }
  solve_adjoint_small(lu, ipiv, Matrix<T>{entries, n, n, n});
  for (Int at = 0; at < n * n; ++at) sum += entries[at] *= factor;
  if (!is_finite(sum)) return false;
  for (Int j = 0; j < n; ++j) {
    for (Int i = 0; i < n; ++i) da(i, j) += entries[i + j * n];
  }
  return true;
}

// adj(A) = det(U V^H) V diag(the product of the other singular values) U^H, at any rank.
// See Stewart, "On the adjugate matrix" (1998).
template <class T>
Status adjugate_by_svd(const Matrix<T>& a, const Matrix<T>& adjugate) {
  const Int n = a.rows;
  WORKSPACE(T, u, n, n);
  WORKSPACE(T, vt, n, n);
  WORKSPACE(Real<T>, s, n, 1);
  WORKSPACE(Int, pivots, n, 1);
  Int info = 0;
  if (!all_finite(a)) return BLASPROBE_AD_NO_CONVERGENCE;
  copy(a, adjugate);
  RETURN_UNLESS_OK(Kernels<T>::gesdd('S', adjugate, s.data, u, vt, info));
  if (info) return BLASPROBE_AD_NO_CONVERGENCE;
  RETURN_UNLESS_OK(multiply(1, u, vt, 0, adjugate));
  RETURN_UNLESS_OK(Kernels<T>::getrf(adjugate, pivots.data, info));
  const T sign = Determinant<T>(adjugate, pivots.data).sign;
  for (Int j = 0; j < n; ++j) {
    Product others;
    for (Int i = 0; i < n; ++i) others.times(i == j ? 1 : s(i, 0));
    scale(static_cast<Real<T>>(others.value()), u.block(0, j, n, 1));
  }
  return multiply(sign, adjoint(vt), adjoint(u), 0, adjugate);
}

template <class T>
Status find_adjugate(const Det<T>& rule, const Matrix<T>& adjugate) {
  const T determinant = Determinant<T>(rule.lu, rule.ipiv).value();
  if (__builtin_isnormal(magnitude(determinant))) {
    RETURN_UNLESS_OK(invert(rule.lu, rule.ipiv, adjugate));
    scale(determinant, adjugate);
    if (all_finite(adjugate)) return kOk;
  }
  return adjugate_by_svd(rule.a, adjugate);
}

// trace(a b)
template <class T>
T trace_of_product(const Matrix<T>& a, const Matrix<T>& b) {
  T sum = 0;
  for (Int i = 0; i < a.rows; ++i) {
    sum += Kernels<T>::dot(kDotu, {&a(i, 0), a.cols, a.ld}, b.column(i));
  }
  return sum;
}

}  // namespace

template <class T>
Status Det<T>::primal() const {
  RETURN_UNLESS_OK(factor(a, lu, ipiv));
  result.set(Determinant<T>(lu, ipiv).value());
  return kOk;
}

template <class T>
Status Det<T>::jvp() const {
  if (!da || !dresult) return clear(dresult), kOk;
  WORKSPACE(T, adjugate, n, n);
  RETURN_UNLESS_OK(find_adjugate(*this, adjugate));
  dresult.set(trace_of_product(adjugate, da));
  return kOk;
}

template <class T>
Status Det<T>::vjp() const {
  if (!da || !dresult || !n) return kOk;
  if (n <= 3 && add_cofactors(*dresult, a, da)) return kOk;
  if (n <= kSmallInverse) {
    const T determinant = Determinant<T>(lu, ipiv).value(),
            factor = conjugate(determinant) * *dresult;
    const bool is_regular =
        __builtin_isnormal(magnitude(determinant)) && __builtin_isnormal(magnitude(factor));
    if (is_regular && add_small_inverse(factor, lu, ipiv, da)) return kOk;
  }
  WORKSPACE(T, adjugate, n, n);
  RETURN_UNLESS_OK(find_adjugate(*this, adjugate));
  combine(*dresult, adjoint(adjugate), 1, da);
  return kOk;
}

template <class T>
Status Slogdet<T>::primal() const {
  RETURN_UNLESS_OK(factor(a, lu, ipiv));
  const Determinant<T> determinant(lu, ipiv);
  sign.set(determinant.sign);
  logabs.set(determinant.size.logarithm());
  return kOk;
}

// d log det A = trace(A^-1 dA). Its imaginary part turns the sign.
template <class T>
Status Slogdet<T>::jvp() const {
  T slope = 0;
  if (da && (dsign || dlogabs)) {
    WORKSPACE(T, inverse, n, n);
    RETURN_UNLESS_OK(invert(lu, ipiv, inverse));
    slope = trace_of_product(inverse, da);
  }
  dlogabs.set(slope);
  dsign.set(from_parts<T>(0, imag(slope)) * Determinant<T>(lu, ipiv).sign);
  return kOk;
}

template <class T>
Status Slogdet<T>::vjp() const {
  if (!da || !(dsign || dlogabs)) return kOk;
  const Real<T> turn = kComplex<T> ? imag(conjugate(Determinant<T>(lu, ipiv).sign) * *dsign) : 0;
  const T factor = from_parts<T>(real(*dlogabs), turn);
  if (add_small_inverse(factor, lu, ipiv, da)) return kOk;
  WORKSPACE(T, inverse, n, n);
  RETURN_UNLESS_OK(invert(lu, ipiv, inverse));
  combine(factor, adjoint(inverse), 1, da);
  return kOk;
}

INSTANTIATE(Det);
INSTANTIATE(Slogdet);

}  // namespace blasprobe
