/* Rules that cannot go on. With an argument, the default handler meets the first of them. */
#include <blasprobe_ad.h>
#include <math.h>
#include <string.h>

#include "check.h"

void dpotrf_(char*, int*, double*, int*, int*);
void dgesv_(int*, int*, double*, int*, int*, double*, int*, int*);
void dsyev_(char*, char*, int*, double*, int*, double*, double*, int*, int*);
void zheev_(char*, char*, int*, double*, int*, double*, double*, int*, double*, int*);
void dgesdd_(char*, int*, int*, double*, int*, double*, double*, int*, double*, int*, double*, int*,
             int*, int*);
void cblas_dtrsv(int, int, int, int, int, const double*, int, double*, int);

void cblas_dscal(int, double, double*, int);
void* __enzyme_augmentfwd(void*, ...);
void __enzyme_reverse(void*, ...);
extern int enzyme_nofree;

static int status;
static char routine[16], message[256];

static void remember(const blasprobe_enzyme_failure* failure) {
  status = failure->status;
  strcpy(routine, failure->routine);
  strcpy(message, failure->message);
}

static void expect_report(const char* name, int wanted) {
  expect(name, status, wanted, 0);
  expect("the routine's name", wanted && strcmp(routine, name), 0, 0);
  status = 0;
}

static double factor(double* a) {
  int n = 2, info;
  dpotrf_("L", &n, a, &n, &info);
  return a[3];
}

/* The usual way to go on after a failure: add to the diagonal and try again. */
static double factor_with_retry(double* a) {
  int n = 2, info = 1;
  double l[4];
  for (double shift = 0; info; shift += 4) {
    for (int i = 0; i < 4; ++i) l[i] = a[i] + (i % 3 ? 0 : shift);
    dpotrf_("L", &n, l, &n, &info);
  }
  return l[3];
}

static double solve(double* a) {
  int n = 2, one = 1, pivots[2], info;
  double b[2] = {1, 1};
  dgesv_(&n, &one, a, &n, pivots, b, &n, &info);
  return b[0];
}

static double triangular(double* a, int lda) {
  double x[2] = {1, 1};
  cblas_dtrsv(101, 121, 111, 131, 2, a, lda, x, 1);
  return x[0];
}

/* Entry (0, 2) of the projector on the first two eigenvectors, of a symmetrised matrix. */
static double projector(double* x) {
  int n = 3, size = 99, info;
  double a[9], w[3], work[99];
  for (int i = 0; i < 9; ++i) a[i] = (x[i] + x[i / 3 + i % 3 * 3]) / 2;
  dsyev_("V", "U", &n, a, &n, w, work, &size, &info);
  return a[0] * a[2] + a[3] * a[5];
}

static double trace(double* a) {
  int n = 2, size = 99, info;
  double w[2], work[99];
  dsyev_("V", "U", &n, a, &n, w, work, &size, &info);
  return w[0] + w[1];
}

static double phase(double* a) {
  int n = 2, size = 49, info;
  double w[2], work[98], rwork[9];
  zheev_("V", "U", &n, a, &n, w, work, &size, rwork, &info);
  return a[0] + 2 * a[1] + a[2];
}

static double full_svd(double* a, int column) {
  int m = 2, n = 1, size = 99, iwork[8], info;
  double s, u[4], vt, work[99];
  dgesdd_("A", &m, &n, a, &m, &s, u, &m, &vt, &n, work, &size, iwork, &info);
  return u[2 * column] * u[2 * column];
}

static void square(double* x) {
  double y = x[0];
  cblas_dscal(1, y, x, 1);
}

/* The sweeps of reverse mode, called apart. Its tape serves one reverse sweep. */
static void split_sweeps(void) {
  double x = 3, dx = 1;
  void* tape = __enzyme_augmentfwd(square, &x, &dx);
  x = 7;
  __enzyme_reverse(square, enzyme_nofree, &x, &dx, tape);
  expect("split sweeps", dx, 6, 0);
  __enzyme_reverse(square, &x, &dx, tape);
  expect_report("dscal", BLASPROBE_AD_UNSUPPORTED);
}

