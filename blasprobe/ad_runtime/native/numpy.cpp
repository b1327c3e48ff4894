// Calls a rule on NumPy arrays, for blasprobe.ad alone. Finding each array's address and stride in
// Python, and passing twenty values through ctypes, would be most of the cost of a small call.
#include <string.h>

#include "views.h"

namespace {

using Word = intptr_t;
constexpr int kMostArguments = 24;

// What follows an array's object header. NumPy's C ABI fixes it.
struct ArrayFields {
  Word data;
  int dimensions;
  const Word *shape, *strides;
};

struct Plan {
  int (*function)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word,
                  Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);
  Word none, header_size;  // the address of None, and the size of an object's header
  struct {
    char kind;  // 'n': a number; of an array, 'p': its address, 'v': and its stride, 'm': and ld
    char element_size;
  } operands[kMostArguments];
};

}  // namespace

// `packed` holds the address of a plan, then each operand: a number, or the address of an object.
extern "C" __attribute__((visibility("default"))) int blasprobe_ad_call_numpy(const char* packed) {
  const Plan* plan;
  memcpy(&plan, packed, sizeof plan);
  Word w[kMostArguments] = {}, *next = w;
  for (const auto* operand = plan->operands; operand->kind; ++operand) {
    Word given;
    memcpy(&given, packed += sizeof given, sizeof given);
    const bool has_stride = operand->kind == 'v' || operand->kind == 'm';
    if (operand->kind == 'n') {
      next[0] = given;
    } else if (given != plan->none) {
      const auto& array = *reinterpret_cast<const ArrayFields*>(given + plan->header_size);
      next[0] = array.data;
      if (has_stride) next[1] = array.strides[array.dimensions - 1] / operand->element_size;
      if (operand->kind == 'm' && (array.shape[0] == 0 || array.shape[1] <= 1)) {
        next[1] = blasprobe::larger<Word>(array.shape[0], 1);  // NumPy's is then arbitrary
      }
    }
    next += 1 + has_stride;
  }
  return plan->function(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11],
                        w[12], w[13], w[14], w[15], w[16], w[17], w[18], w[19], w[20], w[21], w[22],
                        w[23]);
}
