#include "walk.h"

#include <string.h>

#include "entry.h"

namespace blasprobe::python {
namespace {

constexpr Int kTile = 32;

// In tiles, so that a transposition stays in the cache.
template <class Action>
void in_tiles(Strided from, Strided to, Int rows, Int cols, Action action) {
  const bool along_rows = to.down > to.across;
  if (along_rows) {
    exchange(rows, cols), exchange(from.down, from.across), exchange(to.down, to.across);
  }
  const Int tile = from.down <= from.across ? rows : kTile;
  for (Int top = 0; top < rows; top += tile) {
    const Int height = smaller(tile, rows - top);
    for (Int j = 0; j < cols; ++j) {
      const char* source = from.data + top * from.down + j * from.across;
      char* target = to.data + top * to.down + j * to.across;
      for (Int i = height; i; --i, source += from.down, target += to.down) action(source, target);
    }
  }
}

template <int order, class Action>
void unrolled(Strided from, Strided to, Action action) {
#pragma GCC unroll 16
  for (int at = 0; at < order * order; ++at) {
    const int i = at % order, j = at / order;
    action(from.data + i * from.down + j * from.across, to.data + i * to.down + j * to.across);
  }
}

template <class Action>
void each_pair(const Strided& from, const Strided& to, Int rows, Int cols, Action action) {
  if (rows == 3 && cols == 3) return unrolled<3>(from, to, action);
  if (rows == 4 && cols == 4) return unrolled<4>(from, to, action);
  in_tiles(from, to, rows, cols, action);
}

template <int size>
void move(const Strided& from, const Strided& to, Int rows, Int cols) {
  each_pair(from, to, rows, cols, [](const char* x, char* y) { memcpy(y, x, size); });
}

template <class T>
void accumulate(const Strided& from, const Strided& to, Int rows, Int cols) {
  each_pair(from, to, rows, cols, [](const char* x, char* y) {
    T term, sum;
    memcpy(&term, x, sizeof term), memcpy(&sum, y, sizeof sum);
    sum += term;
    memcpy(y, &sum, sizeof sum);
  });
}

}  // namespace

inline void Cursor::copy(const Strided& from, const Strided& to) const {
  (size == 4 ? move<4> : size == 8 ? move<8> : move<16>)(from, to, rows, cols);
}

inline void Cursor::load() {
  if (!staged.data) return void(*word = reinterpret_cast<Word>(given.data));
  if (access == Access::kAdd || access == Access::kWrite) {
    // What a rule leaves unwritten must not depend on which matrix this thread had before.
    if (loaded) memset(staged.data, 0, staged.across * cols);
  } else if (access != Access::kRead || loaded != given.data) {
    copy(given, staged);
  }
  loaded = given.data;
}

inline void Cursor::store() const {
  if (!staged.data || !is_written()) return;
  if (access != Access::kAdd) return copy(staged, given);
  (type == 's'   ? accumulate<float>
   : type == 'd' ? accumulate<double>
   : type == 'c' ? accumulate<ComplexFloat>
                 : accumulate<ComplexDouble>)(staged, given, rows, cols);
}

void Cursor::fill_with_nan() const {
  float singles[] = {__builtin_nanf(""), __builtin_nanf("")};
  double doubles[] = {__builtin_nan(""), __builtin_nan("")};
  void* nan = type == 's' || type == 'c' ? static_cast<void*>(singles) : doubles;
  if (is_written() && type != 'i') copy({static_cast<char*>(nan), 0, 0}, given);
}

Status Walk::prepare(const Function& function, const blasprobe_ad_operand* operands,
                     unsigned options) {
  function_ = &function, options_ = options;
  Check check;
  for (int i = 0; i < function.count; ++i) {
    if (!broadcast(function.operands[i], operands[i])) check.fail(function.operands[i].name);
  }
  Word* word = words_;
  Int offsets[kMostOperands], bytes = 0;
  for (int i = 0; i < function.count && !check.status(); ++i) {
    const OperandSpec& operand = function.operands[i];
    const blasprobe_ad_operand& given = operands[i];
    const bool by_value = operand.kind == Kind::kFlag || operand.kind == Kind::kSize;
    word[0] = by_value ? given.value : reinterpret_cast<Word>(given.data);
    word[1] = 0;
    if (is_array(operand) && given.data) {
      Cursor& cursor = cursors_[count_];
      cursor.word = word, cursor.type = type_of(operand, function.precision);
      if (!start(cursor, operand, given)) check.fail(operand.name);
      offsets[count_++] = place(cursor, operand, bytes);
    }
    word += 1 + operand.has_stride;
  }
  *word = 0;  // a vjp's `shared`
  RETURN_UNLESS_OK(check.status());
  char* workspace = small_;
  if (bytes > Int{sizeof small_}) workspace = aligned(allocated_ = calloc(bytes + kAlignment, 1));
  if (!workspace) return BLASPROBE_AD_NO_MEMORY;
  if (workspace == small_) memset(small_, 0, bytes);
  for (int i = 0; i < count_; ++i) {
    cursors_[i].staged.data = offsets[i] < 0 ? nullptr : workspace + offsets[i];
    *cursors_[i].word = reinterpret_cast<Word>(cursors_[i].staged.data);
  }
  return kOk;
}

Int Walk::length() const {
  Int total = 1;
  for (int axis = 0; axis < depth_; ++axis) total *= lengths_[axis];
  return total;
}

Int Walk::most_entries() const {
  Int most = 0;
  for (int i = 0; i < count_; ++i) most = larger(most, cursors_[i].rows * cursors_[i].cols);
  return most;
}

bool Walk::sums_over_stack() const {
  for (const Cursor* cursor = cursors_; cursor < cursors_ + count_; ++cursor) {
    if (!cursor->is_written() || !cursor->rows || !cursor->cols) continue;
    for (int axis = 0; axis < depth_; ++axis) {
      if (lengths_[axis] > 1 && !cursor->steps[axis]) return true;
    }
  }
  return false;
}

void Walk::seek(Int position) {
  for (int i = 0; i < count_; ++i) cursors_[i].given.data = cursors_[i].first;
  for (int axis = 0; axis < depth_; position /= lengths_[axis++]) {
    const Int index = index_[axis] = position % lengths_[axis];
    for (int i = 0; i < count_; ++i) cursors_[i].given.data += index * cursors_[i].steps[axis];
  }
}

Status Walk::step() {
  for (int i = 0; i < count_; ++i) cursors_[i].load();
  const Status status = function_->entry(words_, function_->precision_index, function_->reverse);
  for (int i = 0; i < count_; ++i) cursors_[i].store();
  if (!has_result(status) && options_ & BLASPROBE_AD_FILL_NAN) {
    for (int i = 0; i < count_; ++i) cursors_[i].fill_with_nan();
  }
  for (int axis = 0; axis < depth_; ++axis) {
    const bool wraps = ++index_[axis] == lengths_[axis];
    const Int moves = wraps ? 1 - lengths_[axis] : 1;
    for (int i = 0; i < count_; ++i) cursors_[i].given.data += moves * cursors_[i].steps[axis];
    if (!wraps) break;
    index_[axis] = 0;
  }
  return status;
}

bool Walk::broadcast(const OperandSpec& operand, const blasprobe_ad_operand& given) {
  if (!is_array(operand) || !given.data) return true;
  const Int depth = given.rank - operand.rank;
  if (depth < 0 || depth > kMostAxes) return false;
  for (int axis = 0; axis < depth; ++axis) {
    if (axis == depth_) index_[depth_] = 0, lengths_[depth_++] = 1;
    const Int length = given.shape[depth - 1 - axis];
    if (lengths_[axis] == 1) lengths_[axis] = length;
    if (length != 1 && length != lengths_[axis]) return false;
  }
  return true;
}

bool Walk::start(Cursor& cursor, const OperandSpec& operand,
                 const blasprobe_ad_operand& given) const {
  cursor.size = size_of(cursor.type), cursor.access = operand.access, cursor.loaded = nullptr;
  Int dense[kMostAxes + 2];
  for (Int axis = given.rank, step = cursor.size; !given.strides && axis--;) {
    dense[axis] = step, step *= given.shape[axis];
  }
  const Int *strides = given.strides ? given.strides : dense, depth = given.rank - operand.rank;
  const bool swaps = options_ & BLASPROBE_AD_TRANSPOSED && operand.rank == 2;
  const Int down = depth + swaps, across = depth + !swaps;
  cursor.rows = operand.rank ? given.shape[down] : 1;
  cursor.cols = operand.rank == 2 ? given.shape[across] : 1;
  cursor.given = {static_cast<char*>(given.data), cursor.rows > 1 ? strides[down] : cursor.size,
                  cursor.cols > 1 ? strides[across] : cursor.rows * cursor.size};
  cursor.first = cursor.given.data;
  const bool is_whole = operand.access == Access::kWrite || operand.access == Access::kUpdate;
  for (int axis = 0; axis < depth_; ++axis) {
    const bool repeats = axis >= depth || given.shape[depth - 1 - axis] == 1;
    if (repeats && is_whole && lengths_[axis] > 1) return false;
    cursor.steps[axis] = repeats ? 0 : strides[depth - 1 - axis];
  }
  return true;
}

// Sets the stride that the rule gets. Returns the offset in the workspace, or -1 for none.
Int Walk::place(Cursor& cursor, const OperandSpec& operand, Int& bytes) const {
  const auto& [data, down, across] = cursor.given;
  const Int size = cursor.size, height = larger<Int>(cursor.rows, 1);
  const bool is_empty = !cursor.rows || !cursor.cols;
  const bool is_vector = operand.rank == 1 && operand.has_stride;
  Int offsets = reinterpret_cast<Word>(data);
  for (int axis = 0; axis < depth_; ++axis) offsets |= cursor.steps[axis];
  const bool is_aligned =
      !(offsets & (smaller<Int>(size, 8) - 1)) && !((down | across) & (size - 1));
  const bool walks = is_vector ? down > 0 || (down == 0 && operand.may_repeat)
                               : down == size && across >= height * size;
  if (is_empty || (is_aligned && walks && operand.access != Access::kUseUp)) {
    if (operand.has_stride) cursor.word[1] = is_empty ? height : (is_vector ? down : across) / size;
    return -1;
  }
  // With a power of two between columns, all of a row would fall in one set of the cache.
  const Int ld = height + (cursor.cols > 1 && height * size % 2048 == 0 ? 8 : 0);
  cursor.staged = {nullptr, size, ld * size};
  if (operand.has_stride) cursor.word[1] = is_vector ? 1 : ld;
  const Int offset = bytes;
  bytes += (ld * size * cursor.cols + 63) / 64 * 64;
  return offset;
}

}  // namespace blasprobe::python
