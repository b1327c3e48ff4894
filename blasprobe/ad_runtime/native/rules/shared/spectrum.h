// What the rules for eigenvalues and singular values share: ties, phases and changes of basis.
#pragma once

#include "products.h"
#include "stacks.h"
#include "ties.h"
#include "tiny.h"

namespace blasprobe {

// The largest magnitude among sorted values.
template <class R>
R radius_of(const Vector<R>& w) {
  return w.size ? larger(magnitude(w[0]), magnitude(w[w.size - 1])) : 0;
}

template <class R>
bool has_close_neighbours(const Ties& ties, const Vector<R>& w) {
  const R radius = radius_of(w);
  for (Int i = 1; i < w.size; ++i) {
    if (ties.is_close(magnitude(w[i] - w[i - 1]), radius)) return true;
  }
  return false;
}

template <class T>
Real<T> column_norm(const Matrix<T>& a, Int j) {
  if (!a) return 0;
  return Kernels<T>::nrm2(a.transposed ? Vector<T>{&a(j, 0), a.cols, a.ld} : a.column(j));
}

// Describes each of the sorted values `w` by its column of `v`. An SVD calls it for both sides.
//
// With d = the diagonal of V |w| V^H, no entry A[r, c] exceeds sqrt(d[r] d[c]). That bounds
// |v|^T |A| |v|, which for a graded or a block matrix is far below the largest value.
template <class T>
Status find_scales(const Vector<Real<T>>& w, const Matrix<T>& v, Eigenpair* pairs,
                   bool is_second_side = false) {
  const Int m = v.height(), n = w.size;
  const double radius = radius_of(w);
  const Int down = v.transposed ? v.ld : 1, across = v.transposed ? 1 : v.ld;
  auto at = [&](Int r, Int j) { return v.data[r * down + j * across]; };
  auto square = [&](Int r, Int j) {
    const T entry = at(r, j);
    return double(real(entry)) * real(entry) + double(imag(entry)) * imag(entry);
  };
  WORKSPACE(double, d, m, 1);
  WORKSPACE(double, lengths, n, 1);  // squared; not 1 in a generalized problem
  clear(d);
  for (Int j = 0; j < n; ++j) {
    double length = 0;
    for (Int r = 0; r < m; ++r) length += square(r, j);
    const double weight = radius ? magnitude(w[j]) / radius / length : 0;
    for (Int r = 0; r < m; ++r) d(r, 0) += weight * square(r, j);
    lengths(j, 0) = length;
  }
  for (Int r = 0; r < m; ++r) d(r, 0) = __builtin_sqrt(d(r, 0));
  for (Int j = 0; j < n; ++j) {
    double sum = 0, touched = 0;
    Int entries = 0;
    for (Int r = 0; r < m; ++r) {
      const double entry = kComplex<T> ? __builtin_sqrt(square(r, j)) : magnitude(real(at(r, j)));
      sum += d(r, 0) * entry, entries += entry != 0;
      if (entry) touched = larger(touched, d(r, 0));
    }
    Eigenpair& pair = pairs[j];
    pair.size = magnitude(w[j]);
    pair.exact = entries == 1 && (!is_second_side || pair.exact);
    pair.scale = larger(pair.scale, radius * smaller(sum * sum / lengths(j, 0), 1.0));
    // LAPACK mixes even a row of zeros with the others, and leaves their rounding errors in it.
    const double mixed = radius * smaller(n * touched * touched, 1.0);
    if (pair.size <= 4 * kEpsilon<T> * mixed) pair.scale = larger(pair.scale, mixed);
  }
  return kOk;
}

// Whether a loss moves by more than rounding when a vector's phase turns. `turn` is the largest
// such rate, and `size` the largest norm of a vector's adjoint.
template <class R>
bool depends_on_phase(R turn, R size, const Vector<R>& w, const Vector<R>& seeds) {
  if (!turn || this_stack.options & BLASPROBE_AD_IGNORE_PHASE) return false;
  R seed = 0;
  for (Int i = 0; seeds && i < seeds.size; ++i) seed = larger(seed, magnitude(seeds[i]));
  if (this_stack.options & BLASPROBE_AD_LENIENT_PHASE) size = larger<R>(size, 1);
  const R rounding = (8 + __builtin_sqrt(w.size)) * kEpsilon<R> * radius_of(w);
  return turn > __builtin_sqrt(kEpsilon<R>) * size + rounding * seed;
}

// Calls visit(i, j) for each i > j. It goes in tiles, as the callers touch both (i, j) and (j, i).
template <class Visit>
void for_each_pair(Int n, Visit visit) {
  constexpr Int kTile = 16;
  for (Int left = 0; left < n; left += kTile) {
    const Int right = smaller(left + kTile, n);
    for (Int top = left; top < n; top += kTile) {
      for (Int j = left; j < right; ++j) {
        for (Int i = larger(top, j + 1); i < smaller(top + kTile, n); ++i) visit(i, j);
      }
    }
  }
}

// Gives NaN to the tangents of the tied vectors among these columns.
template <class T>
Status spoil_tied(const Ties& ties, Range columns, const Matrix<T>& dv) {
  Status status = kOk;
  for (Int j = columns.begin; dv && ties.is_watching() && j < columns.end; ++j) {
    if (ties.lacks_tangent(j)) spoil(dv.block(0, j, dv.height(), 1)), status = refuse_tie();
  }
  return status;
}

// v = the eigenvectors of the Hermitian triangle a, which may be stored in v itself.
template <class T>
Status decompose(Kernel kernel, char jobz, const Matrix<T>& a, const Matrix<T>& v, Real<T>* w,
                 Int& info) {
  if (a.empty()) return kOk;
  if (!all_finite(a)) return info = 1, BLASPROBE_AD_NO_CONVERGENCE;  // LAPACK may never return
  const Matrix<T> stored = v.triangle(a.uplo, a.diagonal);
  copy(a, stored);
  RETURN_UNLESS_OK(Kernels<T>::heev(kernel, jobz, stored, w, info));
  return info ? BLASPROBE_AD_NO_CONVERGENCE : kOk;
}

// Leaves `a` as it is.
template <class T>
Status thin_svd(const Matrix<T>& a, const Matrix<T>& u, Real<T>* s, const Matrix<T>& vt) {
  if (a.empty()) return kOk;
  if (!all_finite(a)) return BLASPROBE_AD_NO_CONVERGENCE;
  WORKSPACE(T, consumed, a.height(), a.width());
  Int info = 0;
  copy(a, consumed);
  if (!Tiny<T>::gesdd(consumed, s, u, vt, info)) {
    RETURN_UNLESS_OK(Kernels<T>::gesdd('S', consumed, s, u, vt, info));
  }
  return info ? BLASPROBE_AD_NO_CONVERGENCE : kOk;
}

// The lower triangle of m = V^H da V, for the Hermitian triangle da.
template <class T>
Status to_eigenbasis(const Matrix<T>& v, const Matrix<T>& da, const Matrix<T>& m) {
  WORKSPACE(T, half, v.rows, v.cols);
  RETURN_UNLESS_OK(multiply_symmetric('L', 1, da, v, 0, half));
  return multiply(1, adjoint(v), half, 0, m.lower(Diagonal::kReal));
}

// Its adjoint: folds V m V^H, for the lower triangle m, into da.
template <class T>
Status from_eigenbasis(const Matrix<T>& v, const Matrix<T>& m, const Matrix<T>& da) {
  WORKSPACE(T, half, v.rows, v.cols);
  copy(v, half);
  multiply_triangular('R', 1, m.lower(), half);
  return fold_product(1, half, adjoint(v), da);
}

}  // namespace blasprobe
