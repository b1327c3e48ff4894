/* The ways in which real programs call BLAS and LAPACK. */
#include "check.h"

BEGIN_C
double ddot_(int*, const double*, int*, const double*, int*);
double dnrm2_(int*, const double*, int*);
void daxpy_(int*, const double*, const double*, int*, double*, int*);
void dcopy_(int*, const double*, int*, double*, int*);
void dscal_(int*, const double*, double*, int*);
double _Complex zdotc_(int*, const void*, int*, const void*, int*);
float _Complex cdotu_(int*, const void*, int*, const void*, int*);
void dgemv_(const char*, int*, int*, double*, const double*, int*, const double*, int*, double*,
            double*, int*);
void dgetrf_(int*, int*, double*, int*, int*, int*);
void dgetri_(int*, double*, int*, int*, double*, int*, int*);
void dgesdd_(const char*, int*, int*, double*, int*, double*, double*, int*, double*, int*, double*,
             int*, int*, int*);
/* As f2c declares a subroutine, and as gfortran does, with the lengths of the flags. */
int dgesv_(int*, int*, double*, int*, int*, double*, int*, int*);
void dsyev_(const char*, const char*, int*, double*, int*, double*, double*, int*, int*,
            __SIZE_TYPE__, __SIZE_TYPE__);
void cblas_dgemm(int, int, int, int, int, int, double, const double*, int, const double*, int,
                 double, double*, int);
END_C

static double weighted(const double* x, int count) {
  double sum = 0;
  for (int i = 0; i < count; ++i) sum += (1 + 0.3 * i) * x[i];
  return sum;
}

NOINLINE static void multiply(int n, double alpha, const double* a, double* x) {
  int one = 1;
  double zero = 0, product[3];
  dgemv_("N", &n, &n, &alpha, a, &n, x, &one, &zero, product, &one);
  double scale = 1 / dnrm2_(&n, product, &one);
  dscal_(&n, &scale, product, &one);
  dcopy_(&n, product, &one, x, &one);
}

/* A loop of unknown length around a function that is not inlined; x is overwritten each time. */
NOINLINE static double iterate(double* x, int steps) {
  for (int step = 0; step < steps; ++step) multiply(3, 2, x, x + 9);
  return weighted(x + 9, 3);
}

static double power_iteration(double* x) { return iterate(x, 2) + iterate(x, 3); }

/* Each pass has other sizes, flags and scalars, and its own temporary. */
static double changing_loop(double* x) {
  double sum = 0;
  int one = 1;
  for (int n = 1; n <= 3; ++n) {
    double y[3] = {x[0], x[1], x[2]}, alpha = x[n], beta = n;
    dgemv_(n % 2 ? "t" : "n", &n, &n, &alpha, x, &n, x + n, &one, &beta, y, &one);
    sum += ddot_(&n, y, &one, y, &one);
  }
  return sum;
}

static double overwritten_afterwards(double* x) {
  double c[4];
  cblas_dgemm(101, 111, 112, 2, 2, 2, 1, x, 2, x + 4, 2, 0, c, 2);
  for (int i = 0; i < 8; ++i) x[i] = 7;
  return weighted(c, 4);
}

