// What stacks.cpp and python.cpp must know of each exported function. python_table.cpp lists them.
#pragma once

#include <stdint.h>

#include "blasprobe_ad.h"

namespace blasprobe::python {

// One C argument: a number, a stride or an address.
using Word = int64_t;

// A rule's value, or its two derivatives, on a C function's arguments. `precision` is a position
// in "sdcz".
using Entry = blasprobe_ad_status(const Word* words, int precision, bool reverse);

// Numbers are of the routine's own type. Reals and complexes are so in any routine.
enum class Kind : char { kFlag, kSize, kOpaque, kIntegers, kNumbers, kReals, kComplexes };

enum class Access : char { kRead, kUseUp, kWrite, kUpdate, kAdd };

struct OperandSpec {
  const char* name;
  Kind kind;
  Access access;
  int rank;
  bool has_stride;  // it is followed by its stride, or its leading dimension
  bool may_repeat;  // that stride may be zero
};

inline bool is_array(const OperandSpec& operand) { return operand.kind >= Kind::kIntegers; }

// A precision's letter, or 'i'.
inline char type_of(const OperandSpec& operand, char precision) {
  const bool is_single = precision == 's' || precision == 'c';
  if (operand.kind == Kind::kReals) return is_single ? 's' : 'd';
  if (operand.kind == Kind::kComplexes) return is_single ? 'c' : 'z';
  return operand.kind == Kind::kIntegers ? 'i' : precision;
}

inline int size_of(char type) { return type == 's' ? 4 : type == 'z' ? 16 : 8; }

struct Function {
  const char* symbol;
  char precision;
  const OperandSpec* operands;
  int count;
  Entry* entry;
  char precision_index;
  bool reverse;
};

constexpr int kMostWords = 48, kMostOperands = 32;

extern const Function kFunctions[];
extern const int kFunctionCount;

}  // namespace blasprobe::python
