// Decompositions of tiny matrices in a stack, where a driver's preliminaries would be half the
// call.
#pragma once

#include "views.h"

namespace blasprobe {

// These go through the stages that the driver would, so their vectors have its signs. They return
// false, having changed nothing, if the driver should serve.
template <class T>
struct Tiny {
  static bool heevd(const Matrix<T>& a, Real<T>* w, Int& info);
  static bool gesdd(const Matrix<T>& a, Real<T>* s, const Matrix<T>& u, const Matrix<T>& vt,
                    Int& info);
  static bool qr(const Matrix<T>& a, const Matrix<T>& q, const Matrix<T>& r);
};

}  // namespace blasprobe
