// gesdd's job O, told as the job S that has a rule.
#pragma once

#include "frame.h"

namespace {

bool overwrites_matrix(Frame& f) {
  return f.routine->kernel == blasprobe::kGesdd && f[0].number == 'O';
}

// That which takes the place of A.
Operand& longer_factor(Frame& f) {
  return *f.find(f.find("m")->number >= f.find("n")->number ? "u" : "vt");
}

void as_thin_svd(Frame& f) {
  Operand &a = *f.find("a"), &longer = longer_factor(f);
  longer.value = a.value;
  longer.shadow = a.shadow;
  a.staged = true;
  f[0].number = 'S';
}

}  // namespace
