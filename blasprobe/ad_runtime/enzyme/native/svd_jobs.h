// gesdd's jobs A and O, told as the thin decomposition that has a rule.
#pragma once

#include "frame.h"

namespace {

void as_thin_svd(Frame &f) {
  if (!f.routine->is_lapack() || !f.is("gesdd")) return;
  int64_t &job = f.find("jobz")->number, m = f.find("m")->number, n = f.find("n")->number;
  Operand &a = *f.find("a"), &longer = *f.find(m >= n ? "u" : "vt");
  if (job == 'O') {  // the longer factor overwrites A
    longer.value = a.value;
    longer.shadow = a.shadow;
    a.staged = true;
    job = 'S';
  } else if (job == 'A') {  // the longer factor is completed by an arbitrary basis
    if (m != n && longer.active()) {
      f.surplus = longer;
      f.surplus.rows = m > n ? m : n - m;
      f.surplus.columns = m > n ? m - n : n;
      int64_t first = m > n ? n * longer.shadow.stride : m;
      f.surplus.shadow.data = static_cast<char *>(longer.shadow.data) + first * a.element_size();
    }
    job = 'S';
  }
}

}  // namespace
