/* The two ways in which programs declare a complex function. */
#include "check.h"

#ifdef BY_ARGUMENT
void zdotc_(double _Complex* result, int*, double*, int*, double*, int*);
#else
double _Complex zdotc_(int*, double*, int*, double*, int*);
#endif

static double product(double* x) {
  int n = 2, one = 1;
  double _Complex result;
#ifdef BY_ARGUMENT
  zdotc_(&result, &n, x, &one, x + 4, &one);
#else
  result = zdotc_(&n, x, &one, x + 4, &one);
#endif
  return __real__ result + 2 * __imag__ result;
}

int main(void) {
  double x[8] = {1, 2, 0, 0, 3, 4};
  expect("value", product(x), 11 + 2 * -2, 0);
  CHECK_GRADIENT(product, 8);
  return finish();
}
