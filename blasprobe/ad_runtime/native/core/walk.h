// One thread's way through a stack. What BLAS cannot walk is staged through a column-major
// workspace.
#pragma once

#include "python.h"
#include "stacks.h"
#include "views.h"

namespace blasprobe::python {

constexpr int kMostAxes = 32;

struct Strided {
  char* data;
  Int down, across;  // in bytes
};

// One array operand.
struct Cursor {
  void load();
  void store() const;
  void fill_with_nan() const;
  void copy(const Strided& from, const Strided& to) const;
  bool is_written() const { return access != Access::kRead && access != Access::kUseUp; }

  Strided given, staged;  // staged.data is null if the rule takes the given memory
  char* first;            // given.data at the start of the stack
  const char* loaded;     // what the workspace holds; null while that is zeros
  Int rows, cols, size;
  Access access;
  char type;
  Word* word;
  Int steps[kMostAxes];
};

class Walk {
 public:
  Walk() {}
  Walk(const Walk&) = delete;
  ~Walk() { free(allocated_); }

  Status prepare(const Function& function, const blasprobe_ad_operand* operands, unsigned options);

  Int length() const;            // of the whole stack
  Int most_entries() const;      // of any operand's matrices
  bool sums_over_stack() const;  // so that several matrices write to one place

  bool has_axes() const { return depth_; }

  void seek(Int position);

  // Calls the rule on the matrix at hand, and moves to the next.
  Status step();

 private:
  bool broadcast(const OperandSpec& operand, const blasprobe_ad_operand& given);
  bool start(Cursor& cursor, const OperandSpec& operand, const blasprobe_ad_operand& given) const;
  Int place(Cursor& cursor, const OperandSpec& operand, Int& bytes) const;

  const Function* function_;
  unsigned options_;
  Word words_[kMostWords + 2];
  Cursor cursors_[kMostOperands];
  Int lengths_[kMostAxes], index_[kMostAxes];  // the stack's axes are counted from its last
  int count_ = 0, depth_ = 0;
  alignas(kAlignment) char small_[4096];
  void* allocated_ = nullptr;
};

}  // namespace blasprobe::python
