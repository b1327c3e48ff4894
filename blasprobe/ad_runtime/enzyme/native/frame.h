// One call as the rules see it: each argument with its extent, its shadow and its saved values.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <initializer_list>

#include "backend_abi.h"
#include "binding.h"
#include "blasprobe_ad.h"
#include "entry.h"

extern "C" {
#include "interface.h"
}

namespace {

using blasprobe::FortranInt;
using Call = blasprobe_enzyme_call;
using Status = blasprobe_ad_status;
using Function = void (*)();

// These three mirror ad_runtime/table/signature.py.
enum class Kind {
  flag,
  size,
  integer,
  count,
  scalar,
  vector,
  matrix,
  pivots,
  info,
  workspace,
  sized_workspace,
  superb
};
enum class Intent { in, inout, out, consumed, opaque, kept, setting };
enum class Strides { unit, nonzero, any, positive };

// wide: double in any precision. own: that of the routine.
enum class Element { real, complex, wide, own, integer };

enum Moment { before, after };

// augment is the forward sweep of reverse mode.
enum class Sweep { primal, forward, augment, reverse };

bool touches_shadows(Sweep sweep) { return sweep == Sweep::forward || sweep == Sweep::reverse; }

bool same(const char* one, const char* other) { return *one == *other && !strcmp(one, other); }

constexpr int kMostSlots = sizeof(Call::slots) / sizeof(Call::slots[0]);

struct Argument {
  const char* name;
  Kind kind;
  Intent intent = Intent::kept;
  Strides strides = Strides::unit;
  Element element = Element::real;
  const char* letters = "";
  char other_letter = 0;
  const char* stride_name = "";
  uint32_t shared_bit = 0;
};

struct Frame;

struct Rule {
  const char* family;
  const Argument* arguments;
  int count;
  void (*measure)(Frame&);
  Status (*primal)(Frame&);  // null for LAPACK, which is called itself
  Status (*jvp)(Frame&);
  Status (*vjp)(Frame&);
};

struct Routine {
  const char* name;
  const Rule* rule;
  blasprobe::Kernel kernel;
  int precision;  // 0 to 3, for s, d, c and z
  Function primal, jvp, vjp;

  bool is_lapack() const { return !rule->primal; }
};

struct View {
  void* data;
  int64_t stride;  // of a matrix: its leading dimension
};

struct Operand {
  const Argument* argument;
  int64_t number;  // a flag's capital letter, or a size
  View value, shadow;
  View saved[2];  // by Moment
  int64_t rows, columns;
  bool needed[2];
  bool single;
  bool conjugate;  // the rule works on its conjugate
  bool staged;     // the rule works on a private copy
  char triangle;   // 'U' or 'L' if only that part counts

  // Room for a scalar and its shadow in the routine's own precision.
  union {
    float floats[2];
    double doubles[2];
  } scalar, dscalar;

  bool is(Kind kind) const { return argument->kind == kind; }
  bool is_array() const { return is(Kind::vector) || is(Kind::matrix); }
  bool is_input() const {
    return argument->intent == Intent::in || argument->intent == Intent::setting;
  }
  bool is_complex() const { return argument->element == Element::complex; }
  bool active() const { return shadow.data != nullptr; }
  int parts() const { return is_complex() ? 2 : 1; }
  int64_t element_size() const { return is(Kind::pivots) ? 8 : parts() * (single ? 4 : 8); }
};

struct Frame {
  const Routine* routine;
  uint32_t shared;
  bool may_stage;
  bool has_run;  // until then, a count stands for the most that it can be
  Operand operands[kMostSlots];

  Operand& operator[](int slot) { return operands[slot]; }
  Operand* begin() { return operands; }
  Operand* end() { return operands + routine->rule->count; }

  bool is(const char* family) const { return same(routine->rule->family, family); }

  bool is_any(std::initializer_list<const char*> families) const {
    for (const char* family : families) {
      if (is(family)) return true;
    }
    return false;
  }

  Operand* find(const char* name) {
    for (Operand& operand : *this) {
      if (same(operand.argument->name, name)) return &operand;
    }
    return nullptr;
  }
};

// What went wrong, and with which argument if that is known.
struct Outcome {
  Status status = BLASPROBE_AD_OK;
  const char* culprit = nullptr;

  // After a tie the rule has written its own NaNs, and the rest is valid.
  bool failed() const { return status != BLASPROBE_AD_OK && status != BLASPROBE_AD_TIE; }
};

}  // namespace
