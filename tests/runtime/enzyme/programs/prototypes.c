/* Declarations inside functions, and without parameters. Enzyme has no rule for either routine. */
static double first(double* x) {
  extern double dzasum_(int*, double*, int*);
  int one = 1;
  return dzasum_(&one, x, &one);
}

double in_c(double* x) {
  extern double dzasum_(int*, double*, int*), dznrm2_();
  int two = 2, one = 1;
  return first(x) * dzasum_(&two, x, &one) * dznrm2_(&two, x, &one);
}