static double literal_zeros(double* x) {
  int zero = 0, one = 1, three = 3, negative = -2;
  double nothing = 0, y[3];
  dcopy_(&three, x, &zero, y, &one);
  daxpy_(&three, &nothing, x, &one, y, &one);
  daxpy_(&zero, x, 0, &zero, 0, &zero);
  daxpy_(&negative, x, x, &one, y, &one);
  cblas_dgemm(102, 111, 111, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
  cblas_dgemm(102, 111, 111, 1, 1, 0, 0, x, 1, x, 1, 0, y + 2, 1);
  return ddot_(&three, y, &one, x, &one) + ddot_(&zero, x, &zero, x, &zero);
}

static double aliased(double* x) {
  int one = 1, four = 4;
  dcopy_(&four, x + 1, &one, x, &one);
  dcopy_(&four, x, &one, x, &one);
  double alpha = x[5];
  daxpy_(&four, &alpha, x, &one, x, &one);
  return ddot_(&four, x, &one, x, &one);
}

static double workspace_query(double* x) {
  int n = 3, size = -1, info;
  double w[3], best, *a = NEW(double, 9);
  __builtin_memcpy(a, x, 9 * sizeof(double));
  dsyev_("V", "L", &n, a, &n, w, &best, &size, &info, 1, 1);
  size = (int)best;
  double* work = NEW(double, size);
  dsyev_("V", "L", &n, a, &n, w, work, &size, &info, 1, 1);
  double loss = weighted(w, 3) + a[0] * a[1] + a[6] * a[8];
  __builtin_free(work);
  __builtin_free(a);
  return info ? 0 : loss;
}

static double unused_vectors(double* x) {
  int m = 3, n = 2, one = 1, size = 200, iwork[16], info;
  double s[2], work[200];
  dgesdd_("N", &m, &n, x, &m, s, 0, &one, 0, &one, work, &size, iwork, &info);
  return weighted(s, 2);
}

typedef struct {
  int n, pivots[3];
  double lu[9];
  int info;
} Factors;

NOINLINE static void factorize(Factors* f, const double* a) {
  f->n = 3;
  for (int i = 0; i < 9; ++i) f->lu[i] = a[i];
  dgetrf_(&f->n, &f->n, f->lu, &f->n, f->pivots, &f->info);
}

static double pivots_beside_factors(double* x) {
  Factors f;
  int size = 9, one = 1;
  double work[9];
  factorize(&f, x);
  dgetri_(&f.n, f.lu, &f.n, f.pivots, work, &size, &f.info);
  dgesv_(&f.n, &one, x, &f.n, f.pivots, f.lu, &f.n, &f.info);
  return weighted(f.lu, 9);
}

static double complex_results(double* x) {
  int two = 2, one = 1;
  float z[2] = {1, 2};
  double _Complex product = zdotc_(&two, x, &one, x + 4, &one);
  return __real__ product * __imag__ cdotu_(&one, z, &one, z, &one) + __imag__ product;
}

/* As f2c writes it: constants are static variables. */
static int c__1 = 1, c__3 = 3;
static double c_b2 = 2, table[3] = {1, 2, 3};
BLASPROBE_ENZYME_INACTIVE(table);

static double static_constants(double* x) {
  daxpy_(&c__3, &c_b2, table, &c__1, x, &c__1);
  return ddot_(&c__3, x, &c__1, x, &c__1);
}

/* The norm only chooses a branch, and one product is never read. */
static double constant_results(double* x) {
  int n = 3, one = 1;
  ddot_(&n, x, &one, x, &one);
  return dnrm2_(&n, x, &one) > 0.1 ? x[0] * x[1] : x[2];
}

NOINLINE static double chosen(const double* x, const double* fixed, int which) {
  int n = 3, one = 1;
  double y[3] = {x[2], x[1], x[0]};
  const double* operand = which ? x : fixed;
  daxpy_(&n, operand, operand, &one, y, &one);
  return ddot_(&n, operand, &one, y, &one);
}

static void activity_chosen_at_run_time(void) {
  for (int which = 0; which < 2; ++which) {
    double x[3], dx[3], gradient[3] = {0, 0, 0}, fixed[3] = {1, 2, 3};
    __enzyme_autodiff((void*)chosen, enzyme_runtime_activity, sample(x, 3, 0, 0), gradient,
                      enzyme_const, fixed, enzyme_const, which);
    expect("the constant is untouched", weighted(fixed, 3), 1 + 2.6 + 4.8, 1e-15);
    for (int i = 0; i < 3; ++i) {
      double above = chosen(sample(x, 3, i, 1e-6), fixed, which);
      double slope = (above - chosen(sample(x, 3, i, -1e-6), fixed, which)) / 2e-6;
      expect("chosen reverse", gradient[i], slope, 1e-6);
      expect("chosen forward",
             __enzyme_fwddiff((void*)chosen, enzyme_runtime_activity, sample(x, 3, 0, 0),
                              unit(dx, 3, i), enzyme_const, fixed, enzyme_const, which),
             slope, 1e-6);
    }
  }
}

static double logged(double* x, double* log) {
  int n = 2, one = 1;
  dcopy_(&n, x, &one, log, &one);
  return x[0] * x[1];
}

static void constant_output(void) {
  double x[2] = {2, 3}, dx[2] = {0, 0}, log[2];
  __enzyme_autodiff((void*)logged, x, dx, enzyme_const, log);
  expect("gradient", dx[0] + 10 * dx[1], 23, 0);
  expect("the constant output holds values", log[0] + 10 * log[1], 32, 0);
}

static void outside_any_derivative(void) {
  int n = 2, one = 1, pivots[2], info;
  double singular[4] = {1, 2, 2, 4}, b[2] = {1, 1};
  double (*volatile by_address)(int*, const double*, int*, const double*, int*) = ddot_;
  expect("through a pointer", by_address(&n, singular, &one, b, &one), 3, 0);
  dgesv_(&n, &one, singular, &n, pivots, b, &n, &info);
  expect("info, and no report", info, 2, 0);
  expect("pivot", pivots[0], 2, 0);
}

int main(void) {
  CHECK_GRADIENT(power_iteration, 12);
  CHECK_GRADIENT(changing_loop, 9);
  CHECK_GRADIENT(overwritten_afterwards, 8);
  CHECK_GRADIENT(literal_zeros, 3);
  CHECK_GRADIENT(aliased, 6);
  CHECK_GRADIENT(workspace_query, 9);
  CHECK_GRADIENT(unused_vectors, 6);
  CHECK_GRADIENT(pivots_beside_factors, 9);
  CHECK_GRADIENT(complex_results, 8);
#ifdef __OPTIMIZE__ /* else Enzyme tries to give c_b2 a shadow, and crashes */
  CHECK_GRADIENT(static_constants, 3);
#endif
  CHECK_GRADIENT(constant_results, 3);
  activity_chosen_at_run_time();
  constant_output();
  outside_any_derivative();
  return finish();
}
