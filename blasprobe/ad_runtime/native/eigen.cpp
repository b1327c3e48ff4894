// The Hermitian eigenproblem. With M = V^H dA V: dw = diag(M) and dV = V (M / (w[j] - w[i])).
// The tangent of an eigenvector is orthogonal to it, and to the vectors that it is tied with.
#include "rules.h"
#include "spectrum.h"

namespace blasprobe {
namespace {

template <class T>
Status eigen_jvp(const Heev<T>& rule, const Matrix<T>& v) {
  const Int n = rule.n;
  const Spectrum<Real<T>> w(rule.w.data, n, false);
  WORKSPACE(T, m, n, n);
  RETURN_UNLESS_OK(to_eigenbasis(v, rule.da, m));
  for (Int i = 0; i < n; ++i) {
    if (rule.dw) rule.dw[i] = real(m(i, i));
    m(i, i) = 0;
  }
  if (rule.dw) w.average(rule.dw.data);
  if (rule.jobz == 'V') {
    for_each_pair(w, n, [&](Int i, Int j, Real<T> inverse_gap) {
      m(i, j) *= inverse_gap;
      m(j, i) = -conjugate(m(i, j));
    });
    RETURN_UNLESS_OK(multiply(1, v, m, 0, rule.da.whole()));
  } else {
    clear(rule.da);
  }
  return w.has_ties() ? BLASPROBE_AD_TIE : kOk;
}

template <class T>
Status eigen_vjp(const Heev<T>& rule, const Matrix<T>& v) {
  const Int n = rule.n;
  const Spectrum<Real<T>> w(rule.w.data, n, false);
  const Matrix<T> dv = rule.da.whole();
  WORKSPACE(T, m, n, n);
  WORKSPACE(Real<T>, dw, n, 1);
  for (Int i = 0; i < n; ++i) dw(i, 0) = rule.dw ? rule.dw[i] : 0;
  bool tie = w.average(dw.data);
  if (rule.jobz == 'V' && !is_zero(dv)) {
    RETURN_UNLESS_OK(multiply(1, adjoint(v), dv, 0, m));
    Real<T> turn = 0, size = 0;
    for (Int j = 0; j < n; ++j) {
      tie = tie || (w.is_tied(j) && !is_zero(dv.block(0, j, n, 1)));
      turn = larger(turn, magnitude(imag(m(j, j))));
      if (kComplex<T>) size = larger(size, Kernels<T>::nrm2(dv.column(j)));
    }
    if (w.depends_on_phase(turn, size, dw.data)) return BLASPROBE_AD_PHASE_DEPENDENT;
    for_each_pair(w, n, [&](Int i, Int j, Real<T> inverse_gap) {
      m(i, j) = (m(i, j) - conjugate(m(j, i))) * inverse_gap;
    });
  } else {
    clear(m);
  }
  for (Int i = 0; i < n; ++i) m(i, i) = dw(i, 0);
  clear(rule.jobz == 'V' ? dv : rule.da);
  RETURN_UNLESS_OK(from_eigenbasis(v, m, rule.da));
  return tie ? BLASPROBE_AD_TIE : kOk;
}

// The derivatives need the eigenvectors, even if the call did not ask for them.
template <class T>
Status with_vectors(const Heev<T>& rule, Status (*derivative)(const Heev<T>&, const Matrix<T>&)) {
  if (rule.jobz == 'V') return derivative(rule, rule.a_out.whole());
  if (!rule.dw) return clear(rule.da), kOk;
  WORKSPACE(T, v, rule.n, rule.n);
  WORKSPACE(Real<T>, w, rule.n, 1);
  Int info = 0;
  RETURN_UNLESS_OK(decompose(rule.kernel, 'V', rule.a_in, v, w.data, info));
  return derivative(rule, v);
}

}  // namespace

template <class T>
Status Heev<T>::primal() const {
  return decompose(kernel, jobz, a, a, w.data, *info);
}

template <class T>
Status Heev<T>::jvp() const {
  return da ? with_vectors(*this, eigen_jvp<T>) : (clear(dw), kOk);
}

template <class T>
Status Heev<T>::vjp() const {
  return da ? with_vectors(*this, eigen_vjp<T>) : kOk;
}

INSTANTIATE(Heev);

}  // namespace blasprobe
