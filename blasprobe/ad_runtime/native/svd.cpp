// The thin singular value decomposition. See Townsend, "Differentiating the singular value
// decomposition" (2016), and Wan and Zhang, "Automatic differentiation for complex valued SVD".
//
// With P = U^H dA V: ds = Re diag(P). The Hermitian part of P, over s[j] - s[i], turns U and V
// together; its skew part, over s[j] + s[i], turns them against each other. The rest of dA moves
// the taller of the two out of its span.
#include "fortran.h"
#include "rules.h"
#include "spectrum.h"
#include "tiny.h"

namespace blasprobe {
namespace {

// The job of a caller who sees only U, or only V. The other then takes all of their relative phase.
constexpr char kOneSide = '1';

// A = U diag(s) V^H with U at least as tall as V. A wide matrix is seen through its adjoint.
template <class T>
struct Tall {
  using R = Real<T>;

  Tall(const Gesdd<T>& rule, const Matrix<T>& left, const Matrix<T>& right_adjoint)
      : k(smaller(rule.m, rule.n)),
        s(rule.s.data, k, true),
        ds(rule.ds),
        shares_phase(rule.jobz != kOneSide) {
    const bool wide = rule.m < rule.n;
    da = wide ? adjoint(rule.da) : rule.da;
    u = wide ? adjoint(right_adjoint) : left, v = wide ? left : adjoint(right_adjoint);
    if (rule.jobz == 'N') return;
    const Matrix<T> dleft = rule.du.block(0, 0, rule.m, k),
                    dright = rule.dvt.block(0, 0, k, rule.n);
    du = wide ? adjoint(dright) : dleft, dv = wide ? dleft : adjoint(dright);
  }

  R inverse(Int j) const { return s.is_zero(j) ? 0 : 1 / s[j]; }
  R inverse_sum(Int i, Int j) const { return s.is_zero(smaller(i, j)) ? 0 : 1 / (s[i] + s[j]); }

  // c = alpha a diag(1 / s) + beta c
  void over_s(T alpha, const Matrix<T>& a, T beta, const Matrix<T>& c) const {
    for (Int j = 0; j < k; ++j) {
      combine(alpha * inverse(j), a.block(0, j, a.height(), 1), beta, c.block(0, j, c.height(), 1));
    }
  }

  Status jvp() const;
  Status vjp() const;

