// The LU factorization, and the solves and inverses that use it. Pivots are constants.
#include "fortran.h"
#include "products.h"
#include "rules.h"
#include "small.h"

namespace blasprobe {
namespace {

// One step of the recursion: U12 = L11^-1 A12, L21 = A21 U11^-1, and then A22 - L21 U12.
template <class T>
struct Quarters {
  explicit Quarters(const Matrix<T>& a) {
    const Int h = split(smaller(a.rows, a.cols)), below = a.rows - h, beside = a.cols - h;
    first = a.block(0, 0, h, h), last = a.block(h, h, below, beside);
    l11 = first.lower(Diagonal::kNone), u11 = first.upper();
    l21 = a.block(h, 0, below, h), u12 = a.block(0, h, h, beside);
  }
  Matrix<T> first, last, l11, u11, l21, u12;
};

template <class T>
Status factor_jvp(const Matrix<T>& lu, const Int* ipiv, const Matrix<T>& shadow) {
  if (!shadow || shadow.empty()) return kOk;
  swap_rows(ipiv, smaller(lu.rows, lu.cols), false, shadow);
  return unpivoted_jvp(lu, shadow);
}

template <class T>
Status factor_vjp(const Matrix<T>& lu, const Int* ipiv, const Matrix<T>& shadow) {
  if (is_zero(shadow)) return kOk;  // as it is for most callers of gesv
  RETURN_UNLESS_OK(unpivoted_vjp(lu, shadow));
  swap_rows(ipiv, smaller(lu.rows, lu.cols), true, shadow);
  return kOk;
}

// A X = B is L U X = P^T B, and op(A) X = B is op(U) op(L) P^T X = B.
template <class T>
Status differentiate(const Getrs<T>& rule, bool reverse) {
  if (first_zero_pivot(rule.a)) return BLASPROBE_AD_SINGULAR;
  if (!rule.db || rule.db.empty()) return kOk;
  const Int n = rule.a.rows;
  const bool transposed = rule.trans != 'N';
  const Matrix<T> l = op(rule.trans, rule.a.lower(Diagonal::kNone));
  const Matrix<T> dl = op(rule.trans, rule.da.lower(Diagonal::kNone));
  const Matrix<T> u = op(rule.trans, rule.a.upper()), du = op(rule.trans, rule.da.upper());
  WORKSPACE(T, swapped, transposed && rule.da ? n : 0, rule.db.cols);
  copy(rule.b_out, swapped);
  swap_rows(rule.ipiv, swapped.rows, false, swapped);
  const auto solves = transposed ? TwoSolves<T>{u, du, l, dl, swapped, rule.db}
                                 : TwoSolves<T>{l, dl, u, du, rule.b_out, rule.db};
  if (transposed == reverse) swap_rows(rule.ipiv, n, false, rule.db);
  RETURN_UNLESS_OK(solves.differentiate(reverse));
  if (transposed != reverse) swap_rows(rule.ipiv, n, true, rule.db);
  return kOk;
}

// The inverse is the solution for a constant identity on the right.
template <class T>
Getrs<T> as_solve(const Getri<T>& rule, const Matrix<T>& dinverse) {
  Getrs<T> solving{};
  solving.trans = 'N', solving.ipiv = rule.ipiv;
  solving.a = rule.a_in, solving.da = rule.da;
  solving.b_out = rule.a_out, solving.db = dinverse;
  return solving;
}

// dX = A^-1 (dB - dA X), which has no need of the factors' derivative.
template <class T>
Status differentiate(const Solve<T>& rule, bool reverse) {
  const Matrix<T>&lu = rule.lu, &db = rule.db;
  if (first_zero_pivot(lu)) return BLASPROBE_AD_SINGULAR;
  if (!db || db.empty()) return kOk;
  if (!reverse && rule.da) RETURN_UNLESS_OK(multiply(-1, rule.da, rule.b_out, 1, db));
  if (reverse && is_small<T>(lu.rows, lu.rows, db.cols)) {
    solve_adjoint_small(lu, rule.ipiv, db);
  } else {
    RETURN_UNLESS_OK(Kernels<T>::getrs(reverse ? adjoint(lu) : lu, rule.ipiv, db));
  }
  return reverse && rule.da ? multiply(-1, db, adjoint(rule.b_out), 1, rule.da) : kOk;
}

template <class T>
Status differentiate(const Gesv<T>& rule, bool reverse) {
  if (first_zero_pivot(rule.a_out)) return BLASPROBE_AD_SINGULAR;
  Solve<T> solving{};
  solving.lu = rule.a_out, solving.ipiv = rule.ipiv, solving.da = rule.da;
  solving.b_out = rule.b_out, solving.db = rule.db;
  if (reverse) RETURN_UNLESS_OK(factor_vjp(rule.a_out, rule.ipiv, rule.da));
  RETURN_UNLESS_OK(differentiate(solving, reverse));
  return reverse ? kOk : factor_jvp(rule.a_out, rule.ipiv, rule.da);
}

Status singular_if(Int info) { return info ? BLASPROBE_AD_SINGULAR : kOk; }

}  // namespace

template <class T>
Status unpivoted_jvp(const Matrix<T>& lu, const Matrix<T>& shadow) {
  if (lu.rows <= 1 || lu.cols == 0) return kOk;
  const Quarters<T> f(lu), d(shadow);
  RETURN_UNLESS_OK(unpivoted_jvp(f.first, d.first));
  RETURN_UNLESS_OK(solve_jvp('L', f.l11, d.l11, f.u12, d.u12));
  RETURN_UNLESS_OK(solve_jvp('R', f.u11, d.u11, f.l21, d.l21));
  RETURN_UNLESS_OK(multiply(-1, d.l21, f.u12, 1, d.last));
  RETURN_UNLESS_OK(multiply(-1, f.l21, d.u12, 1, d.last));
  return unpivoted_jvp(f.last, d.last);
}

template <class T>
Status unpivoted_vjp(const Matrix<T>& lu, const Matrix<T>& shadow) {
  if (lu.rows <= 1 || lu.cols == 0) return kOk;
  const Quarters<T> f(lu), d(shadow);
  RETURN_UNLESS_OK(unpivoted_vjp(f.last, d.last));
  RETURN_UNLESS_OK(multiply(-1, adjoint(f.l21), d.last, 1, d.u12));
  RETURN_UNLESS_OK(multiply(-1, d.last, adjoint(f.u12), 1, d.l21));
  RETURN_UNLESS_OK(solve_vjp('R', f.u11, d.u11, f.l21, d.l21));
  RETURN_UNLESS_OK(solve_vjp('L', f.l11, d.l11, f.u12, d.u12));
  return unpivoted_vjp(f.first, d.first);
}

template <class T>
Status Getrf<T>::primal() const {
  if (!a.empty()) RETURN_UNLESS_OK(Kernels<T>::getrf(a, ipiv, *info));
  return singular_if(*info);
}

template <class T>
Status Getrf<T>::jvp() const {
  return first_zero_pivot(a_out) ? BLASPROBE_AD_SINGULAR : factor_jvp(a_out, ipiv, da);
}

template <class T>
Status Getrf<T>::vjp() const {
  return first_zero_pivot(a_out) ? BLASPROBE_AD_SINGULAR : factor_vjp(a_out, ipiv, da);
}

template <class T>
Status Getrs<T>::primal() const {
  if (!b.empty()) RETURN_UNLESS_OK(Kernels<T>::getrs(op(trans, a), ipiv, b));
  return singular_if(first_zero_pivot(a));
}

template <class T>
Status Gesv<T>::primal() const {
  if (!n) return kOk;
  // With no right-hand side, some backends' gesv does not factor A.
  RETURN_UNLESS_OK(nrhs ? fortran<T>(kGesv, {n, nrhs, a, returned(ipiv, n), b, returned(info)})
                        : Kernels<T>::getrf(a, ipiv, *info));
  return singular_if(*info);
}

template <class T>
Status Solve<T>::primal() const {
  Int info = 0;
  copy(a, lu);
  if (n) RETURN_UNLESS_OK(Kernels<T>::getrf(lu, ipiv, info));
  return info || b.empty() ? singular_if(info) : Kernels<T>::getrs(lu, ipiv, b);
}

template <class T>
Status Getri<T>::primal() const {
  if (n) RETURN_UNLESS_OK(Kernels<T>::getri(a, ipiv, *info));
  return singular_if(*info);
}

template <class T>
Status Getri<T>::jvp() const {
  if (!da) return kOk;
  WORKSPACE(T, dinverse, n, n);
  clear(dinverse);
  RETURN_UNLESS_OK(as_solve(*this, dinverse).jvp());
  copy(dinverse, da);
  return kOk;
}

template <class T>
Status Getri<T>::vjp() const {
  if (!da) return kOk;
  WORKSPACE(T, dinverse, n, n);
  copy(da, dinverse);
  clear(da);
  return as_solve(*this, dinverse).vjp();
}

template <class T>
Status Inv<T>::primal() const {
  return Kernels<T>::invert(a);
}

template <class T>
Status Inv<T>::jvp() const {
  return da ? sandwich(-1, a_out, da, a_out, 0, da) : kOk;
}

template <class T>
Status Inv<T>::vjp() const {
  return da ? sandwich(-1, adjoint(a_out), da, adjoint(a_out), 0, da) : kOk;
}

#define INSTANTIATE_FOR(T)                                              \
  template Status unpivoted_jvp<T>(const Matrix<T>&, const Matrix<T>&); \
  template Status unpivoted_vjp<T>(const Matrix<T>&, const Matrix<T>&);
FOR_EACH_TYPE(INSTANTIATE_FOR)
INSTANTIATE(Getrf);
INSTANTIATE_BOTH_WAYS(Getrs);
INSTANTIATE_BOTH_WAYS(Gesv);
INSTANTIATE_BOTH_WAYS(Solve);
INSTANTIATE(Getri);
INSTANTIATE(Inv);

}  // namespace blasprobe
