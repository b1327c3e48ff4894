// The thin QR factorization. With k = min(m, n), the first k columns A1 = Q R1 decide Q, and the
// rest of R is Q^H A2. See Roberts and Roberts, "QR and LQ decomposition matrix backpropagation
// algorithms" (2020).
#include "products.h"
#include "rules.h"
#include "tiny.h"

namespace blasprobe {
namespace {

// Whether column c of A lies, to rounding, in the span of the first j columns of Q.
template <class T>
bool is_dependent(const Matrix<T>& r, Int m, Int j, Int c) {
  const Int height = smaller(c + 1, r.rows);
  Real<T> bound = 0;  // on the column's norm, which settles most cases without a call
  for (Int i = 0; i < height; ++i) bound += magnitude(real(r(i, c))) + magnitude(imag(r(i, c)));
  if (magnitude(real(r(j, c))) > 2 * (2 + __builtin_sqrt(m)) * kEpsilon<T> * bound) return false;
  const Real<T> beyond = Kernels<T>::nrm2({&r(j, c), height - j, 1});
  return beyond <= (2 + __builtin_sqrt(m)) * kEpsilon<T> * Kernels<T>::nrm2({&r(0, c), height, 1});
}

// The first column that depends on those before it, else r.rows. From there on, rounding chose Q.
template <class T>
Int leading_rank(const Matrix<T>& r, Int m) {
  Int j = 0;
  while (j < r.rows && !is_dependent(r, m, j, j)) ++j;
  return j;
}

// Those columns of Q have huge tangents. They cancel from Q R only if R's rows there are all tiny.
template <class T>
bool has_tangent(const Matrix<T>& r, Int m) {
  const Int rank = leading_rank(r, m);
  for (Int c = rank; rank < r.rows && c < r.cols; ++c) {
    if (!is_dependent(r, m, rank, c)) return false;
  }
  return !first_zero_pivot(r);
}

// Likewise, the adjoints that a tiny pivot divides must be as tiny: those of Q's columns from there
// on, in `dq`, and the same columns of dR R^H, in `x`.
template <class T>
bool has_adjoint(const Matrix<T>& r, const Matrix<T>& dq, const Matrix<T>& dr, const Matrix<T>& x) {
  const Int k = r.rows, rank = leading_rank(r, dq.rows);
  if (rank == k) return true;
  Real<T> usual = 0, divided = 0;
  for (Int j = 0; j < k; ++j) {
    if (dr) usual = larger(usual, Kernels<T>::nrm2({&dr(0, j), j + 1, 1}));
    if (j < rank) usual = larger(usual, Kernels<T>::nrm2(dq.column(j)) / magnitude(r(j, j)));
  }
  for (Int j = k - 1; j >= rank; --j) {
    divided =
        larger(divided, Kernels<T>::nrm2(dq.column(j)) + Kernels<T>::nrm2({&x(0, j), j + 1, 1}));
    if (!(divided * __builtin_sqrt(kEpsilon<T>) <= usual * magnitude(r(j, j)))) return false;
  }
  return !first_zero_pivot(r);
}

// The columns of Q beyond the thin ones are an arbitrary basis, with no derivative.
template <class T>
Status differentiate(const Fullqr<T>& rule, bool reverse) {
  const Int m = rule.m, n = rule.n, k = smaller(m, n);
  const Matrix<T> extra = rule.dq.block(0, k, m, m - k);
  Qr<T> thin{};
  thin.m = m, thin.n = n, thin.da = rule.da;
  thin.q = rule.q.block(0, 0, m, k), thin.dq = rule.dq.block(0, 0, m, k);
  thin.r = rule.r.block(0, 0, k, n), thin.dr = rule.dr.block(0, 0, k, n);
  if (reverse)
    return rule.da && !is_zero(extra) ? refuse("q", BLASPROBE_AD_UNSUPPORTED) : thin.vjp();
  rule.da ? spoil(extra) : clear(extra), clear(rule.dr);
  return thin.jvp();
}

}  // namespace

template <class T>
Status Fullqr<T>::primal() const {
  const Int k = smaller(m, n);
  WORKSPACE(T, tau, k, 1);
  copy(a, r);
  if (k) RETURN_UNLESS_OK(Kernels<T>::geqrf(r, tau.data));
  clear(q), copy(r, q.block(0, 0, m, k));
  clear(r.lower(Diagonal::kNone));
  return m ? Kernels<T>::ungqr(q, k, tau.data) : kOk;
}

template <class T>
Status Qr<T>::primal() const {
  const Int k = q.cols;
  if (!k || Tiny<T>::qr(a, q, r)) return kOk;
  WORKSPACE(T, tau, k, 1);
  const Matrix<T>& packed = m >= n ? q : r;  // whichever has the shape of A
  copy(a, packed);
  RETURN_UNLESS_OK(Kernels<T>::geqrf(packed, tau.data));
  copy(packed, m >= n ? r : q);
  clear(r.lower(Diagonal::kNone));
  return Kernels<T>::ungqr(q, k, tau.data);
}

// With B = dA1 R1^-1 and the upper triangle X = fold(Q^H B): dQ = B - Q X and dR1 = X R1.
template <class T>
Status Qr<T>::jvp() const {
  const Int k = q.cols;
  if (!da || !k || !(dq || dr)) return clear(dq), clear(dr), kOk;
  const Matrix<T> r1 = r.block(0, 0, k, k).upper(), r2 = r.block(0, k, k, n - k);
  if (!has_tangent(r, m)) return BLASPROBE_AD_SINGULAR;
  WORKSPACE(T, b, m, k);
  WORKSPACE(T, x, k, k);
  copy(da, b);
  solve('R', 1, r1, b);
  clear(x);
  RETURN_UNLESS_OK(fold_product(1, adjoint(q), b, x.upper(Diagonal::kReal)));
  RETURN_UNLESS_OK(add_triangular_product('R', -1, x.upper(), q, b));
  if (dq) copy(b, dq);
  if (!dr) return kOk;
  multiply_triangular('R', 1, r1, x);
  copy(x, dr.block(0, 0, k, k));
  if (n == k) return kOk;
  RETURN_UNLESS_OK(multiply(1, adjoint(b), q, 0, x));
  RETURN_UNLESS_OK(multiply(1, x, r2, 0, dr.block(0, k, k, n - k)));
  return multiply(1, adjoint(q), da.block(0, k, m, n - k), 1, dr.block(0, k, k, n - k));
}

// dA1 += (dQ + Q unfold(the upper triangle of dR1 R1^H - Q^H dQ)) R1^-H
template <class T>
Status Qr<T>::vjp() const {
  const Int k = q.cols;
  if (!da || !k || !(dq || dr)) return kOk;
  const Matrix<T> r1 = r.block(0, 0, k, k).upper(), r2 = r.block(0, k, k, n - k);
  WORKSPACE(T, b, m, k);
  WORKSPACE(T, x, k, k);
  dq ? copy(dq, b) : clear(b);
  if (dr && n > k) {
    const Matrix<T> dr2 = dr.block(0, k, k, n - k);
    RETURN_UNLESS_OK(multiply(1, q, dr2, 1, da.block(0, k, m, n - k)));
    RETURN_UNLESS_OK(multiply(1, r2, adjoint(dr2), 0, x));
    RETURN_UNLESS_OK(multiply(1, q, x, 1, b));
  }
  clear(x);
  if (dr) copy(dr, x.upper()), multiply_triangular('R', 1, adjoint(r1), x);
  if (!has_adjoint<T>(r, b, dr, x)) return BLASPROBE_AD_SINGULAR;
  RETURN_UNLESS_OK(multiply<T>(-1, adjoint(q), b, 1, k <= kWholeProduct ? x.whole() : x.upper()));
  for (Int j = 0; j < k; ++j) {  // a backend's general product is its fastest
    for (Int i = 0; i < j; ++i) x(j, i) = conjugate(x(i, j));
    x(j, j) = real(x(j, j));
  }
  RETURN_UNLESS_OK(multiply(1, q, x, 1, b));
  solve('R', 1, adjoint(r1), b);
  combine(1, b, 1, da.block(0, 0, m, k));
  return kOk;
}

INSTANTIATE(Qr);
INSTANTIATE_BOTH_WAYS(Fullqr);

}  // namespace blasprobe
