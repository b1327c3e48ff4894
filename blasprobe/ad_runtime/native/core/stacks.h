/* Any exported rule, over stacks of arrays in any layout. For the Python front ends alone: this is
   no part of the public C interface. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One operand of Rule.operands(mode). No stride follows it, and a vjp has no `shared`.

   An array's last axes are its own: two for a matrix (rows, then columns), one for a vector or
   pivots, none for a scalar or info. The axes before those are its stack, and stacks broadcast as
   NumPy's do. Its own extents must be those that the rule's sizes imply: that is not checked.

   What a rule would only use up is left as it was, and so may be read-only: a `consumed` input and
   its tangent, and the adjoint of an `out` argument. The adjoint of an `in` argument is added to,
   so a broadcast one gets the sum. Whatever else is written needs the whole stack. */
typedef struct blasprobe_ad_operand {
  int64_t value; /* a flag's letter, or a size */
  void* data;    /* null if the operand is missing */
  int64_t rank;
  const int64_t* shape;
  const int64_t* strides; /* in bytes; null for a dense row-major array */
} blasprobe_ad_operand;

enum {
  /* After a numerical failure, go on to the next matrix. */
  BLASPROBE_AD_GO_ON = 1,
  /* A matrix that fails gets NaN in every number that the rule would have written. */
  BLASPROBE_AD_FILL_NAN = 2,
  /* Do not check whether the loss depends on the phase of a complex vector. */
  BLASPROBE_AD_IGNORE_PHASE = 4,
  /* The rule sees the transpose of each matrix, so that a row-major one needs no copy. */
  BLASPROBE_AD_TRANSPOSED = 8,
  /* As BLASPROBE_AD_TIES_INVARIANT, for this call. */
  BLASPROBE_AD_INVARIANT = 16,
  /* The loss does not read the eigenvectors that took the matrix's place. */
  BLASPROBE_AD_VALUES_ONLY = 32,
  /* Let a dependence on a phase pass if it is tiny in absolute terms, as PyTorch does. */
  BLASPROBE_AD_LENIENT_PHASE = 64,
  /* potrs and trtrs take a triangle for a whole matrix with zeros, each with a derivative. */
  BLASPROBE_AD_WHOLE_FACTOR = 128,
  /* Divide a stack among the threads of blasprobe_ad_set_team, and not among the runtime's own. */
  BLASPROBE_AD_HOST_TEAM = 256
};

/* One more option: the most threads that the call may use, the backend's included. With 0, as many
   as the backend is set to use. */
#define BLASPROBE_AD_THREADS(count) ((unsigned)((count) < 0x7FFF ? (count) : 0x7FFF) << 16)

enum { BLASPROBE_AD_READS_VALUE = 1, BLASPROBE_AD_READS_VECTOR = 2 };

/* What the loss may read of each eigenpair or singular triple, for this thread's reverse rules
   until it is set to null again. */
void blasprobe_ad_set_reads(const char* reads);

/* The number of an exported function such as "blasprobe_ad_dgesv_vjp", or -1. */
int blasprobe_ad_find_rule(const char* symbol);

/* Returns the first failure, else TIE if there was one, else OK. `failed`, unless null, gets the
   row-major position of that matrix in the stack, or -1 if there is no stack or all is OK.

   Neither that nor any number depends on how many threads divide the stack. Without GO_ON, what is
   written for the matrices after a failure is undefined. */
int blasprobe_ad_over_stack(int rule, const blasprobe_ad_operand* operands, int count,
                            unsigned options, int64_t* failed);

/* GOMP_parallel, or a function that does as it does. */
typedef void blasprobe_ad_parallel(void (*work)(void*), void* context, unsigned threads,
                                   unsigned flags);

/* Names the host's threads, which spin between its own loops and so would crowd out ours. */
void blasprobe_ad_set_team(blasprobe_ad_parallel* parallel);

/* A = (A + A^H) / 2, for `count` dense matrices of order n. `precision` is a letter of "sdcz". */
void blasprobe_ad_symmetrize(char precision, void* data, int64_t n, int64_t count);

#ifdef __cplusplus
}
#endif
