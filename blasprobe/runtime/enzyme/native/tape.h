// The values that a derivative reads. Only those that its active operands need are copied.
#pragma once

#include "arrays.h"

namespace {

// Forward mode differentiates at once, so it copies only what the routine itself overwrites.
// Reverse mode cannot know what the program overwrites later.
bool is_copied(const Operand& operand, Moment moment, Sweep sweep) {
  if (!operand.needed[moment] || operand.is(Kind::scalar) || !operand.value.data) return false;
  return operand.is(Kind::pivots) || sweep != Sweep::forward ||
         (moment == before && !operand.is_input());
}

size_t tape_size(Frame& f, Sweep sweep) {
  size_t size = 0;
  for (Operand& operand : f) {
    for (int moment = before; moment <= after; ++moment) {
      if (is_copied(operand, Moment(moment), sweep)) size += packed_size(operand);
    }
  }
  return size;
}

// Points each needed value at its place on the tape, or at the operand itself.
void lay_out(Frame& f, void* tape, Sweep sweep) {
  char* next = static_cast<char*>(tape);
  for (Operand& operand : f) {
    for (int moment = before; moment <= after; ++moment) {
      if (is_copied(operand, Moment(moment), sweep)) {
        operand.saved[moment] = packed_view(operand, next);
        next += packed_size(operand);
      } else if (operand.needed[moment]) {
        operand.saved[moment] = operand.value;
      }
    }
  }
}

void save(Frame& f, Moment moment, Sweep sweep) {
  for (Operand& operand : f) {
    if (!is_copied(operand, moment, sweep)) continue;
    if (operand.is(Kind::pivots)) {
      auto from = static_cast<const BackendInt*>(operand.value.data);
      auto to = static_cast<int64_t*>(operand.saved[moment].data);
      for (int64_t i = 0; i < operand.rows; ++i) to[i] = from[i];
    } else {
      copy(operand, operand.value, operand.saved[moment]);
    }
  }
}

}  // namespace
