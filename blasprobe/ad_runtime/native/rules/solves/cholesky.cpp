// The Cholesky factorization, and solves with triangular factors.
//
// The factorization's derivatives follow its own recursion on blocks, and so cost 2n³/3, twice the
// factorization. See Murray, "Differentiation of the Cholesky decomposition" (2016).
#include "fortran.h"
#include "products.h"
#include "rules.h"
#include "small.h"
#include "stacks.h"

namespace blasprobe {
namespace {

// Up to this order the closed form is faster, for all its extra arithmetic.
constexpr Int kClosedForm = 32;
// And up to this one, loops over the entries.
constexpr Int kEntrywise = 12;

// A factor or its shadow as L, whichever triangle stores it.
template <class T>
Matrix<T> as_lower(const Matrix<T>& a) {
  return a.uplo == 'L' ? a : adjoint(a);
}

// The lower triangle, with half the diagonal.
template <class T>
void halve(const Matrix<T>& a) {
  clear(a.upper(Diagonal::kNone));
  scale_diagonal<T>(0.5, a);
}

// dL = L halve(L^-1 dA L^-H)
template <class T>
Status factor_jvp(const Matrix<T>& l, const Matrix<T>& d) {
  const Int n = l.rows;
  if (n <= kClosedForm) {
    WORKSPACE(T, w, n, n);
    unfold(d, w);
    solve('L', 1, l, w);
    solve('R', 1, adjoint(l), w);
    halve(w);
    multiply_triangular('L', 1, l, w);
    copy(w, d);
    return kOk;
  }
  const Int h = split(n), rest = n - h;
  const Matrix<T> l11 = l.diagonal_block(0, h), l21 = l.block(h, 0, rest, h);
  const Matrix<T> d11 = d.diagonal_block(0, h), d21 = d.block(h, 0, rest, h);
  RETURN_UNLESS_OK(factor_jvp(l11, d11));
  RETURN_UNLESS_OK(solve_jvp('R', adjoint(l11), adjoint(d11), l21, d21));
  Kernels<T>::rank_2k(-1, d21, l21, 1, d.diagonal_block(h, rest));
  return factor_jvp(l.diagonal_block(h, rest), d.diagonal_block(h, rest));
}

// dA = fold(L^-H halve(L^H dL) L^-1)
template <class T>
Status factor_vjp(const Matrix<T>& l, const Matrix<T>& d) {
  const Int n = l.rows;
  if (n <= kClosedForm) {
    WORKSPACE(T, w, n, n);
    clear(w);
    copy(d, w.lower());
    multiply_triangular('L', 1, adjoint(l), w);
    halve(w);
    solve('L', 1, adjoint(l), w);
    solve('R', 1, l, w);
    clear(d);
    fold(w, d);
    return kOk;
  }
  const Int h = split(n), rest = n - h;
  const Matrix<T> l11 = l.diagonal_block(0, h), l21 = l.block(h, 0, rest, h);
  const Matrix<T> d11 = d.diagonal_block(0, h), d21 = d.block(h, 0, rest, h);
  RETURN_UNLESS_OK(factor_vjp(l.diagonal_block(h, rest), d.diagonal_block(h, rest)));
  RETURN_UNLESS_OK(multiply_symmetrized('L', -1, d.diagonal_block(h, rest), l21, 1, d21));
  RETURN_UNLESS_OK(solve_vjp('R', adjoint(l11), adjoint(d11), l21, d21));
  return factor_vjp(l11, d11);
}

// The order of the first leading minor that is not positive, or 0. Some backends let NaN through.
template <class T>
Int first_bad_minor(const Matrix<T>& factor) {
  for (Int i = 0; i < factor.rows; ++i) {
    if (!(real(factor(i, i)) > 0 && is_finite(factor(i, i)))) return i + 1;
  }
  return 0;
}

template <class T>
Potrf<T> as_potrf(const Chol<T>& rule, Int* info) {
  Potrf<T> factoring{};
  factoring.n = rule.n, factoring.info = info;
  factoring.a = rule.a, factoring.a_out = rule.a_out, factoring.da = rule.da;
  return factoring;
}

template <class T>
Matrix<T> factor_shadow(const Matrix<T>& da) {
  return this_stack.options & BLASPROBE_AD_WHOLE_FACTOR ? da.whole() : da;
}

// dL -= (M + M^H) L with M = dB X^H, which for many columns is less work than a term for each
// solve.
template <class T>
Status pull_whole_factor(const Matrix<T>& l, const Matrix<T>& dl, const Matrix<T>& x,
                         const Matrix<T>& db) {
  WORKSPACE(T, m, l.rows, l.rows);
  solve('L', 1, l, db), solve('L', 1, adjoint(l), db);
  RETURN_UNLESS_OK(multiply(1, db, adjoint(x), 0, m));
  combine(1, adjoint(m), 1, m.lower(Diagonal::kNone));
  copy(adjoint(m), m.upper(Diagonal::kNone));
  for (Int i = 0; i < m.rows; ++i) m(i, i) = 2 * real(m(i, i));
  multiply_triangular('R', 1, l, m);
  return combine(-1, m, 1, dl), kOk;
}

template <class T>
Status differentiate(const Potrs<T>& rule, bool reverse) {
  if (first_zero_pivot(rule.a)) return BLASPROBE_AD_SINGULAR;
  if (!rule.db) return kOk;
  const Matrix<T> l = as_lower(rule.a), dl = factor_shadow(as_lower(rule.da));
  if (reverse && dl && !dl.uplo && 2 * rule.db.cols > l.rows) {
    return pull_whole_factor(l, dl, rule.b_out, rule.db);
  }
  return TwoSolves<T>{l, dl, adjoint(l), adjoint(dl), rule.b_out, rule.db}.differentiate(reverse);
}

// b = A^-1 b, or b A^-1, for A = L L^H.
template <class T>
Status solve_twice(char side, const Matrix<T>& factor, const Matrix<T>& b) {
  if (first_bad_minor(factor)) return BLASPROBE_AD_NOT_POSITIVE_DEFINITE;
  const Matrix<T> first = side == 'L' ? as_lower(factor) : adjoint(as_lower(factor));
  solve(side, 1, first, b);
  solve(side, 1, adjoint(first), b);
  return kOk;
}

// A solve, and the factorization that it leaves in A.
template <class T>
Status differentiate(const Posv<T>& rule, bool reverse) {
  Posolve<T> solving{};
  solving.side = 'L', solving.l = rule.a_out.triangle(rule.uplo);
  solving.da = rule.da, solving.b_out = rule.b_out, solving.db = rule.db;
  Potrf<T> factoring{};
  factoring.a_out = rule.a_out, factoring.da = rule.da;
  if (!reverse) RETURN_UNLESS_OK(solving.jvp());
  if (!reverse) return factoring.jvp();
  RETURN_UNLESS_OK(is_zero(rule.da) ? (clear(rule.da), kOk) : factoring.vjp());
  return solving.vjp();
}

// With X = (L L^H)^-1: dX = -X (dL L^H + L dL^H) X.
template <class T>
Status differentiate(const Potri<T>& rule, bool reverse) {
  if (first_zero_pivot(rule.a_in)) return BLASPROBE_AD_SINGULAR;
  if (!rule.da) return kOk;
  WORKSPACE(T, x, rule.n, rule.n);
  WORKSPACE(T, l, rule.n, rule.n);
  WORKSPACE(T, w, rule.n, rule.n);
  unfold(rule.a_out, x);
  clear(l), copy(as_lower(rule.a_in), l.lower(Diagonal::kReal));
  const Matrix<T> dl = as_lower(rule.da);
  if (reverse) {
    unfold(rule.da, w), scale_diagonal<T>(2, w);
    RETURN_UNLESS_OK(sandwich(-1, x, w, x, 0, w));
    return multiply(1, w, l, 0, dl);
  }
  clear(w), copy(dl, w.lower(Diagonal::kReal));
  multiply_triangular('R', 1, adjoint(l.lower()), w);
  RETURN_UNLESS_OK(sandwich(-1, x, w, x, 0, w));
  clear(rule.da), fold(w, rule.da), scale_diagonal<T>(2, rule.da);
  return kOk;
}

// With X = T^-1: dX = -X dT X.
template <class T>
Status differentiate(const Trtri<T>& rule, bool reverse) {
  if (!rule.da) return kOk;
  WORKSPACE(T, w, rule.n, rule.n);
  const Matrix<T> x = reverse ? adjoint(rule.a_out) : rule.a_out;
  clear(w), copy(rule.da, w.triangle(rule.uplo, rule.da.diagonal));
  multiply_triangular('L', -1, x, w), multiply_triangular('R', 1, x, w);
  return copy(w, rule.da), kOk;
}

}  // namespace

template <class T>
Status Posv<T>::primal() const {
  scale(1, a);
  if (n && nrhs) fortran<T>(kPosv, {uplo, n, nrhs, a, b, returned(info)});
  if (n && !nrhs) Kernels<T>::potrf(a, *info);
  if (!*info) *info = first_bad_minor(a);
  return *info ? BLASPROBE_AD_NOT_POSITIVE_DEFINITE : kOk;
}

template <class T>
Status Potri<T>::primal() const {
  scale(1, a);
  if (n) fortran<T>(kPotri, {uplo, n, a, returned(info)});
  return *info ? BLASPROBE_AD_SINGULAR : kOk;
}

template <class T>
Status Trtri<T>::primal() const {
  *info = first_zero_pivot(a);
  if (n && !*info) fortran<T>(kTrtri, {uplo, diag, n, a, returned(info)});
  return *info ? BLASPROBE_AD_SINGULAR : kOk;
}

template <class T>
Status Potrf<T>::primal() const {
  scale(1, a);  // the imaginary part of the diagonal is not data
  if (n) Kernels<T>::potrf(a, *info);
  if (!*info) *info = first_bad_minor(a);
  return *info ? BLASPROBE_AD_NOT_POSITIVE_DEFINITE : kOk;
}

template <class T>
Status Potrf<T>::jvp() const {
  if (first_bad_minor(a_out)) return BLASPROBE_AD_NOT_POSITIVE_DEFINITE;
  if (da && da.rows <= kEntrywise) return differentiate_cholesky(false, da.rows, a_out, da), kOk;
  return da ? factor_jvp(as_lower(a_out), as_lower(da)) : kOk;
}

template <class T>
Status Potrf<T>::vjp() const {
  if (first_bad_minor(a_out)) return BLASPROBE_AD_NOT_POSITIVE_DEFINITE;
  if (da && da.rows <= kEntrywise) return differentiate_cholesky(true, da.rows, a_out, da), kOk;
  return da ? factor_vjp(as_lower(a_out), as_lower(da)) : kOk;
}

template <class T>
Status Chol<T>::primal() const {
  Int info = 0;
  clear(other_triangle(a));
  return as_potrf(*this, &info).primal();
}

template <class T>
Status Chol<T>::jvp() const {
  clear(other_triangle(da));
  return as_potrf(*this, nullptr).jvp();
}

template <class T>
Status Chol<T>::vjp() const {
  clear(other_triangle(da));
  return as_potrf(*this, nullptr).vjp();
}

template <class T>
Status Potrs<T>::primal() const {
  if (!b.empty()) Kernels<T>::potrs(a, b);
  return first_zero_pivot(a) ? BLASPROBE_AD_SINGULAR : kOk;
}

template <class T>
Status Posolve<T>::primal() const {
  Int info = 0;
  copy(a, l.triangle(uplo, Diagonal::kReal));
  if (!l.empty()) Kernels<T>::potrf(l, info);
  return info ? BLASPROBE_AD_NOT_POSITIVE_DEFINITE : solve_twice(side, l, b);
}

// dX = A^-1 (dB - dA X), which has no need of the factor's derivative.
template <class T>
Status Posolve<T>::jvp() const {
  if (!db) return kOk;
  if (da) RETURN_UNLESS_OK(multiply_symmetric(side, -1, da, b_out, 1, db));
  return solve_twice(side, l, db);
}

template <class T>
Status Posolve<T>::vjp() const {
  if (!db) return kOk;
  RETURN_UNLESS_OK(solve_twice(side, l, db));
  if (!da) return kOk;
  const Matrix<T> x = adjoint(b_out);
  return side == 'L' ? fold_product(-1, db, x, da) : fold_product(-1, x, db, da);
}

template <class T>
Status Trtrs<T>::primal() const {
  *info = first_zero_pivot(a);
  if (!*info && !b.empty()) Kernels<T>::trtrs(op(trans, a), b, *info);
  return *info ? BLASPROBE_AD_SINGULAR : kOk;
}

template <class T>
Status Trtrs<T>::jvp() const {
  if (first_zero_pivot(a)) return BLASPROBE_AD_SINGULAR;
  return db ? solve_jvp('L', op(trans, a), op(trans, factor_shadow(da)), b_out, db) : kOk;
}

template <class T>
Status Trtrs<T>::vjp() const {
  if (first_zero_pivot(a)) return BLASPROBE_AD_SINGULAR;
  return db ? solve_vjp('L', op(trans, a), op(trans, factor_shadow(da)), b_out, db) : kOk;
}

INSTANTIATE(Potrf);
INSTANTIATE(Chol);
INSTANTIATE_BOTH_WAYS(Potrs);
INSTANTIATE_BOTH_WAYS(Posv);
INSTANTIATE_BOTH_WAYS(Potri);
INSTANTIATE_BOTH_WAYS(Trtri);
INSTANTIATE(Posolve);
INSTANTIATE(Trtrs);

}  // namespace blasprobe
