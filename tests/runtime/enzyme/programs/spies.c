/* Stand between Enzyme's side of the library and three rules, and print what each is asked for. */
#define _GNU_SOURCE
#include <blasprobe_ad.h>
#include <dlfcn.h>
#include <stdio.h>

#define REAL(name) ((__typeof__(name)*)dlsym(RTLD_NEXT, #name))
#define SHOW(pointer) printf("%s", pointer ? " " #pointer : "")

blasprobe_ad_status blasprobe_ad_dgemm_vjp(char ta, char tb, int64_t m, int64_t n, int64_t k,
                                           const double* alpha, double* dalpha, const double* a,
                                           int64_t lda, double* da, int64_t ldda, const double* b,
                                           int64_t ldb, double* db, int64_t lddb,
                                           const double* beta, double* dbeta, const double* c,
                                           int64_t ldc, double* dc, int64_t lddc, uint32_t shared) {
  SHOW(dalpha), SHOW(da), SHOW(db), SHOW(dbeta);
  printf("%s%s", shared & BLASPROBE_AD_SHARED_A ? " shared-a" : "",
         shared & BLASPROBE_AD_SHARED_B ? " shared-b" : "");
  return REAL(blasprobe_ad_dgemm_vjp)(ta, tb, m, n, k, alpha, dalpha, a, lda, da, ldda, b, ldb, db,
                                      lddb, beta, dbeta, c, ldc, dc, lddc, shared);
}

blasprobe_ad_status blasprobe_ad_dpotrs_vjp(char uplo, int64_t n, int64_t nrhs, const double* u,
                                            int64_t ldu, double* du, int64_t lddu, const double* x,
                                            int64_t ldx, double* dx, int64_t lddx,
                                            uint32_t shared) {
  SHOW(du), SHOW(dx);
  return REAL(blasprobe_ad_dpotrs_vjp)(uplo, n, nrhs, u, ldu, du, lddu, x, ldx, dx, lddx, shared);
}

blasprobe_ad_status blasprobe_ad_dcopy_vjp(int64_t n, double* dx, int64_t incdx, double* dy,
                                           int64_t incdy, uint32_t shared) {
  printf(shared ? " atomic" : " plain");
  return REAL(blasprobe_ad_dcopy_vjp)(n, dx, incdx, dy, incdy, shared);
}