#define AT(...) memcpy(x, (double[9]){__VA_ARGS__}, sizeof x), unit(dx, 9, seeded)

int main(int argc, char** argv) {
  double x[9], dx[9];
  int seeded = -1;
  if (argc == 1) expect("no handler at first", !blasprobe_enzyme_set_handler(remember), 1, 0);

  __enzyme_autodiff(projector, (AT(1, 0, 0, 0, 1, 0, 0, 0, 2), x), dx);
  if (argc == 1) expect_report("dsyev", BLASPROBE_AD_TIE);
  expect("the invariant gradient", dx[2] + 10 * dx[6], -5.5, 1e-12);

  __enzyme_autodiff(factor, (AT(1, 2, 2, 1), x), dx);
  expect_report("dpotrf", BLASPROBE_AD_NOT_POSITIVE_DEFINITE);
  expect("no gradient from a failed factor", isnan(dx[0]) && isnan(dx[3]), 1, 0);

  __enzyme_autodiff(factor_with_retry, (AT(1, 2, 2, 1), x), dx);
  expect_report("dpotrf", BLASPROBE_AD_NOT_POSITIVE_DEFINITE);
  expect("an unused failure spoils nothing", dx[3], 0.5 / sqrt(4.2), 1e-12);

  __enzyme_autodiff(trace, (AT(1, 0, 0, 1), x), dx);
  expect_report("a tie that does not matter", BLASPROBE_AD_OK);
  expect("the gradient of a trace", dx[0] + dx[3], 2, 1e-12);

  __enzyme_autodiff(solve, (AT(1, 2, 2, 4), x), dx);
  expect_report("dgesv", BLASPROBE_AD_SINGULAR);
  expect("no gradient from a singular matrix", !!isnan(dx[0]), 1, 0);

  __enzyme_autodiff(triangular, (AT(0, 1, 0, 1), x), dx, enzyme_const, 2);
  expect_report("dtrsv", BLASPROBE_AD_SINGULAR);
  triangular(x, 2);
  expect_report("outside a derivative, BLAS divides by zero", BLASPROBE_AD_OK);

  __enzyme_autodiff(triangular, (AT(1, 1, 0, 1), x), dx, enzyme_const, 1);
  expect_report("dtrsv", BLASPROBE_AD_BAD_ARGUMENT);
  expect("the culprit", !!strstr(message, "(lda)"), 1, 0);
  expect("an invalid call does nothing", dx[0], 0, 0);

  __enzyme_autodiff(phase, (AT(1, 0, 0, 0, 1, 1, 3, 0), x), dx);
  expect_report("zheev", BLASPROBE_AD_PHASE_DEPENDENT);
  expect("no gradient of a phase", !!isnan(dx[0]), 1, 0);

  __enzyme_autodiff(full_svd, (AT(3, 4), x), dx, enzyme_const, 1);
  expect_report("dgesdd", BLASPROBE_AD_UNSUPPORTED);
  expect("no gradient of the completing basis", !!isnan(dx[0]), 1, 0);

  seeded = 0;
  /* Volatile, because Enzyme marks its own arithmetic as free of NaN. */
  volatile double tangent = __enzyme_fwddiff(factor, (AT(1, 2, 2, 1), x), dx);
  expect_report("dpotrf", BLASPROBE_AD_NOT_POSITIVE_DEFINITE);
  expect("no tangent of a failed factor", !!isnan(tangent), 1, 0);

  tangent = __enzyme_fwddiff(triangular, (AT(1, 1, 0, 1), x), dx, enzyme_const, 1);
  expect_report("dtrsv", BLASPROBE_AD_BAD_ARGUMENT);
  expect("an invalid call does nothing", tangent, 0, 0);

  tangent = __enzyme_fwddiff(full_svd, (AT(3, 4), x), dx, enzyme_const, 1);
  expect("no tangent of the completing basis", !!isnan(tangent), 1, 0);

  split_sweeps();
  expect("the previous handler", blasprobe_enzyme_set_handler(0) == remember, 1, 0);
  return finish();
}
