/* Prints, for each mix of active operands, what spies.c sees and how many matrices are saved. */
#include <malloc.h>
#include <stdlib.h>

#include "check.h"

enum { N = 64, SIZE = N * N };

void dgemm_(char*, char*, int*, int*, int*, double*, double*, int*, double*, int*, double*, double*,
            int*);
void cblas_dcopy(int, const double*, int, double*, int);
void dpotrs_(char*, int*, int*, double*, int*, double*, int*, int*);

static long held;

static long heap(void) { return mallinfo2().uordblks + mallinfo2().hblkhd; }

NOINLINE void measure(void) { held = heap(); }
__attribute__((used)) void* __enzyme_inactivefn_measure = measure;

NOINLINE static void product(double alpha, double* a, double* b, double beta, double* c) {
  int n = N;
  dgemm_("N", "N", &n, &n, &n, &alpha, a, &n, b, &n, &beta, c, &n);
  measure();
}

static void with_scalars(double* s, double* a, double* b, double* t, double* c) {
  product(*s, a, b, *t, c);
}

static void solve(double* u, double* x) {
  int n = N, info;
  dpotrs_("U", &n, &n, u, &n, x, &n, &info);
  measure();
}

static void spread(double* data, double* arr) {
  cblas_dcopy(N, data + 1, 0, arr + N, 1);
  cblas_dcopy(N, data, 0, arr, 1);
  measure();
}

static double* filled(void) {
  double* matrix = malloc(SIZE * sizeof(double));
  for (int i = 0; i < SIZE; ++i) matrix[i] = i % (N + 1) ? 0.01 : 1;
  return matrix;
}

#define COST(...)                                          \
  {                                                        \
    for (int i = 0; i < SIZE; ++i) dc[i] = 1;              \
    long before = heap();                                  \
    __enzyme_autodiff(__VA_ARGS__);                        \
    printf(" saved %ld\n", (held - before) / (SIZE * 8L)); \
  }
#define ON(x) enzyme_dup, x, d##x
#define OFF(x) enzyme_const, x

int main(void) {
  double *a = filled(), *b = filled(), *c = filled(), *s = filled(), *t = filled();
  double *da = filled(), *db = filled(), *dc = filled(), *ds = filled(), *dt = filled();
  COST(with_scalars, OFF(s), OFF(a), OFF(b), OFF(t), ON(c))
  COST(with_scalars, OFF(s), ON(a), OFF(b), OFF(t), ON(c))
  COST(with_scalars, OFF(s), ON(a), ON(b), OFF(t), ON(c))
  COST(with_scalars, OFF(s), ON(a), ON(b), ON(t), ON(c))
  COST(with_scalars, ON(s), OFF(a), OFF(b), OFF(t), ON(c))
  COST(solve, OFF(a), ON(c))
  COST(solve, ON(a), ON(c))
  blasprobe_enzyme_share(da, sizeof(double));
  COST(spread, ON(a), ON(c))
  COST(with_scalars, OFF(s), ON(a), ON(b), OFF(t), ON(c))
  blasprobe_enzyme_unshare(da);
  COST(spread, ON(a), ON(c))
}
