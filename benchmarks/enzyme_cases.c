/* Compiled twice by enzyme.py: with blasprobe_enzyme.h, and as Enzyme alone can take it. Each
 * entry point leaves a gradient in its shadows, `repeats` times over. */
#include <math.h>
#include <string.h>

void __enzyme_autodiff(void*, ...);
extern int enzyme_const;

void dgemm_(char*, char*, int*, int*, int*, double*, double*, int*, double*, int*, double*, double*,
            int*, size_t, size_t);
void zgemm_(char*, char*, int*, int*, int*, double*, double*, int*, double*, int*, double*, double*,
            int*, size_t, size_t);
void dpotrf_(char*, int*, double*, int*, int*, size_t);
double dznrm2_(int*, double*, int*);
void cblas_zdotc_sub(int, const void*, int, const void*, int, void*);

static void real_product(int n, double* a, double* b, double* c) {
  double one = 1, zero = 0;
  dgemm_("N", "N", &n, &n, &n, &one, a, &n, b, &n, &zero, c, &n, 1, 1);
}

#ifdef BLASPROBE_ENZYME_H
static void complex_product(int n, double* a, double* b, double* c) {
  double one[2] = {1, 0}, zero[2] = {0, 0};
  zgemm_("N", "N", &n, &n, &n, one, a, &n, b, &n, zero, c, &n, 1, 1);
}

static void tuned_complex_product(int n, double* a, double* b, double* c) {
  complex_product(n, a, b, c);
}
#else
/* The definition, as a textbook writes it. */
static void complex_product(int n, double* a, double* b, double* c) {
  for (long j = 0; j < n; ++j) {
    for (long i = 0; i < n; ++i) {
      double re = 0, im = 0;
      for (long k = 0; k < n; ++k) {
        double *x = a + 2 * (i + n * k), *y = b + 2 * (k + n * j);
        re += x[0] * y[0] - x[1] * y[1];
        im += x[0] * y[1] + x[1] * y[0];
      }
      c[2 * (i + n * j)] = re, c[2 * (i + n * j) + 1] = im;
    }
  }
}

/* Reordered for unit strides, on arrays that are known not to overlap, so that it vectorises. */
static void tuned_complex_product(int n, double* restrict a, double* restrict b,
                                  double* restrict c) {
  for (long j = 0; j < n; ++j) {
    double* column = c + 2 * n * j;
    for (long i = 0; i < 2 * n; ++i) column[i] = 0;
    for (long k = 0; k < n; ++k) {
      double *from = a + 2 * n * k, re = b[2 * (k + n * j)], im = b[2 * (k + n * j) + 1];
      for (long i = 0; i < n; ++i) {
        column[2 * i] += from[2 * i] * re - from[2 * i + 1] * im;
        column[2 * i + 1] += from[2 * i] * im + from[2 * i + 1] * re;
      }
    }
  }
}
#endif

static void factor(int n, double* a, double* unused, double* l) {
  int info;
  for (long i = 0; i < (long)n * n; ++i) l[i] = a[i];
  dpotrf_("L", &n, l, &n, &info, 1);
}

#define ENTRY(f, parts)                                                                  \
  void gradient_of_##f(int repeats, int n, double* a, double* da, double* b, double* db, \
                       double* c, double* dc, const double* seed) {                      \
    while (repeats--) {                                                                  \
      memcpy(dc, seed, parts * sizeof(double) * n * n);                                  \
      __enzyme_autodiff(f, enzyme_const, n, a, da, b, db, c, dc);                        \
    }                                                                                    \
  }
ENTRY(real_product, 1)
ENTRY(complex_product, 2)
ENTRY(tuned_complex_product, 2)
ENTRY(factor, 1)

#ifdef BLASPROBE_ENZYME_H
static void fidelity(const double* p, const double* gg, const double* ee, double* value) {
  int n = 4, one = 1;
  double psi[8], overlap[2];
  for (int i = 0; i < 8; ++i) psi[i] = p[0] * gg[i] + p[1] * ee[i];
  double norm = dznrm2_(&n, psi, &one);
  for (int i = 0; i < 8; ++i) psi[i] /= norm;
  cblas_zdotc_sub(n, psi, 1, gg, 1, overlap);
  *value = sqrt(overlap[0] * overlap[0] + overlap[1] * overlap[1]);
}

void gradient_of_fidelity(int repeats, double* p, double* dp, double* gg, double* ee,
                          double* value) {
  while (repeats--) {
    double seed = 1;
    dp[0] = dp[1] = 0;
    __enzyme_autodiff(fidelity, p, dp, enzyme_const, gg, enzyme_const, ee, value, &seed);
  }
}
#endif

#ifdef BLASPROBE_ENZYME_H
void dgtsv_(int*, int*, double*, double*, double*, double*, int*, int*);
void dptsv_(int*, int*, double*, double*, double*, int*, int*);
void dgbsv_(int*, int*, int*, int*, double*, int*, int*, double*, int*, int*);
void dpbsv_(const char*, int*, int*, int*, double*, int*, double*, int*, int*, long);

/* Each solves in place. The bands have two diagonals on either side. */
static void gtsv(int n, int* pivots, double* a, double* b) {
  int one = 1, info;
  dgtsv_(&n, &one, a, a + n, a + 2 * n, b, &n, &info);
}
static void ptsv(int n, int* pivots, double* a, double* b) {
  int one = 1, info;
  dptsv_(&n, &one, a + n, a, b, &n, &info);
}
static void gbsv(int n, int* pivots, double* a, double* b) {
  int one = 1, two = 2, rows = 7, info;
  dgbsv_(&n, &two, &two, &one, a, &rows, pivots, b, &n, &info);
}
static void pbsv(int n, int* pivots, double* a, double* b) {
  int one = 1, two = 2, rows = 3, info;
  dpbsv_("L", &n, &two, &one, a, &rows, b, &n, &info, 1);
}

#define BANDED(f)                                                                          \
  void value_of_##f(int n, int* pivots, double* a, double* da, double* b, double* db) {    \
    f(n, pivots, a, b);                                                                    \
  }                                                                                        \
  void gradient_of_##f(int n, int* pivots, double* a, double* da, double* b, double* db) { \
    __enzyme_autodiff(f, n, enzyme_const, pivots, a, da, b, db);                           \
  }
BANDED(gtsv)
BANDED(ptsv)
BANDED(gbsv)
BANDED(pbsv)
#endif
