/* What the test programs share. They are valid C and C++ and include no system header, because
 * enzyme-ad compiles them as C++ and has none. */
#ifdef __cplusplus
#define BEGIN_C extern "C" {
#define END_C }
#else
#define BEGIN_C
#define END_C
#endif

#ifndef NOINLINE
#define NOINLINE __attribute__((noinline))
#endif
#define NEW(type, count) ((type*)__builtin_malloc(sizeof(type) * (count)))

BEGIN_C
int printf(const char*, ...);
void __enzyme_autodiff(void*, ...);
double __enzyme_fwddiff(void*, ...);
extern int enzyme_const, enzyme_dup, enzyme_runtime_activity, enzyme_width;
END_C

static int failures;

static void expect(const char* name, double got, double wanted, double tolerance) {
  int ok = __builtin_fabs(got - wanted) <= tolerance * (1 + __builtin_fabs(wanted));
  if (!ok) printf("FAILED %s: %.9g, expected %.9g\n", name, got, wanted);
  failures += !ok;
}

static int finish(void) {
  printf(failures ? "some failed\n" : "all passed\n");
  return failures != 0;
}

enum { MOST_INPUTS = 32 };

/* A function may overwrite its input, so each call gets a fresh one. */
static double* sample(double* x, int count, int moved, double step) {
  for (int i = 0; i < count; ++i) x[i] = __builtin_sin(1.7 * i * i + 0.4) + (i == moved) * step;
  return x;
}

static double* unit(double* x, int count, int one) {
  for (int i = 0; i < count; ++i) x[i] = i == one;
  return x;
}

/* Compares both modes with central differences, for `double f(double* x)`. */
#define CHECK_GRADIENT(f, count)                                                                \
  do {                                                                                          \
    double x[MOST_INPUTS], dx[MOST_INPUTS], gradient[MOST_INPUTS], size = 0;                    \
    __enzyme_autodiff((void*)f, enzyme_dup, sample(x, count, 0, 0), unit(gradient, count, -1)); \
    for (int i = 0; i < count; ++i) {                                                           \
      double above = f(sample(x, count, i, 1e-6)), below = f(sample(x, count, i, -1e-6));       \
      double tangent =                                                                          \
          __enzyme_fwddiff((void*)f, enzyme_dup, sample(x, count, 0, 0), unit(dx, count, i));   \
      expect(#f " forward", tangent, (above - below) / 2e-6, 1e-6);                             \
      expect(#f " reverse", gradient[i], (above - below) / 2e-6, 1e-6);                         \
      size += __builtin_fabs(gradient[i]);                                                      \
    }                                                                                           \
    expect(#f " has a gradient", size > 1e-3, 1, 0);                                            \
  } while (0)
