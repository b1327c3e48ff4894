// The thin singular value decomposition. See Townsend, "Differentiating the singular value
// decomposition" (2016), and Wan and Zhang, "Automatic differentiation for complex valued SVD".
//
// With P = U^H dA V: ds = Re diag(P). The Hermitian part of P, over s[j] - s[i], turns U and V
// together; its skew part, over s[j] + s[i], turns them against each other. The rest of dA moves
// the taller of the two out of its span.
#include "rules.h"
#include "spectrum.h"

namespace blasprobe {
namespace {

// A = U diag(s) V^H with U at least as tall as V. A wide matrix is seen through its adjoint.
template <class T>
struct Tall {
  using R = Real<T>;

  Tall(const Gesdd<T>& rule, const Matrix<T>& left, const Matrix<T>& right_adjoint)
      : k(smaller(rule.m, rule.n)), s(rule.s.data, k, true), ds(rule.ds) {
    const bool wide = rule.m < rule.n;
    da = wide ? adjoint(rule.da) : rule.da;
    u = wide ? adjoint(right_adjoint) : left, v = wide ? left : adjoint(right_adjoint);
    if (rule.jobz == 'N') return;
    du = wide ? adjoint(rule.dvt) : rule.du, dv = wide ? rule.du : adjoint(rule.dvt);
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
    u_turn(i, i) = from_parts<T>(0, imag(p(i, i)) * inverse_sum(i, i));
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
  if (rule.jobz != 'N') return (Tall<T>(rule, rule.u, rule.vt).*derivative)();
  if (!rule.ds) return clear(rule.da), kOk;
  const Int k = smaller(rule.m, rule.n);
  WORKSPACE(T, a, rule.m, rule.n);
  WORKSPACE(T, u, rule.m, k);
  WORKSPACE(T, vt, k, rule.n);
  WORKSPACE(Real<T>, s, k, 1);
  Int info = 0;
  Gesdd<T> again = rule;
  again.jobz = 'S', again.a = a, again.u = u, again.vt = vt, again.s = s.column(0);
  again.info = &info;
  copy(rule.a_in, a);
  RETURN_UNLESS_OK(again.primal());
  return (Tall<T>(rule, u, vt).*derivative)();
}

// The columns beyond the thin ones are an arbitrary basis, with no derivative.
template <class T>
Status check_thin(const Gesdd<T>& rule) {
  return rule.jobz == 'A' && rule.m != rule.n ? BLASPROBE_AD_UNSUPPORTED : kOk;
}

}  // namespace

template <class T>
Status Gesdd<T>::primal() const {
  RETURN_UNLESS_OK(check_thin(*this));
  if (a.empty()) return kOk;
  if (!all_finite(a)) return *info = 1, BLASPROBE_AD_NO_CONVERGENCE;  // LAPACK may never return
  RETURN_UNLESS_OK(Kernels<T>::gesdd(jobz, a, s.data, u, vt, *info));
  return *info ? BLASPROBE_AD_NO_CONVERGENCE : kOk;
}

template <class T>
Status Gesdd<T>::jvp() const {
  RETURN_UNLESS_OK(check_thin(*this));
  if (!da || da.empty()) return clear(ds), clear(du), clear(dvt), kOk;
  const Status status = with_vectors(*this, &Tall<T>::jvp);
  clear(da);
  return status;
}

template <class T>
Status Gesdd<T>::vjp() const {
  RETURN_UNLESS_OK(check_thin(*this));
  return da && !da.empty() ? with_vectors(*this, &Tall<T>::vjp) : kOk;
}

INSTANTIATE(Gesdd);

}  // namespace blasprobe
