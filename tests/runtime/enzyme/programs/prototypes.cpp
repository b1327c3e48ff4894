// Prototypes in namespaces and from LAPACK's own header, C++ types, and a second file in C.
#include <complex>
#include <vector>

#define lapack_complex_float std::complex<float>
#define lapack_complex_double std::complex<double>
#include <lapack.h>

#include "check.h"

using Complex = std::complex<double>;

namespace first {
extern "C" Complex zdotc_(const int&, const Complex*, const int&, const Complex*, const int&);
}
namespace second {
extern "C" Complex zdotc_(const int&, const Complex*, const int&, const Complex*, const int&);
}
extern "C" double in_c(double* x);

static double in_cpp(double* x) {
  std::vector<Complex> a(4);
  for (int i = 0; i < 4; ++i) a[i] = {x[i] + (i % 3 ? 0 : 4), x[4 + i]};
  int n = 2, info;
  LAPACK_zpotrf("L", &n, a.data(), &n, &info);
  return first::zdotc_(2, &a[0], 1, &a[1], 2).real() +
         second::zdotc_(1, &a[1], 1, &a[3], 1).imag() + in_c(x);
}

int main() {
  CHECK_GRADIENT(in_cpp, 8);
  return finish();
}
