#include "tiny.h"

#include "kernels.h"

namespace blasprobe {
namespace {

constexpr Int kMost = 8;

// A driver also scales a matrix whose entries are near the ends of their range.
template <class T>
bool is_tiny(const Matrix<T>& a) {
  if (!this_stack.is_long || a.rows != a.cols || a.rows < 2 || a.rows > kMost) return false;
  Real<T> size = 0;
  for (Int j = 0; j < a.cols; ++j) {
    for (Int i = a.uplo == 'L' ? j : 0; i < (a.uplo == 'U' ? j + 1 : a.rows); ++i) {
      size += __builtin_fabs(real(a(i, j))) + __builtin_fabs(imag(a(i, j)));
    }
  }
  return size > 1e-9 && size < 1e9;
}

template <class T>
bool serves(const Matrix<T>& a, Kernel reduction, Kernel iteration) {
  const int precision = Traits<T>::kPrecision;
  return is_tiny(a) && !find_obstacle(reduction, precision) && !find_obstacle(iteration, precision);
}

template <class T>
void set_identity(Int n, const Matrix<T>& q) {
  for (Int j = 0; j < n; ++j) {
    for (Int i = 0; i < n; ++i) q(i, j) = i == j;
  }
}

// q = (I - tau v v^H) q, where v(i) and q - I are zero outside the range, and v(unit) = 1.
template <class T, class Entry>
void reflect(T tau, Range range, Int unit, Entry entry, const Matrix<T>& q) {
  T v[kMost];
  for (Int i = range.begin; i < range.end; ++i) v[i] = i == unit ? T(1) : entry(i);
  for (Int j = range.begin; j < range.end; ++j) {
    T sum = 0;
    for (Int i = range.begin; i < range.end; ++i) sum += conjugate(v[i]) * q(i, j);
    for (Int i = range.begin; i < range.end; ++i) q(i, j) -= v[i] * (tau * sum);
  }
}

// With the order known, every loop is unrolled.
template <int order, class T>
Int eigenvectors(const Matrix<T>& a, Real<T>* w) {
  const Int n = order ? order : a.rows;
  T tau[kMost], entries[kMost * kMost];
  Real<T> e[kMost], work[2 * kMost];
  const Matrix<T> reduced{entries, n, n, n, a.uplo};
  for (Int j = 0; j < n; ++j) {
    for (Int i = 0; i < n; ++i) reduced(i, j) = a(i, j);
  }
  Kernels<T>::hetd2(reduced, w, e, tau);
  set_identity(n, a);
  for (Int step = 0; step < n - 1; ++step) {
    const bool lower = a.uplo == 'L';
    const Int j = lower ? n - 2 - step : step;
    auto entry = [&](Int i) { return reduced(i, j + !lower); };
    reflect(tau[j], lower ? Range{j + 1, n} : Range{0, j + 1}, j + lower, entry, a);
  }
  return Kernels<T>::steqr(w, e, a, work);
}

// One step of geqr2 or gebd2 on the rows x cols block at x: its first column becomes a reflector,
// which the others get. False if the squares of that column are too small to add up.
template <int rows, int cols, int down, int across, class R>
bool eliminate(R* x, R& beta, R& tau) {
  R squares = 0, size = 0;
  for (int i = 1; i < rows; ++i)
    squares += x[i * down] * x[i * down], size += magnitude(x[i * down]);
  beta = x[0], tau = 0;
  if (!size) return true;
  if (squares < R(1e-30)) return false;
  beta = -__builtin_copysign(__builtin_sqrt(beta * beta + squares), beta);
  tau = (beta - x[0]) / beta;
  const R scale = 1 / (x[0] - beta);
  for (int i = 1; i < rows; ++i) x[i * down] *= scale;
  for (R* y = x + across; y < x + cols * across; y += across) {
    R sum = y[0];
    for (int i = 1; i < rows; ++i) sum += x[i * down] * y[i * down];
    y[0] -= sum *= tau;
    for (int i = 1; i < rows; ++i) y[i * down] -= x[i * down] * sum;
  }
  return true;
}

// gebd2 for a real matrix of order 3, where its two dozen calls are a quarter of the whole SVD.
template <class R>
bool reduce_three(const Matrix<R>& a, R* d, R* e, R* left, R* right) {
  R b[12];  // with room for the loops' ends
  for (int at = 0; at < 9; ++at) b[at] = a(at % 3, at / 3);
  if (!eliminate<3, 3, 1, 3>(b, d[0], left[0]) || !eliminate<2, 3, 3, 1>(b + 3, e[0], right[0]) ||
      !eliminate<2, 2, 1, 3>(b + 4, d[1], left[1])) {
    return false;
  }
  e[1] = b[7], d[2] = b[8], right[1] = left[2] = 0;
  for (int at = 0; at < 9; ++at) a(at % 3, at / 3) = b[at];
  return true;
}

template <int order, class T>
Int singular_vectors(const Matrix<T>& a, Real<T>* s, const Matrix<T>& u, const Matrix<T>& vt) {
  const Int n = order ? order : a.rows;
  T left[kMost], right[kMost], spare[kMost];
  Real<T> e[kMost], work[4 * kMost];
  bool is_reduced = false;
  if constexpr (order == 3) is_reduced = reduce_three(a, s, e, left, right);
  if (!is_reduced) Kernels<T>::gebd2(a, s, e, left, right, spare);
  set_identity(n, u);
  for (Int j = n - 2; j >= 0; --j) {
    reflect(right[j], {j + 1, n}, j + 1, [&](Int i) { return conjugate(a(j, i)); }, u);
  }
  for (Int j = 0; j < n; ++j) {
    for (Int i = 0; i < n; ++i) vt(i, j) = conjugate(u(j, i));
  }
  set_identity(n, u);
  for (Int j = n - 1; j >= 0; --j) reflect(left[j], {j, n}, j, [&](Int i) { return a(i, j); }, u);
  return Kernels<T>::bdsqr(s, e, vt, u, work);
}

template <int n, int j = 0, class R>
bool triangularize(R* b, R* tau) {
  if constexpr (j == n - 1) {
    return true;
  } else {
    R* const corner = b + j + j * n;
    R beta;
    if (!eliminate<n - j, n - j, 1, n>(corner, beta, tau[j])) return false;
    return *corner = beta, triangularize<n, j + 1>(b, tau);
  }
}

template <int n, class R>
bool factor_qr(const Matrix<R>& a, const Matrix<R>& q, const Matrix<R>& r) {
  R b[n * (n + 1)], tau[n];
  for (int at = 0; at < n * n; ++at) b[at] = a(at % n, at / n);
  if (!triangularize<n>(b, tau)) return false;
  for (int at = 0; at < n * n; ++at) r(at % n, at / n) = at % n > at / n ? 0 : b[at];
  set_identity(n, q);
  for (Int j = n - 2; j >= 0; --j) {
    reflect(tau[j], {j, n}, j, [&](Int i) { return b[i + j * n]; }, q);
  }
  return true;
}

template <class T>
constexpr int kUsualOrder = kComplex<T> ? 0 : 3;

}  // namespace

template <class T>
bool Tiny<T>::heevd(const Matrix<T>& a, Real<T>* w, Int& info) {
  if (!serves(a, kHetd2, kSteqr)) return false;
  info = a.rows == kUsualOrder<T> ? eigenvectors<kUsualOrder<T>>(a, w) : eigenvectors<0>(a, w);
  return true;
}

template <class T>
bool Tiny<T>::gesdd(const Matrix<T>& a, Real<T>* s, const Matrix<T>& u, const Matrix<T>& vt,
                    Int& info) {
  if (!serves(a, kGebd2, kBdsqr)) return false;
  info = a.rows == kUsualOrder<T> ? singular_vectors<kUsualOrder<T>>(a, s, u, vt)
                                  : singular_vectors<0>(a, s, u, vt);
  return true;
}

template <class T>
bool Tiny<T>::qr(const Matrix<T>& a, const Matrix<T>& q, const Matrix<T>& r) {
  if constexpr (!kComplex<T>) {
    if (a.rows > 4 || !is_tiny(a)) return false;
    return (a.rows == 2   ? factor_qr<2, T>
            : a.rows == 3 ? factor_qr<3, T>
                          : factor_qr<4, T>)(a, q, r);
  }
  return false;
}

INSTANTIATE(Tiny);

}  // namespace blasprobe
