/* XLA's way into the runtime: one handler for every rule. ffi.py writes its plan. */
#include <stddef.h>
#include <stdio.h>

#include "stacks.h"
#include "xla/ffi/api/c_api.h"

enum { kMostOperands = 32, kFirstNumericalFailure = 6 };

/* A plan is the rule's number and options, then for each operand: its place, a number, a rank, and
   as many lengths and strides. The number is the operand itself, or the position of its buffer. */
enum Place { kValue, kArgument, kResult, kInPlan };

/* Set by handler.py, before it registers the handler. */
__typeof__(blasprobe_ad_over_stack)* over_stack;
const char* (*message)(int status);
const char* (*culprit)(void);

static void describe(XLA_FFI_Metadata* metadata) {
  metadata->api_version = (XLA_FFI_Api_Version){.struct_size = XLA_FFI_Api_Version_STRUCT_SIZE,
                                                .major_version = XLA_FFI_API_MAJOR,
                                                .minor_version = XLA_FFI_API_MINOR};
  metadata->traits = 0;
}

/* As many threads as XLA has for its own calls. Without a pool, it has the caller's alone. */
static int64_t threads(const XLA_FFI_CallFrame* frame) {
  int64_t count = 1;
  XLA_FFI_ThreadPool_NumThreads_Args question = {
      .struct_size = XLA_FFI_ThreadPool_NumThreads_Args_STRUCT_SIZE,
      .ctx = frame->ctx,
      .num_threads = &count};
  XLA_FFI_Error_Destroy_Args failure = {
      .struct_size = XLA_FFI_Error_Destroy_Args_STRUCT_SIZE,
      .error = frame->api->XLA_FFI_ThreadPool_NumThreads(&question)};
  if (failure.error) frame->api->XLA_FFI_Error_Destroy(&failure);
  return count;
}

XLA_FFI_Error* handler(XLA_FFI_CallFrame* frame) {
  if (frame->extension_start && frame->extension_start->type == XLA_FFI_Extension_Metadata) {
    describe(((XLA_FFI_Metadata_Extension*)frame->extension_start)->metadata);
    return NULL;
  }
  const XLA_FFI_Array* plan = frame->attrs.attrs[0];
  const int64_t *words = plan->data, *end = words + plan->size;
  const int rule = *words++;
  unsigned options = *words++;
  if (options < BLASPROBE_AD_THREADS(1)) options |= BLASPROBE_AD_THREADS(threads(frame));
  blasprobe_ad_operand operands[kMostOperands];
  int count = 0;
  for (; words < end; words += 3 + 2 * words[2]) {
    const int64_t place = words[0], number = words[1], rank = words[2];
    void* data = place == kArgument ? ((XLA_FFI_Buffer*)frame->args.args[number])->data
                 : place == kResult ? ((XLA_FFI_Buffer*)frame->rets.rets[number])->data
                 : place == kInPlan ? (void*)(words + 3)
                                    : NULL;
    operands[count++] = (blasprobe_ad_operand){number, data, rank, words + 3, words + 3 + rank};
  }

  /* As in JAX's own functions, a matrix that fails gives NaN. */
  const int status = over_stack(rule, operands, count, options, NULL);
  if (status <= 1 || status >= kFirstNumericalFailure) return NULL;
  char text[400];
  snprintf(text, sizeof text, "blasprobe.ad: %s (%s)", message(status), culprit());
  XLA_FFI_Error_Create_Args error = {.struct_size = XLA_FFI_Error_Create_Args_STRUCT_SIZE,
                                     .message = text,
                                     .errc = XLA_FFI_Error_Code_FAILED_PRECONDITION};
  return frame->api->XLA_FFI_Error_Create(&error);
}
