#include "small.h"

namespace blasprobe {
namespace {

// A view's entries, whatever its storage.
template <class T>
struct Entries {
  explicit Entries(const Matrix<T>& a)
      : data(a.data),
        down(a.transposed ? a.ld : 1),
        across(a.transposed ? 1 : a.ld),
        sign(a.conjugated ? -1 : 1) {}

  T seen(T x) const { return kComplex<T> ? from_parts<T>(real(x), sign * imag(x)) : x; }
  T operator()(Int i, Int j) const { return seen(data[i * down + j * across]); }
  void set(Int i, Int j, T x) const { data[i * down + j * across] = seen(x); }

  T* data;
  Int down, across;
  Real<T> sign;
};

template <class T>
void multiply_columns(Int count, T alpha, Entries<T> a, Entries<T> b, T beta, Matrix<T> c) {
  const bool real_diagonal = c.diagonal == Diagonal::kReal;
  if (real_diagonal) c.diagonal = Diagonal::kAll;
  for (Int j = 0; j < c.cols; ++j) {
    T column[16];
    for (Int l = 0; l < count; ++l) column[l] = alpha * b(l, j);
    const auto [begin, end] = c.rows_in(j);
    for (Int i = begin; i < end; ++i) {
      T sum = beta == T(0) ? T(0) : beta * c(i, j);
      for (Int l = 0; l < count; ++l) sum += a(i, l) * column[l];
      c(i, j) = sum;
    }
    if (real_diagonal) c(j, j) = real(c(j, j));
  }
}

// The same for a square a, which stays in registers.
template <int n, class T>
void multiply_square(T alpha, Entries<T> a, Entries<T> b, T beta, const Matrix<T>& c) {
  T held[n][n];
#pragma GCC unroll 16
  for (int at = 0; at < n * n; ++at) held[at / n][at % n] = a(at % n, at / n);
  T* to = c.data;
  for (Int j = 0, columns = c.cols, ld = c.ld; j < columns; ++j, to += ld) {
    T sums[n] = {};
#pragma GCC unroll 16
    for (int at = 0; at < n * n; ++at) sums[at % n] += held[at / n][at % n] * b(at / n, j);
    if (beta == T(0)) {
#pragma GCC unroll 4
      for (int i = 0; i < n; ++i) to[i] = alpha * sums[i];
    } else {
#pragma GCC unroll 4
      for (int i = 0; i < n; ++i) to[i] = alpha * sums[i] + beta * to[i];
    }
  }
}

// With its order known, every loop over the triangle is unrolled.
template <int order, class T>
void apply_to_columns(bool inverse, T alpha, const Entries<T>& t, bool unit, const Entries<T>& x,
                      Int size, Int columns) {
  const Int n = order ? order : size;
  T pivots[order ? order : 16];
  for (Int i = 0; i < n; ++i) pivots[i] = unit ? T(1) : t(i, i);
  for (Int j = 0; j < columns; ++j) {
    T column[order ? order : 16];
#pragma GCC unroll 4
    for (Int i = 0; i < n; ++i) {
      T sum = 0;
      const T given = alpha * x(i, j);
#pragma GCC unroll 4
      for (Int l = 0; l < i; ++l) sum += t(i, l) * column[l];
      column[i] = !inverse ? given : unit ? given - sum : (given - sum) / pivots[i];
      x.set(i, j, inverse ? column[i] : pivots[i] * given + sum);
    }
  }
}

template <int order, class T>
void solve_adjoint(const Matrix<T>& lu, const Int* ipiv, const Matrix<T>& b) {
  const Int n = order ? order : lu.rows, ld = lu.ld;
  const T* const f = lu.data;
  for (T *x = b.data, *end = x + b.cols * b.ld; x < end; x += b.ld) {
    T y[order ? order : 16];
#pragma GCC unroll 4
    for (Int i = 0; i < n; ++i) {
      T sum = x[i];
#pragma GCC unroll 4
      for (Int l = 0; l < i; ++l) sum -= conjugate(f[l + i * ld]) * y[l];
      y[i] = sum / conjugate(f[i + i * ld]);
    }
#pragma GCC unroll 4
    for (Int i = n - 1; i >= 0; --i) {
#pragma GCC unroll 4
      for (Int l = i + 1; l < n; ++l) y[i] -= conjugate(f[l + i * ld]) * y[l];
      x[i] = y[i];
    }
    for (Int i = n - 1; i >= 0; --i) {
      if (ipiv[i] != i + 1) exchange(x[i], x[ipiv[i] - 1]);
    }
  }
}

// Eliminates in [a I]. With its order known, that stays in registers.
template <int order, class T>
bool invert(const Matrix<T>& a) {
  constexpr Int most = order ? order : kSmallInverse;
  const Int n = order ? order : a.rows;
  auto size = [](T x) { return __builtin_fabs(real(x)) + __builtin_fabs(imag(x)); };
  T rows[most][2 * most];
#pragma GCC unroll 4
  for (Int i = 0; i < n; ++i) {
#pragma GCC unroll 4
    for (Int j = 0; j < n; ++j) rows[i][j] = a(i, j), rows[i][n + j] = i == j;
  }
#pragma GCC unroll 4
  for (Int k = 0; k < n; ++k) {
#pragma GCC unroll 4
    for (Int i = k + 1; i < n; ++i) {
      if (!(size(rows[i][k]) > size(rows[k][k]))) continue;
#pragma GCC unroll 8
      for (Int j = k; j < 2 * n; ++j) exchange(rows[i][j], rows[k][j]);
    }
    if (rows[k][k] == T(0)) return false;
    const T scale = T(1) / rows[k][k];
#pragma GCC unroll 8
    for (Int j = k + 1; j < 2 * n; ++j) {
      rows[k][j] *= scale;
#pragma GCC unroll 4
      for (Int i = 0; i < n; ++i) {
        if (i != k) rows[i][j] -= rows[i][k] * rows[k][j];
      }
    }
  }
#pragma GCC unroll 16
  for (Int at = 0; at < n * n; ++at) a(at % n, at / n) = rows[at % n][n + at / n];
  return true;
}

}  // namespace

template <class T>
void solve_adjoint_small(const Matrix<T>& lu, const Int* ipiv, const Matrix<T>& b) {
  auto loops = solve_adjoint<0, T>;
  if constexpr (!kComplex<T>) {
    loops = lu.rows == 3 ? solve_adjoint<3, T> : lu.rows == 4 ? solve_adjoint<4, T> : loops;
  }
  loops(lu, ipiv, b);
}

template <class T>
bool invert_small(const Matrix<T>& a) {
  auto loops = invert<0, T>;
  if constexpr (!kComplex<T>)
    loops = a.rows == 3 ? invert<3, T> : a.rows == 4 ? invert<4, T> : loops;
  return loops(a);
}

template <class T>
bool add_cofactors(T factor, const Matrix<T>& a, const Matrix<T>& da) {
  const Int n = a.rows;
  T c[3][3] = {{1}}, sum = 0;  // by columns
  if (n == 2) c[0][0] = a(1, 1), c[0][1] = -a(0, 1), c[1][0] = -a(1, 0), c[1][1] = a(0, 0);
  for (int j = 0; n == 3 && j < 3; ++j) {
    const T *x = &a(0, j == 2 ? 0 : j + 1), *y = &a(0, j ? j - 1 : 2);
    c[j][0] = x[1] * y[2] - x[2] * y[1], c[j][1] = x[2] * y[0] - x[0] * y[2];
    c[j][2] = x[0] * y[1] - x[1] * y[0];
  }
  for (const T* column : c) sum += column[0] + column[1] + column[2];
  if (!is_finite(sum + a(0, 0))) return false;
  for (Int j = 0; j < n; ++j) {
    for (Int i = 0; i < n; ++i) da(i, j) += factor * conjugate(c[j][i]);
  }
  return true;
}

template <class T>
void multiply_small(T alpha, const Matrix<T>& a, const Matrix<T>& b, T beta, const Matrix<T>& c) {
  const Int k = a.width();
  const Entries<T> left(a), right(b);
  const Int order = !kComplex<T> && k == c.rows && !c.uplo ? k : 0;
  if (order == 3) return multiply_square<kComplex<T> ? 1 : 3>(alpha, left, right, beta, c);
  if (order == 4) return multiply_square<kComplex<T> ? 1 : 4>(alpha, left, right, beta, c);
  multiply_columns(k, alpha, left, right, beta, c);
}

template <class T>
void apply_small_triangle(bool inverse, T alpha, const Matrix<T>& t, const Matrix<T>& b) {
  Entries<T> factor(t), x(b);
  const Int n = t.rows;
  if (!n || b.empty()) return;
  if ((t.uplo == 'L') == t.transposed) {  // an upper triangle is a lower one, counted from its end
    factor.data += (n - 1) * (factor.down + factor.across), x.data += (n - 1) * x.down;
    factor.down = -factor.down, factor.across = -factor.across, x.down = -x.down;
  }
  auto loops = apply_to_columns<0, T>;
  if constexpr (!kComplex<T>)
    loops = n == 3 ? apply_to_columns<3, T> : n == 4 ? apply_to_columns<4, T> : loops;
  loops(inverse, alpha, factor, t.diagonal == Diagonal::kNone, x, n, b.width());
}

template <class T>
void differentiate_cholesky(bool reverse, Int width, const Matrix<T>& factor,
                            const Matrix<T>& shadow) {
  // U^T is the lower factor of A^T, so the upper triangle needs only its indices exchanged.
  const Entries<T> l(factor.uplo == 'L' ? factor : transpose(factor));
  const Entries<T> of(factor.uplo == 'L' ? shadow : transpose(shadow));
  auto d = [of](Int i, Int j) -> T& { return of.data[i * of.down + j * of.across]; };
  for (Int step = 0, n = factor.cols; step < n; ++step) {
    const Int j = reverse ? n - 1 - step : step;
    const Int last = smaller(j + width, n - 1);
    const Real<T> pivot = real(l(j, j));
    if (!reverse) d(j, j) = real(d(j, j)) / (2 * pivot);
    for (Int i = j + 1; !reverse && i <= last; ++i) d(i, j) = (d(i, j) - l(i, j) * d(j, j)) / pivot;
    for (Int c = j + 1; c <= last; ++c) {
      for (Int i = c; i <= last; ++i) {
        if (!reverse) d(i, c) -= d(i, j) * conjugate(l(c, j)) + l(i, j) * conjugate(d(c, j));
        if (reverse) d(i, j) -= d(i, c) * l(c, j), d(c, j) -= conjugate(d(i, c)) * l(i, j);
      }
    }
    for (Int i = j + 1; reverse && i <= last; ++i) {
      d(i, j) /= pivot, d(j, j) -= conjugate(l(i, j)) * d(i, j);
    }
    if (reverse) d(j, j) = real(d(j, j)) / (2 * pivot);
  }
}

#define INSTANTIATE_FOR(T)                                                                     \
  template void multiply_small<T>(T, const Matrix<T>&, const Matrix<T>&, T, const Matrix<T>&); \
  template void differentiate_cholesky<T>(bool, Int, const Matrix<T>&, const Matrix<T>&);      \
  template bool invert_small<T>(const Matrix<T>&);                                             \
  template void solve_adjoint_small<T>(const Matrix<T>&, const Int*, const Matrix<T>&);        \
  template bool add_cofactors<T>(T, const Matrix<T>&, const Matrix<T>&);                       \
  template void apply_small_triangle<T>(bool, T, const Matrix<T>&, const Matrix<T>&);
FOR_EACH_TYPE(INSTANTIATE_FOR)

}  // namespace blasprobe
