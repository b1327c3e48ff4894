/* Threads that each differentiate their share of the work, with a barrier inside the function. */
#include "check.h"

BEGIN_C
void dcopy_(const int*, const double*, const int*, double*, const int*);
void daxpy_(const int*, const double*, const double*, const int*, double*, const int*);
void cblas_zgemv(int, int, int, int, const void*, const void*, int, const void*, int, const void*,
                 void*, int);
int pthread_create(unsigned long*, const void*, void* (*)(void*), void*);
int pthread_join(unsigned long, void**);
END_C

enum { THREADS = 2, SLICE = 3, LENGTH = THREADS * SLICE, ROUNDS = 20000 };

static int arrived;
BLASPROBE_ENZYME_INACTIVE(arrived);

/* Lets the threads through when `arrived` reaches its next multiple of THREADS. */
static void barrier(void) {
  int goal = (__atomic_fetch_add(&arrived, 1, __ATOMIC_ACQ_REL) / THREADS + 1) * THREADS;
  while (__atomic_load_n(&arrived, __ATOMIC_ACQUIRE) < goal) {
  }
}

static void spread(int thread, int wait, const double* data, double* arr) {
  int n = SLICE, zero = 0, one = 1;
  dcopy_(&n, data, &zero, arr + thread * SLICE, &one);
  if (wait) barrier();
  if (thread == 0) arr[0] += data[1];
}

/* data[0] is alpha, and then data[2..3] is the vector of a conjugated row-major product. */
static void scale(const double* data, double* y) {
  static const double ones[2] = {1, 0}, nothing[2] = {0, 0};
  int one = 1;
  cblas_zgemv(101, 113, 1, 1, ones, ones, 1, data + 2, 1, nothing, y, 1);
  daxpy_(&one, data, ones, &one, y, &one);
}

static double data[4] = {2, 5, 1, 1}, ddata[4], arr[LENGTH], darr[LENGTH];

static void* forward(void* thread) {
  __enzyme_fwddiff((void*)spread, enzyme_const, (int)(long)thread, enzyme_const, 1, enzyme_dup,
                   data, ddata, enzyme_dup, arr, darr);
  return 0;
}

static void* reverse(void* thread) {
  for (int round = 0; round < ROUNDS; ++round) {
    for (int i = 0; i < SLICE; ++i) darr[(long)thread * SLICE + i] = 1;
    __enzyme_autodiff((void*)spread, enzyme_const, (int)(long)thread, enzyme_const, round == 0,
                      enzyme_dup, data, ddata, enzyme_dup, arr, darr);
  }
  return 0;
}

static void* reverse_of_scale(void* thread) {
  for (int round = 0; round < ROUNDS; ++round) {
    double y[2], dy[2] = {1, 2};
    __enzyme_autodiff((void*)scale, enzyme_dup, data, ddata, enzyme_dup, y, dy);
  }
  return 0;
}

static void in_threads(void* (*work)(void*)) {
  unsigned long threads[THREADS];
  for (long i = 0; i < THREADS; ++i) pthread_create(&threads[i], 0, work, (void*)i);
  for (int i = 0; i < THREADS; ++i) pthread_join(threads[i], 0);
}

int main(void) {
  ddata[0] = 1, ddata[1] = 10;
  in_threads(forward);
  for (int i = 0; i < LENGTH; ++i) {
    expect("value", arr[i], i ? 2 : 7, 0);
    expect("tangent", darr[i], i ? 1 : 11, 0);
  }

  blasprobe_enzyme_share(unit(ddata, 4, -1), sizeof(double));
  in_threads(reverse);
  expect("the shared adjoint", ddata[0], LENGTH * ROUNDS, 0);
  expect("the adjoint of one thread", ddata[1], ROUNDS, 0);
  expect("each barrier ran once", arrived, 2 * THREADS, 0);
  blasprobe_enzyme_unshare(ddata);

  blasprobe_enzyme_share(unit(ddata, 4, -1), sizeof ddata);
  in_threads(reverse_of_scale);
  expect("a shared alpha", ddata[0], THREADS * ROUNDS, 0);
  expect("a shared conjugate", ddata[2] + 10 * ddata[3], 21 * THREADS * ROUNDS, 0);
  blasprobe_enzyme_unshare(ddata);
  return finish();
}