  Int k;
  Spectrum<R> s;
  Vector<R> ds;
  bool shares_phase;
  Matrix<T> da, u, v, du{}, dv{};
};

template <class T>
Status Tall<T>::jvp() const {
  const Int m = u.height();
  WORKSPACE(T, moved, m, k);
  WORKSPACE(T, p, k, k);
  WORKSPACE(T, u_turn, k, k);
  WORKSPACE(T, v_turn, k, k);
  RETURN_UNLESS_OK(multiply(1, da, v, 0, moved));
  RETURN_UNLESS_OK(multiply(1, adjoint(u), moved, 0, p));
  for (Int i = 0; i < k; ++i) {
    if (ds) ds[i] = real(p(i, i));
    u_turn(i, i) = from_parts<T>(0, shares_phase ? imag(p(i, i)) * inverse_sum(i, i) : 0);
    v_turn(i, i) = -u_turn(i, i);
  }
  if (ds) s.average(ds.data);
  for_each_pair(s, k, [&](Int i, Int j, R inverse_gap) {
    const T together = (p(i, j) + conjugate(p(j, i))) * (inverse_gap / 2);
    const T against = (p(i, j) - conjugate(p(j, i))) * (inverse_sum(i, j) / 2);
    u_turn(i, j) = together + against, u_turn(j, i) = -conjugate(u_turn(i, j));
    v_turn(i, j) = together - against, v_turn(j, i) = -conjugate(v_turn(i, j));
  });
  if (du && m > k) over_s(-1, p, 1, u_turn), over_s(1, moved, 0, du);
  if (du) RETURN_UNLESS_OK(multiply(1, u, u_turn, m > k ? 1 : 0, du));
  if (dv) RETURN_UNLESS_OK(multiply(1, v, v_turn, 0, dv));
  return s.has_ties() ? BLASPROBE_AD_TIE : kOk;
}

template <class T>
Status Tall<T>::vjp() const {
  const Int m = u.height();
  const bool uses_u = !is_zero(du), uses_v = !is_zero(dv), uses_vectors = uses_u || uses_v;
  WORKSPACE(T, moved, m, k);
  WORKSPACE(R, seeds, k, 1);
  for (Int i = 0; i < k; ++i) seeds(i, 0) = ds ? ds[i] : 0;
  bool tie = s.average(seeds.data);
  if (uses_vectors) {
    WORKSPACE(T, p, k, k);
    WORKSPACE(T, u_turn, k, k);
    const Matrix<T>& v_turn = p;  // each pair of entries is read before it is written
    RETURN_UNLESS_OK(uses_u ? multiply(1, adjoint(u), du, 0, u_turn) : (clear(u_turn), kOk));
    RETURN_UNLESS_OK(uses_v ? multiply(1, adjoint(v), dv, 0, v_turn) : (clear(v_turn), kOk));
    R turn = 0, size = 0;
    for (Int j = 0; j < k; ++j) {
      auto used = [&](const Matrix<T>& d) { return !is_zero(d.block(0, j, d.height(), 1)); };
      tie = tie || (s.is_tied(j) && ((uses_u && used(du)) || (uses_v && used(dv))));
      const R u_phase = imag(u_turn(j, j)), v_phase = imag(v_turn(j, j));
      turn = larger(turn, magnitude(u_phase + v_phase));
      if (kComplex<T>) {
        size = larger(size, Kernels<T>::nrm2(u_turn.column(j)) + Kernels<T>::nrm2(p.column(j)));
      }
      p(j, j) = from_parts<T>(seeds(j, 0), (u_phase - v_phase) * inverse_sum(j, j));
    }
    if (kComplex<T> && uses_u && m > k) {  // rounding in U^H dU goes with the whole of dU
      for (Int j = 0; j < du.cols; ++j) size = larger(size, Kernels<T>::nrm2(du.column(j)));
    }
    if (s.depends_on_phase(turn, size, seeds.data)) return BLASPROBE_AD_PHASE_DEPENDENT;
    for_each_pair(s, k, [&](Int i, Int j, R inverse_gap) {
      const T u_skew = u_turn(i, j) - conjugate(u_turn(j, i));
      const T v_skew = v_turn(i, j) - conjugate(v_turn(j, i));
      const T together = (u_skew + v_skew) * (inverse_gap / 2);
      const T against = (u_skew - v_skew) * (inverse_sum(i, j) / 2);
      p(i, j) = together + against, p(j, i) = conjugate(together - against);
    });
    const bool leaves_span = uses_u && m > k;
    if (leaves_span) over_s(-1, u_turn, 1, p), over_s(1, du, 0, moved);
    RETURN_UNLESS_OK(multiply(1, u, p, leaves_span ? 1 : 0, moved));
  } else {
    for (Int j = 0; j < k; ++j)
      combine(seeds(j, 0), u.block(0, j, m, 1), 0, moved.block(0, j, m, 1));
  }
  RETURN_UNLESS_OK(multiply(1, moved, adjoint(v), 0, da));
  return tie ? BLASPROBE_AD_TIE : kOk;
}

// The derivatives need the singular vectors, even if the call did not ask for them.
template <class T>
Status with_vectors(const Gesdd<T>& rule, Status (Tall<T>::*derivative)() const) {
  const Int k = smaller(rule.m, rule.n);
  if (rule.jobz != 'N') {
    return (Tall<T>(rule, rule.u.block(0, 0, rule.m, k), rule.vt.block(0, 0, k, rule.n)).*
            derivative)();
  }
  if (!rule.ds) return clear(rule.da), kOk;
  WORKSPACE(T, u, rule.m, k);
  WORKSPACE(T, vt, k, rule.n);
  WORKSPACE(Real<T>, s, k, 1);
  RETURN_UNLESS_OK(thin_svd<T>(rule.a_in, u, s.data, vt));
  return (Tall<T>(rule, u, vt).*derivative)();
}

// The vectors beyond the thin ones are an arbitrary basis, with no derivative.
template <class T>
Matrix<T> extra_shadow(const Gesdd<T>& rule) {
  const Int m = rule.m, n = rule.n;
  if (m > n) return rule.du.block(0, n, m, larger<Int>(rule.du.cols - n, 0));
  return rule.dvt.block(m, 0, larger<Int>(rule.dvt.rows - m, 0), n);
}

template <class T>
Status differentiate(const Gesdd<T>& rule, bool reverse) {
  const Matrix<T> extra = extra_shadow(rule);
  if (!rule.da || rule.da.empty()) return clear(rule.ds), clear(rule.du), clear(rule.dvt), kOk;
  if (reverse && !is_zero(extra))
    return refuse(rule.m > rule.n ? "u" : "vt", BLASPROBE_AD_UNSUPPORTED);
  const Status status = with_vectors(rule, reverse ? &Tall<T>::vjp : &Tall<T>::jvp);
  if (!reverse) clear(rule.da), spoil(extra);
  return status;
}

// As gesdd, once both sets of vectors are at hand.
template <class T>
Status differentiate(const Gesvd<T>& rule, bool reverse) {
  const Int m = rule.m, n = rule.n, k = smaller(m, n);
  const bool has_u = rule.jobu != 'N', has_vt = rule.jobvt != 'N';
  Gesdd<T> both{};
  both.jobz = has_u != has_vt ? kOneSide : has_u ? 'S' : 'N', both.m = m, both.n = n;
  both.a_in = rule.a_in, both.s = rule.s, both.ds = rule.ds;
  if (has_u) both.u = rule.u, both.du = rule.du;
  if (has_vt) both.vt = rule.vt, both.dvt = rule.dvt;
  if (!rule.da || !k) return differentiate(both, reverse);
  if (rule.jobu == 'O') both.u = rule.a_out.block(0, 0, m, k), both.du = rule.da.block(0, 0, m, k);
  if (rule.jobvt == 'O')
    both.vt = rule.a_out.block(0, 0, k, n), both.dvt = rule.da.block(0, 0, k, n);
  WORKSPACE(T, da, m, n);
  WORKSPACE(T, u, has_u != has_vt ? m : 0, k);
  WORKSPACE(T, vt, k, has_u != has_vt ? n : 0);
  if (has_u != has_vt) {  // the missing ones must match the signs of those that were returned
    WORKSPACE(Real<T>, s, k, 1);
    RETURN_UNLESS_OK(thin_svd<T>(rule.a_in, u, s.data, vt));
    RETURN_UNLESS_OK(
        has_u ? sandwich<T>(1, adjoint(both.u.block(0, 0, m, k)), u, vt, 0, da.block(0, 0, k, n))
              : sandwich<T>(1, both.vt.block(0, 0, k, n), adjoint(vt), adjoint(u), 0,
                            adjoint(da.block(0, 0, m, k))));
    has_u ? (copy(da, vt), both.vt = vt) : (copy(da, u), both.u = u);
  }
  both.da = da;
  if (!reverse) copy(rule.da, da), clear(rule.da);
  const Status status = differentiate(both, reverse);
  if (reverse && has_result(status)) copy(da, rule.da);
  return status;
}

// An empty matrix has an identity for its full set of vectors.
template <class Rule>
Status decompose_empty(const Rule& rule) {
  clear(rule.u), add_to_diagonal(1, rule.u), clear(rule.vt), add_to_diagonal(1, rule.vt);
  return kOk;
}

}  // namespace

template <class T>
Status Gesdd<T>::primal() const {
  if (a.empty()) return decompose_empty(*this);
  if (jobz == 'N' || !Tiny<T>::gesdd(a, s.data, u, vt, *info)) {
    if (!all_finite(a)) return *info = 1, BLASPROBE_AD_NO_CONVERGENCE;  // LAPACK may never return
    RETURN_UNLESS_OK(Kernels<T>::gesdd(jobz, a, s.data, u, vt, *info));
  }
  return *info ? BLASPROBE_AD_NO_CONVERGENCE : kOk;
}

template <class T>
Status Gesvd<T>::primal() const {
  if (a.empty()) return decompose_empty(*this);
  if (!all_finite(a)) return *info = 1, BLASPROBE_AD_NO_CONVERGENCE;
  const Word rwork = only_if(kComplex<T>, scratch<Real<T>>(5 * s.size));
  RETURN_UNLESS_OK(
      fortran<T>(kGesvd, {jobu, jobvt, m, n, a, s.data, u, vt, work<T>(), rwork, returned(info)}));
  return *info ? BLASPROBE_AD_NO_CONVERGENCE : kOk;
}

INSTANTIATE_BOTH_WAYS(Gesdd);
INSTANTIATE_BOTH_WAYS(Gesvd);

}  // namespace blasprobe
