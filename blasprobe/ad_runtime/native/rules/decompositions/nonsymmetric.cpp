// The general eigenproblem. With M = V^-1 dA V: dw = diag(M) and dV = V (M / (w[j] - w[i])), plus
// what keeps LAPACK's normalization: unit length, and the largest entry real. So no loss can depend
// on an arbitrary phase. A real matrix is differentiated in complex numbers.
#include "entry.h"
#include "fortran.h"
#include "rules.h"
#include "small.h"
#include "spectrum.h"

namespace blasprobe {
namespace {

template <class C>
Int real_entry(const Vector<C>& v) {
  Int found = 0;
  auto size = [&](Int i) { return imag(v[i]) == 0 ? magnitude(real(v[i])) : 0; };
  for (Int i = 1; i < v.size; ++i) found = size(i) > size(found) ? i : found;
  return found;
}

template <class C>
void normalize(bool reverse, const Vector<C>& v, const Vector<C>& dv) {
  const Int k = real_entry(v);
  const Real<C> weight = imag(v[k]) == 0 && real(v[k]) != 0 ? 1 / real(v[k]) : 0;
  const C overlap = Kernels<C>::dot(kDotc, v, dv);
  add(from_parts<C>(-real(overlap), reverse ? 0 : -imag(dv[k]) * weight), v, dv);
  if (reverse) dv[k] -= from_parts<C>(0, imag(overlap) * weight);
}

// da += V^-H diag(dw) V^H, over the values that the loss uses; for a real T, only its real part
// counts. `inverse` is used up.
template <class T, class C>
Status pull_values(const Matrix<C>& inverse, const Vector<C>& dw, const Matrix<C>& v,
                   const Matrix<C>& da) {
  const Int n = v.rows;
  const bool is_tiny = !kComplex<T> && n <= 4 && !da.transposed;
  WORKSPACE(C, seeded, is_tiny ? 0 : n, n);
  Int used = 0;
  for (Int k = 0; dw && k < n; ++k) {
    const C seed = conjugate(dw[k]);
    if (seed == C(0)) continue;
    for (Int j = 0; j < n; ++j) {
      const C x = seed * v(j, k);
      if (!is_tiny) inverse(used, j) = inverse(k, j), seeded(j, used) = x;
      for (Int i = 0; is_tiny && i < n; ++i) __real__ da(i, j) += real(inverse(k, i) * x);
    }
    ++used;
  }
  if (is_tiny) return kOk;
  return multiply(1, adjoint(inverse.block(0, 0, used, n)), adjoint(seeded.block(0, 0, n, used)), 1,
                  da);
}

// |y|^T |A| |x|: how far rounding the entries moves the value with these left and right vectors.
template <class T, class C>
double sensitivity(const Vector<C>& y, const Matrix<T>& a, const Vector<C>& x) {
  auto size = [](auto z) { return double(magnitude(real(z))) + magnitude(imag(z)); };
  const Vector<C>&down = a.transposed ? x : y, &across = a.transposed ? y : x;
  double sum = 0;
  for (Int j = 0; j < a.cols; ++j) {
    double column = 0;
    for (Int i = 0; i < a.rows; ++i) column += size(down[i]) * size(a(i, j));
    sum += column * size(across[j]);
  }
  return sum;
}

// |y^T (A x - w x)|: how far the solver left a value from the true one. After balancing, that can
// be far more than rounding the entries explains.
template <class T, class C>
double solver_error(const Vector<C>& y, const Matrix<T>& a, const Vector<C>& x, C w) {
  C sum = 0;
  for (Int i = 0; i < x.size; ++i) {
    C residual = -w * x[i];
    for (Int j = 0; j < x.size; ++j) {
      const T entry = a.transposed ? a(j, i) : a(i, j);
      residual += (a.conjugated ? conjugate(entry) : entry) * x[j];
    }
    sum += y[i] * residual;
  }
  return magnitude(sum);
}

// Values that rounding could have parted, with nearly parallel vectors, are a Jordan block. They
// move with a root of the change, so that is UNDEFINED unless the loss is known to ignore them.
template <class T, class C, class Ignores>
Status watch_if_close(Ties& ties, const Matrix<T>& a, const Vector<C>& w, const Matrix<C>& v,
                      const Matrix<C>& inverse, Ignores ignores) {
  const Int n = v.rows;
  const double norm = one_norm(a), parallel = 1 / __builtin_sqrt(__builtin_sqrt(kEpsilon<C>));
  auto left = [&](Int i) { return Vector<C>{&inverse(i, 0), n, inverse.ld}; };
  auto distance = [&](Int i, Int j) {
    return larger(magnitude(real(w[j] - w[i])), magnitude(imag(w[j] - w[i])));
  };
  WORKSPACE(double, condition, n, 1);
  WORKSPACE(double, moves, n, 1);
  WORKSPACE(double, error, n, 1);
  for (Int i = 0; i < n; ++i) {
    Real<C> square = 0;
    for (Int j = 0; j < n; ++j) square += real(conjugate(inverse(i, j)) * inverse(i, j));
    condition(i, 0) = __builtin_sqrt(square);
    if (!is_finite(condition(i, 0))) return BLASPROBE_AD_UNDEFINED;
  }
  bool any_close = false;
  for (Int j = 0; j < n; ++j) {
    bool close = false;
    const double widest = norm * larger(condition(j, 0) / 8, 1.0);
    for (Int i = 0; i < n && !close; ++i) {
      if (!ties.is_close(magnitude(real(w[j]) - real(w[i])), widest)) continue;
      const double least = smaller(condition(i, 0), condition(j, 0));
      close = i != j && ties.is_close(distance(i, j), norm * larger(least / 8, 1.0));
    }
    moves(j, 0) = close ? sensitivity(left(j), a, v.column(j)) : 0;
    const bool is_fragile = close && condition(j, 0) > parallel;
    error(j, 0) = is_fragile ? solver_error(left(j), a, v.column(j), w[j]) : 0;
    any_close |= close;
    for (Int i = 0; close && i < j; ++i) {
      const bool tied = distance(i, j) <= 16 * kEpsilon<C> * smaller(moves(i, 0), moves(j, 0)) ||
                        distance(i, j) <= 64 * smaller(error(i, 0), error(j, 0));
      const double least = smaller(condition(i, 0), condition(j, 0));
      const bool can_invert = least * parallel * kEpsilon<C> < 1;
      if (tied && least > parallel && !(can_invert && ignores(i) && ignores(j)))
        return BLASPROBE_AD_UNDEFINED;
    }
  }
  if (!any_close) return kOk;
  RETURN_UNLESS_OK(ties.watch());
  for (Int j = 0; j < n; ++j) {
    Int entries = 0;
    for (Int i = 0; i < n; ++i) entries += v(i, j) != C(0);
    ties[j].size = magnitude(w[j]), ties[j].exact = entries == 1;
    // The errors of n terms have no common sign.
    ties[j].scale = larger(ties[j].size, moves(j, 0) / __builtin_sqrt(n));
  }
  return kOk;
}

// How many columns from j on make a real vector, or a conjugate pair: 1, 2, or else 0.
template <class C>
Int real_span(const Matrix<C>& v, Int j) {
  bool is_real = true, is_pair = j + 1 < v.cols;
  for (Int i = 0; i < v.rows; ++i) {
    is_real &= imag(v(i, j)) == 0;
    is_pair = is_pair && v(i, j + 1) == conjugate(v(i, j));
  }
  return is_real ? 1 : 2 * is_pair;
}

template <class T>
Status invert(const Matrix<T>& a) {
  if (a.rows > kSmallInverse) return Kernels<T>::invert(a);
  return invert_small(a) ? kOk : BLASPROBE_AD_SINGULAR;
}

// A real matrix's vectors x + iy and x - iy are inverted as x and y, for a quarter of the work.
template <class T, class C>
Status invert_vectors(const Matrix<C>& v, const Matrix<C>& inverse) {
  const Int n = v.rows;
  if constexpr (!kComplex<T>) {
    WORKSPACE(T, parts, n, n);
    WORKSPACE(Int, spans, n, 1);
    Int j = 0;
    for (; j < n && (spans(j, 0) = real_span(v, j)); j += spans(j, 0)) {
      for (Int i = 0; i < n; ++i)
        parts(i, j + spans(j, 0) - 1) = imag(v(i, j)), parts(i, j) = real(v(i, j));
    }
    if (j == n) {
      RETURN_UNLESS_OK(invert<T>(parts));
      for (Int c = 0; c < n; ++c) {
        for (Int i = 0; i < n; i += spans(i, 0)) {
          const bool is_pair = spans(i, 0) == 2;
          inverse(i, c) =
              is_pair ? from_parts<C>(parts(i, c) / 2, -parts(i + 1, c) / 2) : parts(i, c);
          if (is_pair) inverse(i + 1, c) = conjugate(inverse(i, c));
        }
      }
      return kOk;
    }
  }
  return copy(v, inverse), invert(inverse);
}

// For the right eigenvectors of `a`. In reverse `da` is added to, and `seeds` has the values'
// adjoints even if they are not this call's to pull.
template <class T, class C>
Status differentiate_pairs(bool reverse, const Matrix<T>& a, const Vector<C>& w, const Matrix<C>& v,
                           const Matrix<C>& da, const Vector<C>& dw, const Vector<C>& seeds,
                           const Matrix<C>& dv) {
  const Int n = v.rows;
  WORKSPACE(C, inverse, n, n);
  if (Status failure = invert_vectors<T, C>(v, inverse)) {
    return failure == BLASPROBE_AD_SINGULAR ? BLASPROBE_AD_UNDEFINED : failure;
  }
  Ties ties(n, kEpsilon<C>, {bool(seeds), bool(dv), {0, n}});
  auto ignores = [&](Int j) { return reverse && !dv && seeds && seeds[j] == C(0); };
  RETURN_UNLESS_OK(watch_if_close(ties, a, w, v, inverse, ignores));
  const bool turns = reverse && dv && (ties.is_watching() || !is_zero(dv));
  if (reverse && !turns) return pull_values<T, C>(inverse, dw, v, da);
  WORKSPACE(C, m, n, n);
  if (!reverse) {
    RETURN_UNLESS_OK(sandwich<C>(1, inverse, da, v, 0, m));
    for (Int j = 0; dw && j < n; ++j) dw[j] = m(j, j);
    if (!dv) return kOk;
    ties.find_tied([&](Int i, Int j) { return magnitude(w[j] - w[i]); });
    for (Int j = 0; j < n; ++j) {
      for (Int i = 0; i < n; ++i) m(i, j) = i == j ? C(0) : ties.turn(i, j, m(i, j), w[j] - w[i]);
    }
    RETURN_UNLESS_OK(multiply(1, v, m, 0, dv));
    for (Int j = 0; j < n; ++j) normalize(false, v.column(j), dv.column(j));
    return spoil_tied(ties, {0, n}, dv);
  }
  for (Int j = 0; j < n; ++j) {
    if (ties.is_watching()) {
      ties[j].adjoint = __builtin_sqrt(real(Kernels<C>::dot(kDotc, dv.column(j), dv.column(j))));
      ties[j].seed = seeds ? seeds[j] : C(0);
    }
    normalize(true, v.column(j), dv.column(j));
  }
  RETURN_UNLESS_OK(multiply(1, adjoint(v), dv, 0, m));
  for (Int j = 0; j < n; ++j) {
    for (Int i = 0; i < n; ++i) {
      if (i != j) m(i, j) = ties.pull(i, j, m(i, j), C(0), conjugate(w[j] - w[i]));
    }
    m(j, j) = dw ? dw[j] : C(0);
  }
  if (ties.spoils_gradient()) return spoil(da), refuse_tie();
  return sandwich<C>(1, adjoint(inverse), m, adjoint(v), 1, da);
}

template <class T>
Status differentiate(const Eig<T>& rule, bool reverse) {
  using C = Complex<T>;
  const Int n = rule.n;
  if (!rule.da || !n) return clear(rule.dw), clear(rule.dvl), clear(rule.dvr), kOk;
  if constexpr (!kComplex<T>) {
    static const Kernel needed[] = {kGetrf, kGetri, kGemm, kGemv,       kGerc,
                                    kGeru,  kDotc,  kAxpy, kKernelCount};
    static bool ready;
    Check check;
    check.kernels(needed, Traits<C>::kPrecision, ready);
    RETURN_UNLESS_OK(check.status());
  }
  WORKSPACE(C, da, n, n);
  WORKSPACE(C, conjugates, n, 1);
  for (Int j = 0; j < n; ++j) {
    for (Int i = 0; i < n; ++i) da(i, j) = reverse ? T(0) : rule.da(i, j);
    conjugates(j, 0) = conjugate(rule.w[j]);
  }
  Status status =
      differentiate_pairs<T, C>(reverse, rule.a, rule.w, rule.vr, da, rule.dw, rule.dw, rule.dvr);
  if (has_result(status) && rule.jobvl == 'V' && rule.dvl) {  // they are the right ones of A^H
    const Status left = differentiate_pairs<T, C>(reverse, adjoint(rule.a), conjugates.column(0),
                                                  rule.vl, adjoint(da), {}, rule.dw, rule.dvl);
    status = left ? left : status;
  }
  for (Int j = 0; reverse && j < n; ++j) {
    for (Int i = 0; i < n; ++i) rule.da(i, j) += from_parts<T>(real(da(i, j)), imag(da(i, j)));
  }
  return status;
}

// A real routine stores a conjugate pair as its first vector's two parts. The adjoint of `narrow`
// gives the second vector nothing.
template <class T, class C>
void widen(const Vector<C>& w, const Matrix<T>& from, const Matrix<C>& to,
           bool is_adjoint = false) {
  for (Int j = 0; j < to.cols; ++j) {
    const int side = kComplex<T> || imag(w[j]) == 0 ? 0 : imag(w[j]) > 0 ? 1 : -1;
    for (Int i = 0; i < to.rows; ++i) {
      if (!from || (side < 0 && is_adjoint)) {
        to(i, j) = 0;
      } else if (side) {
        const Int first = side > 0 ? j : j - 1;
        to(i, j) = from_parts<C>(real(from(i, first)), side * real(from(i, first + 1)));
      } else {
        to(i, j) = from(i, j);
      }
    }
  }
}

template <class T, class C>
void narrow(const Vector<C>& w, const Matrix<C>& from, const Matrix<T>& to) {
  for (Int j = 0; to && j < to.cols; ++j) {
    const bool second = !kComplex<T> && imag(w[j]) < 0;
    for (Int i = 0; i < to.rows; ++i) {
      to(i, j) =
          second ? T(imag(from(i, j - 1))) : from_parts<T>(real(from(i, j)), imag(from(i, j)));
    }
  }
}

template <class T>
Status differentiate(const Geev<T>& rule, bool reverse) {
  using C = Complex<T>;
  const Int n = rule.n, left = rule.jobvl == 'V' ? n : 0;
  if (!rule.da || !n) {
    return clear(rule.dw), clear(rule.dwr), clear(rule.dwi), clear(rule.dvl), clear(rule.dvr), kOk;
  }
  WORKSPACE(C, values, n, 3);
  WORKSPACE(C, vl, left, 2 * left);
  WORKSPACE(C, vr, n, 2 * n);
  Eig<T> eig{};
  eig.jobvl = 'N', eig.n = n, eig.a = rule.a_in, eig.da = rule.da;
  const Vector<C> w = values.column(0), dw = values.column(1), again = values.column(2);
  const Matrix<C> v = vr.block(0, 0, n, n), dv = vr.block(0, n, n, n);
  auto part = [](const Vector<T>& x, Int j) { return x ? x[j] : T(0); };
  for (Int j = 0; j < n; ++j) {
    w[j] = kComplex<T> ? C(rule.w[j]) : from_parts<C>(real(rule.wr[j]), real(rule.wi[j]));
    dw[j] = kComplex<T> ? C(part(rule.dw, j))
                        : from_parts<C>(real(part(rule.dwr, j)), real(part(rule.dwi, j)));
  }
  if (rule.jobvr == 'V') {
    widen(w, rule.vr, v);
  } else {  // with vectors, the values may come in another order
    eig.w = again, eig.vr = dv;
    RETURN_UNLESS_OK(eig.primal());
    for (Int j = 0; j < n; ++j) {
      Int best = 0;
      for (Int i = 1; i < n; ++i)
        best = magnitude(again[i] - w[j]) < magnitude(again[best] - w[j]) ? i : best;
      copy(dv.block(0, best, n, 1), v.block(0, j, n, 1)), again[best] = __builtin_inf();
    }
  }
  eig.jobvl = rule.jobvl, eig.w = w, eig.vr = v;
  eig.dw = rule.dw || rule.dwr || rule.dwi ? dw : Vector<C>{};
  eig.dvr = rule.jobvr == 'V' && rule.dvr ? dv : Matrix<C>{};
  eig.vl = vl.block(0, 0, left, left);
  eig.dvl = rule.dvl ? vl.block(0, left, left, left) : Matrix<C>{};
  widen(w, rule.vl, eig.vl);
  if (reverse) widen(w, rule.dvl, eig.dvl, true), widen(w, rule.dvr, eig.dvr, true);
  const Status status = differentiate(eig, reverse);
  if (reverse || !has_result(status)) return status;
  narrow(w, eig.dvl, rule.dvl), narrow(w, eig.dvr, rule.dvr);
  for (Int j = 0; j < n; ++j) {
    if (rule.dw) rule.dw[j] = from_parts<T>(real(dw[j]), imag(dw[j]));
    if (rule.dwr) rule.dwr[j] = real(dw[j]);
    if (rule.dwi) rule.dwi[j] = imag(w[j]) == 0 ? 0 : imag(dw[j]);
  }
  return status;
}

}  // namespace

template <class T>
Status Geev<T>::primal() const {
  if (!n) return kOk;
  if (!all_finite(a)) return *info = 1, BLASPROBE_AD_NO_CONVERGENCE;
  RETURN_UNLESS_OK(fortran<T>(
      kGeev, {jobvl, jobvr, n, a, kComplex<T> ? w.data : wr.data, only_if(!kComplex<T>, wi.data),
              vl, vr, work<T>(), only_if(kComplex<T>, scratch<Real<T>>(2 * n)), returned(info)}));
  return *info ? BLASPROBE_AD_NO_CONVERGENCE : kOk;
}

template <class T>
Status Eig<T>::primal() const {
  WORKSPACE(T, space, n, 3 * n + 2);
  Int info = 0;
  Geev<T> routine{};
  routine.jobvl = jobvl, routine.jobvr = 'V', routine.n = n, routine.info = &info;
  routine.a = space.block(0, 0, n, n), routine.vl = space.block(0, n, n, n);
  routine.vr = space.block(0, 2 * n, n, n);
  routine.w = routine.wr = space.column(3 * n), routine.wi = space.column(3 * n + 1);
  copy(a, routine.a);
  RETURN_UNLESS_OK(routine.primal());
  for (Int j = 0; j < n; ++j) {
    w[j] = from_parts<Complex<T>>(real(routine.w[j]),
                                  kComplex<T> ? imag(routine.w[j]) : real(routine.wi[j]));
  }
  return widen(w, routine.vl, vl), widen(w, routine.vr, vr), kOk;
}

INSTANTIATE_BOTH_WAYS(Eig);
INSTANTIATE_BOTH_WAYS(Geev);

}  // namespace blasprobe
