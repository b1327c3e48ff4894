// What the rules for eigenvalues and singular values share: ties, phases and changes of basis.
#pragma once

#include "products.h"

namespace blasprobe {

// Sorted eigenvalues or singular values. Neighbours that rounding alone could have parted are tied.
// A singular value near zero is tied too, with its own negative.
template <class R>
class Spectrum {
 public:
  Spectrum(const R* values, Int n, bool singular) : values_(values), n_(n), singular_(singular) {
    radius_ = n ? larger(magnitude(values[0]), magnitude(values[n - 1])) : 0;
    tolerance_ = (8 + __builtin_sqrt(n)) * kEpsilon<R> * radius_;
  }

  R operator[](Int i) const { return values_[i]; }
  R tolerance() const { return tolerance_; }
  bool is_zero(Int i) const { return singular_ && values_[i] <= tolerance_; }

  // One past the last value that is tied, through its neighbours, with value i.
  Int end_of_tie(Int i) const {
    while (++i < n_ && magnitude(values_[i] - values_[i - 1]) <= tolerance_) continue;
    return i;
  }

  bool is_tied(Int i) const {
    auto close_to_next = [&](Int j) {
      return magnitude(values_[j + 1] - values_[j]) <= tolerance_;
    };
    return is_zero(i) || (i > 0 && close_to_next(i - 1)) || (i + 1 < n_ && close_to_next(i));
  }

  bool has_ties() const {
    for (Int i = 0; i < n_; ++i) {
      if (is_tied(i)) return true;
    }
    return false;
  }

  // Gives tied values their mean shadow, which does not depend on the basis of their subspace.
  // Returns whether that changed a shadow by more than rounding.
  bool average(R* shadows) const {
    const R noticeable = __builtin_sqrt(kEpsilon<R>) * largest(shadows);
    bool changed = false;
    for (Int begin = 0, end; begin < n_; begin = end) {
      end = end_of_tie(begin);
      if (end == begin + 1 && !is_zero(begin)) continue;
      R mean = 0;
      for (Int i = begin; i < end && !is_zero(end - 1); ++i) mean += shadows[i] / (end - begin);
      for (Int i = begin; i < end; ++i) {
        changed = changed || magnitude(shadows[i] - mean) > noticeable;
        shadows[i] = mean;
      }
    }
    return changed;
  }

  // Whether a loss moves by more than rounding when a vector's phase turns. `turn` is the largest
  // such rate, and `size` the largest norm of a vector's adjoint.
  bool depends_on_phase(R turn, R size, const R* shadows) const {
    return !this_stack.ignores_phase &&
           turn > __builtin_sqrt(kEpsilon<R>) * size + tolerance_ * largest(shadows);
  }

 private:
  R largest(const R* shadows) const {
    R found = 0;
    for (Int i = 0; i < n_; ++i) found = larger(found, magnitude(shadows[i]));
    return found;
  }

  const R* values_;
  Int n_;
  bool singular_;
  R radius_, tolerance_;
};

// Calls visit(i, j, 1 / (w[j] - w[i])) for each i > j, with 0 for a tied pair. It goes in tiles,
// as the callers touch both (i, j) and (j, i).
template <class R, class Visit>
void for_each_pair(const Spectrum<R>& w, Int n, Visit visit) {
  constexpr Int kTile = 16;
  for (Int left = 0; left < n; left += kTile) {
    Int untied[kTile];
    const Int right = smaller(left + kTile, n);
    for (Int j = left; j < right; ++j) untied[j - left] = w.end_of_tie(j);
    for (Int top = left; top < n; top += kTile) {
      for (Int j = left; j < right; ++j) {
        for (Int i = larger(top, j + 1); i < smaller(top + kTile, n); ++i) {
          visit(i, j, i < untied[j - left] ? R(0) : 1 / (w[j] - w[i]));
        }
      }
    }
  }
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
  RETURN_UNLESS_OK(Kernels<T>::gesdd('S', consumed, s, u, vt, info));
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
