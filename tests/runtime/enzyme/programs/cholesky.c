/* Solves with a Cholesky factor that is an active input, a constant, or computed on the way. */
#include "check.h"

BEGIN_C
void dpotrf_(const char*, const int*, double*, const int*, int*);
void dpotrs_(const char*, const int*, const int*, const double*, const int*, double*, const int*,
             int*);
void dsyrk_(const char*, const char*, const int*, const int*, const double*, const double*,
            const int*, const double*, double*, const int*);
END_C

typedef struct {
  char uplo;
  int n;
  double factor[4];
  int info;
} Cholesky;

NOINLINE static double sum_of_solution(const Cholesky* c, const double* x, int columns) {
  double *solution = NEW(double, c->n* columns), sum = 0;
  int info;
  __builtin_memcpy(solution, x, sizeof(double) * c->n * columns);
  dpotrs_(&c->uplo, &c->n, &columns, c->factor, &c->n, solution, &c->n, &info);
  for (int i = 0; i < c->n * columns; ++i) sum += solution[i];
  __builtin_free(solution);
  return sum;
}

static double g(const Cholesky* c, const double* x) { return sum_of_solution(c, x, 2); }

static double g2(const double* a, const double* x) {
  Cholesky c;
  double one = 1;
  c.uplo = 'U', c.n = 2;
  c.factor[0] = c.factor[3] = 1, c.factor[1] = c.factor[2] = 0;
  dsyrk_(&c.uplo, "N", &c.n, &c.n, &one, a, &c.n, &one, c.factor, &c.n);
  dpotrf_(&c.uplo, &c.n, c.factor, &c.n, &c.info);
  return c.info ? 0 : sum_of_solution(&c, x, 3);
}

static void active_factor(void) {
  Cholesky c = {'U', 2, {1.31993, 0, 0.558389, 1.51658}, 0}, dc = {0, 0, {0, 0, 0, 0}, 0};
  double x[4] = {0.0265496, 0.32185, 0.813724, 0.344644}, dx[4] = {0, 0, 0, 0}, tangent[4];
  double du[4] = {-0.619902, 0, -0.262141, -0.102888}, rows[2] = {0.467862, 0.250849};
  expect("value", g(&c, x), 0.56032, 1e-5);
  __enzyme_autodiff((void*)g, &c, &dc, x, dx);
  expect("flags have no shadow", dc.uplo + dc.n + dc.info, 0, 0);
  for (int i = 0; i < 4; ++i) {
    Cholesky seed = {0, 0, {0, 0, 0, 0}, 0};
    expect("dU reverse", dc.factor[i], du[i], 1e-5);
    expect("dX reverse", dx[i], rows[i % 2], 1e-5);
    expect("dX forward", __enzyme_fwddiff((void*)g, &c, &seed, x, unit(tangent, 4, i)), rows[i % 2],
           1e-5);
    seed.factor[i] = 1;
    expect("dU forward", __enzyme_fwddiff((void*)g, &c, &seed, enzyme_const, x), du[i], 1e-5);
  }
}

static void constant_factor(void) {
  Cholesky c = {'U', 2, {1.0538, 0, 0.0961016, 1.05759}, 0};
  double x[4] = {0.474658, 0.949853, 0.631187, 0.203402}, dx[4] = {0, 0, 0, 0}, tangent[4];
  double rows[2] = {0.826401, 0.812523};
  __enzyme_autodiff((void*)g, enzyme_const, &c, x, dx);
  expect("value, and the factor is untouched", g(&c, x), 1.8509, 1e-5);
  for (int i = 0; i < 4; ++i) {
    expect("dX reverse", dx[i], rows[i % 2], 1e-5);
    expect("dX forward", __enzyme_fwddiff((void*)g, enzyme_const, &c, x, unit(tangent, 4, i)),
           rows[i % 2], 1e-5);
  }
}

static void computed_factor(void) {
  double a[4] = {0.6714, 0.115545, 0.765626, 0.08158}, da[4] = {0, 0, 0, 0}, tangent[6];
  double x[6] = {0.841836, 0.0793566, 0.62481, 0.235749, 0.296653, 0.0785191};
  double dx[6] = {0, 0, 0, 0, 0, 0}, rows[2] = {0.427563, 0.921686};
  double wanted[4] = {-0.589891, -0.659031, -0.627713, -0.726582};
  expect("value", g2(a, x), 1.11672, 1e-5);
  __enzyme_autodiff((void*)g2, a, da, x, dx);
  for (int i = 0; i < 4; ++i) {
    expect("dA reverse", da[i], wanted[i], 1e-5);
    expect("dA forward", __enzyme_fwddiff((void*)g2, a, unit(tangent, 4, i), enzyme_const, x),
           wanted[i], 1e-5);
  }
  for (int i = 0; i < 6; ++i) {
    expect("dX reverse", dx[i], rows[i % 2], 1e-5);
    expect("dX forward", __enzyme_fwddiff((void*)g2, enzyme_const, a, x, unit(tangent, 6, i)),
           rows[i % 2], 1e-5);
  }
}

int main(void) {
  active_factor();
  constant_factor();
  computed_factor();
  return finish();
}
