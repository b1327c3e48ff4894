/* Ordinary BLAS and LAPACK code. It knows nothing of Enzyme or blasprobe. */
#include "model.h"

#include <cblas.h>
#include <stdlib.h>

void zheev_(const char* jobz, const char* uplo, const int* n, double* a, const int* lda, double* w,
            double* work, const int* lwork, double* rwork, int* info, size_t, size_t);

double overlap(const double field[3], const double target[4]) {
  /* The Hamiltonian, field · σ, as (real, imaginary) pairs in column-major order. */
  double h[8] = {field[2], 0, field[0], field[1], field[0], -field[1], -field[2], 0};
  double energies[2], best[2], rwork[4], amplitude[2];
  int n = 2, length = -1, info;
  zheev_("V", "L", &n, h, &n, energies, best, &length, rwork, &info, 1, 1);
  length = (int)best[0];
  double* work = malloc(2 * sizeof(double) * length);
  zheev_("V", "L", &n, h, &n, energies, work, &length, rwork, &info, 1, 1);
  free(work);
  cblas_zdotc_sub(n, target, 1, h, 1, amplitude);
  return amplitude[0] * amplitude[0] + amplitude[1] * amplitude[1];
}
