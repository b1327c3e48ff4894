/* A parallel loop inside the differentiated function. */
#include "check.h"

void dcopy_(const int*, const double*, const int*, double*, const int*);

enum { SLICES = 20000, SLICE = 3, LENGTH = SLICES * SLICE };

static void spread(const double* data, double* arr) {
#pragma omp parallel for
  for (long slice = 0; slice < SLICES; ++slice) {
    int n = SLICE, zero = 0, one = 1;
    dcopy_(&n, data, &zero, arr + slice * SLICE, &one);
  }
  arr[0] += data[1];
}

static void through_a_temporary(const double* data, double* arr) {
  double squares[2] = {data[0] * data[0], data[1] * data[1]};
  spread(squares, arr);
}

int main(void) {
  static double arr[LENGTH], darr[LENGTH];
  double data[2] = {2, 5}, ddata[2] = {0, 0};
  for (int i = 0; i < LENGTH; ++i) darr[i] = 1;
  blasprobe_enzyme_share(&ddata[0], sizeof(double));
  __enzyme_autodiff((void*)spread, data, ddata, arr, darr);
  blasprobe_enzyme_unshare(&ddata[0]);
  expect("the shared adjoint", ddata[0], LENGTH, 0);
  expect("the other", ddata[1], 1, 0);

  for (int i = 0; i < LENGTH; ++i) darr[i] = 1;
  blasprobe_enzyme_share(0, __SIZE_MAX__);
  __enzyme_autodiff((void*)through_a_temporary, data, unit(ddata, 2, -1), arr, darr);
  expect("with everything shared", ddata[0], 2 * data[0] * LENGTH, 0);
  return finish();
}
