// What python.cpp must know of each exported function. python_table.cpp lists them.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <type_traits>
#include <utility>

namespace blasprobe::python {

// One C argument: a number, a stride or an address.
using Word = intptr_t;

enum class Kind : char { kFlag, kSize, kOpaque, kIntegers, kNumbers, kVector, kMatrix };

struct Operand {
  const char* name;
  Kind kind;  // a vector is followed by its stride, and a matrix by its leading dimension
  bool real;  // even in a complex routine
};

struct Function {
  const char* symbol;
  char precision;
  const Operand* operands;
  int count;
  int (*call)(const Word* words);
};

constexpr int kMostWords = 48;

extern const Function kFunctions[];
extern const int kFunctionCount;

template <class T>
T from_word(Word word) {
  if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<T>(word);
  } else {
    return static_cast<T>(word);
  }
}

template <class Result, class... Parameters, size_t... i>
int call_with(Result (*function)(Parameters...), const Word* words, std::index_sequence<i...>) {
  return function(from_word<Parameters>(words[i])...);
}

// Does not compile unless the function takes exactly `count` arguments.
template <auto function, int count>
int call(const Word* words) {
  static_assert(count <= kMostWords);
  return call_with(function, words, std::make_index_sequence<count>());
}

}  // namespace blasprobe::python
