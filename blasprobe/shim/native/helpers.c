/* The helpers that callers expect beside BLAS. helpers.c.j2 names those that a backend lacks. */
#include <stdint.h>
#include <stdio.h>

#ifdef WANTS_xerbla_
OFFERED void xerbla_(const char *routine, const INTEGER *position, size_t length) {
  /* C callers often leave the length out. */
  int shown = 0;
  while (shown < 32 && (size_t)shown < length && routine[shown] > ' ') shown++;
  fprintf(stderr, " ** On entry to %.*s parameter number %d had an illegal value\n", shown, routine,
          (int)*position);
}
#endif

#ifdef WANTS_lsame_
static int upper(char letter) { return letter >= 'a' && letter <= 'z' ? letter - 32 : letter; }

OFFERED long long lsame_(const char *one, const char *other) {
  return upper(*one) == upper(*other);
}
#endif

#ifdef WANTS_lapack_make_complex_float
OFFERED float _Complex lapack_make_complex_float(float re, float im) {
  return __builtin_complex(re, im);
}
#endif

#ifdef WANTS_lapack_make_complex_double
OFFERED double _Complex lapack_make_complex_double(double re, double im) {
  return __builtin_complex(re, im);
}
#endif
