/* A program's own rules beside ours, each written once, for an active result. They claim ten times
 * the true slope, which shows that Enzyme uses them. */
#include "check.h"

BEGIN_C
double ddot_(const int*, const double*, const int*, const double*, const int*);
END_C

typedef struct {
  double value, tangent;
} Dual;

NOINLINE double root(double x) { return __builtin_sqrt(x); }
double root_augment(double x) { return __builtin_sqrt(x); }
double root_reverse(double x, double adjoint) { return 5 * adjoint / __builtin_sqrt(x); }
Dual root_forward(double x, double dx) {
  Dual y = {__builtin_sqrt(x), 5 * dx / __builtin_sqrt(x)};
  return y;
}

NOINLINE double root_in_place(double* x) { return *x = __builtin_sqrt(*x); }
double root_in_place_augment(double* x, double* dx) { return *x = __builtin_sqrt(*x); }
void root_in_place_reverse(double* x, double* dx, double adjoint) {
  *dx = 5 * (*dx + adjoint) / *x;
}
__attribute__((used)) void* __enzyme_register_gradient_root_in_place[] = {
    (void*)root_in_place, (void*)root_in_place_augment, (void*)root_in_place_reverse};

/* Enzyme cannot ignore the result of a forward rule, so for both modes it must return nothing. */
NOINLINE void take_root(double* x) { *x = __builtin_sqrt(*x); }
void take_root_augment(double* x, double* dx) { *x = __builtin_sqrt(*x); }
void take_root_reverse(double* x, double* dx) { *dx *= 5 / *x; }
void take_root_forward(double* x, double* dx) { *dx *= 5 / (*x = __builtin_sqrt(*x)); }

#define REGISTER(f)                                                                             \
  __attribute__((used)) void* __enzyme_register_gradient_##f[] = {(void*)f, (void*)f##_augment, \
                                                                  (void*)f##_reverse};          \
  __attribute__((used)) void* __enzyme_register_derivative_##f[] = {(void*)f, (void*)f##_forward}
REGISTER(root);
REGISTER(take_root);

static double square(const double* x) {
  int n = 2, one = 1;
  return ddot_(&n, x, &one, x, &one);
}

static double active_result(double* x) { return root(square(x)); }
static double constant_result(double* x) { return root(square(x)) > 1 ? square(x) : 0; }

static double ignored_result(double* x) {
  x[0] = square(x);
  root_in_place(x);
  return x[0];
}

static double no_result(double* x) {
  x[0] = square(x);
  take_root(x);
  return x[0];
}

#define CHECK(f, slope)                                                           \
  do {                                                                            \
    double x[2] = {3, 4}, again[2] = {3, 4}, dx[2] = {0, 0}, seed[2] = {0, 1};    \
    __enzyme_autodiff((void*)f, x, dx);                                           \
    expect(#f " reverse", dx[1], slope, 1e-14);                                   \
    expect(#f " forward", __enzyme_fwddiff((void*)f, again, seed), slope, 1e-14); \
  } while (0)

int main(void) {
  CHECK(active_result, 8);
  CHECK(constant_result, 8);
  CHECK(no_result, 8);
  double x[2] = {3, 4}, dx[2] = {0, 0};
  __enzyme_autodiff((void*)ignored_result, x, dx);
  expect("ignored_result reverse", dx[1], 8, 1e-14);
  return finish();
}
