// Our two kernels in PyTorch's dispatcher: one for an operator's value on the CPU, and one for its
// derivatives. They know no operator and no rule. Python judges each new kind of call (hooks.py),
// and its verdict is kept, so that a later call of that kind needs no Python.
#include <ATen/EmptyTensor.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/saved_variable.h>

#include <atomic>
#include <cstring>
#include <unordered_map>

#include "stacks.h"

namespace at {
TORCH_API int get_num_threads();  // its header needs OpenMP's
}

#pragma GCC visibility push(default)
extern "C" {
// Set by library.py.
decltype(blasprobe_ad_over_stack)* over_stack;
decltype(blasprobe_ad_symmetrize)* symmetrize;
}
#pragma GCC visibility pop

namespace {

namespace autograd = torch::autograd;
using at::Tensor;
using c10::DispatchKey;
using c10::DispatchKeySet;
using c10::IValue;
using c10::OperatorHandle;
using c10::Stack;
using Tensors = std::vector<Tensor>;
using Words = std::vector<int64_t>;

// As in hooks.py.
enum Circumstance { kAsked = 1, kInvariant = 2, kUnusual = 4, kForward = 8 };
enum Way { kHost, kHostAlone, kNative, kFirstOrder, kShared, kComposed };

std::atomic<bool> is_installed;
std::atomic<int64_t> epoch, native_calls;
thread_local int wishes;  // kAsked within a stand-in, and kInvariant
thread_local bool is_suspended;

// Plans: see plans.py.

enum Step { kCopy, kZero, kRule, kSymmetrize, kTranspose };
enum Place { kValue = -1, kInPlan = -2 };
constexpr at::ScalarType kTypes[] = {at::kFloat,         at::kDouble, at::kComplexFloat,
                                     at::kComplexDouble, at::kInt,    at::kLong};

void copy(const Tensor& to, const Tensor& from) {
  if (to.dtype() == from.dtype() && to.sizes() == from.sizes() && to.strides() == from.strides()) {
    std::memcpy(to.data_ptr(), from.const_data_ptr(), to.nbytes());  // `to` is dense
  } else {
    at::AutoDispatchBelowADInplaceOrView untracked;
    to.copy_(from);
  }
}

int run_rule(const int64_t*& words, const Tensors& arrays) {
  const int rule = *words++;
  const unsigned options = *words++;
  const int count = *words++;
  blasprobe_ad_operand operands[32];
  for (int i = 0; i < count; ++i, words += 3 + 2 * words[2]) {
    const int64_t place = words[0], rank = words[2];
    const void* data = place == kValue    ? nullptr
                       : place == kInPlan ? words + 3
                                          : arrays[place].const_data_ptr();
    operands[i] = {words[1], const_cast<void*>(data), rank, words + 3, words + 3 + rank};
  }
  return over_stack(rule, operands, count, options, nullptr);
}

// Replaces the arrays by the plan's results, and returns the runtime's status.
int run(const Words& plan, Tensors& arrays) {
  native_calls.fetch_add(1, std::memory_order_relaxed);
  const int64_t *words = plan.data(), *end = words + plan.size();
  const size_t first = arrays.size(), results = *words++, buffers = *words++;
  for (size_t i = 0; i < buffers; ++i, words += 2 + 2 * words[1]) {
    const size_t rank = words[1];
    arrays.emplace_back(at::detail::empty_strided_cpu({words + 2, rank}, {words + 2 + rank, rank},
                                                      kTypes[words[0]], false));
  }
  int status = 0;
  while (words < end) {
    const int64_t step = *words++;
    if (step == kRule) {
      if (const int outcome = run_rule(words, arrays)) status = outcome;
      continue;
    }
    const Tensor& x = arrays[*words++];
    if (step == kCopy) {
      copy(x, arrays[*words++]);
    } else if (step == kZero) {
      std::memset(x.data_ptr(), 0, x.nbytes());
    } else if (step == kSymmetrize) {
      const int64_t n = x.size(-1);
      symmetrize(*words++, x.data_ptr(), n, x.numel() / (n * n));
    } else {
      Words strides = x.strides().vec();
      std::swap(strides[x.dim() - 1], strides[x.dim() - 2]);
      x.unsafeGetTensorImpl()->set_sizes_and_strides(x.sizes().vec(), strides);
    }
  }
  arrays.resize(first + results);
  arrays.erase(arrays.begin(), arrays.begin() + first);
  return status;
}

// Python.

// Not a tuple, whose type PyTorch would work out from sizes that a traced tensor does not have.
IValue list_of(c10::ArrayRef<IValue> items) {
  c10::impl::GenericList list(c10::AnyType::get());
  for (const IValue& x : items) list.push_back(x);
  return list;
}

IValue list_of(const Tensors& tensors) {
  Stack items;
  for (const Tensor& x : tensors) items.push_back(x.defined() ? IValue(x) : IValue());
  return list_of(items);
}

Stack call_python(const char* hook, const char* name, c10::ArrayRef<IValue> arguments) {
  Stack stack{name, list_of(arguments)};
  const auto op = c10::Dispatcher::singleton().findSchemaOrThrow(hook, "");
  op.redispatchBoxed(DispatchKeySet(DispatchKey::CPU), &stack);
  return stack;
}

Stack ask(const char* question, c10::ArrayRef<IValue> arguments) {
  return call_python("blasprobe::judge", question, arguments);
}

// None is an undefined tensor.
Tensors delegate(const char* task, c10::ArrayRef<IValue> arguments) {
  const Stack results = call_python("blasprobe::work", task, arguments);
  Tensors found;
  for (const IValue& x : results[0].toListRef()) {
    found.push_back(x.isNone() ? Tensor() : x.toTensor());
  }
  return found;
}

// Verdicts.

struct Verdict {
  Way way;
  std::string binding;
  Words plan;
  // Positions among the call's tensors and then its results. ~position saves a constant copy.
  Words inputs, outputs, saved;
  Words signature;
};

// All that a verdict may depend on.
class Signature {
 public:
  explicit Signature(const void* kernel) {
    add(reinterpret_cast<intptr_t>(kernel)), add(epoch), add(at::get_num_threads());
  }

  void add(int64_t word) {
    words_.push_back(word);
    hash_ = (hash_ ^ word) * 0x9E3779B97F4A7C15u + (hash_ >> 29);
  }

  void add(const std::string& text) {
    add(text.size());
    for (size_t at = 0; at < text.size(); at += 8) {
      int64_t word = 0;
      std::memcpy(&word, text.data() + at, std::min<size_t>(8, text.size() - at));
      add(word);
    }
  }

  void add(const Tensor& x) {
    if (!x.defined()) return add(-1);
    const c10::TensorImpl& impl = *x.unsafeGetTensorImpl();
    if (impl.has_symbolic_sizes_strides() || x.is_nested() || x.layout() != at::kStrided) {
      is_complete_ = false;
      return;
    }
    add(impl.key_set().raw_repr()), add(static_cast<int>(x.scalar_type())), add(x.dim());
    for (const int64_t size : impl.sizes()) add(size);
    for (const int64_t stride : impl.strides()) add(stride);
  }

  void add_argument(const IValue& x) {
    if (x.isTensor()) return add(x.toTensor());
    if (x.isString()) return add(x.toStringRef());
    if (x.isBool()) return add(x.toBool());
    if (x.isNone()) return add(-1);
    if (x.isDouble()) return add(-2), add(__builtin_bit_cast(int64_t, x.toDouble()));
    if (!x.isList()) return void(is_complete_ = false);
    for (const IValue& item : x.toListRef()) add_argument(item);
  }

  // `judge` asks Python. Each thread has its own memory, which so needs no lock.
  std::shared_ptr<const Verdict> verdict(c10::function_ref<Stack()> judge) const {
    thread_local std::unordered_map<uint64_t, std::shared_ptr<const Verdict>> memory;
    const auto known = memory.find(hash_);
    if (is_complete_ && known != memory.end() &&
        c10::IntArrayRef(known->second->signature) == c10::IntArrayRef(words_)) {
      return known->second;
    }
    const Stack fields = judge();
    const auto words = [&](int at) { return fields[at].toIntVector(); };
    const std::shared_ptr<const Verdict> found(
        new Verdict{static_cast<Way>(fields[0].toInt()), fields[1].toStringRef(), words(2),
                    words(3), words(4), words(5), Words(words_.begin(), words_.end())});
    if (memory.size() >= 4096) memory.clear();
    if (is_complete_ && fields[6].toBool()) memory[hash_] = found;
    return found;
  }

 private:
  c10::SmallVector<int64_t, 96> words_;
  uint64_t hash_ = 0;
  bool is_complete_ = true;
};

// Whether anything traces or transforms the tensors, so that their memory may not be read.
bool is_unusual(const Tensors& tensors) {
  static const DispatchKeySet usual({DispatchKey::CPU, DispatchKey::AutogradCPU,
                                     DispatchKey::AutocastCPU, DispatchKey::ADInplaceOrView,
                                     DispatchKey::BackendSelect, DispatchKey::Conjugate,
                                     DispatchKey::Negative});
  uint64_t keys = c10::impl::tls_local_dispatch_key_set().included_.raw_repr();
  for (const Tensor& x : tensors) keys |= x.defined() ? x.key_set().raw_repr() : 0;
  return keys & ~usual.raw_repr();
}

bool has_tangent(const Tensor& x) { return x.defined() && x._fw_grad(0).defined(); }

// The derivatives.

using NodePointer = decltype(autograd::Edge::function);

class Pullback : public autograd::Node {
 public:
  Pullback(std::shared_ptr<const Verdict> verdict, autograd::edge_list&& edges)
      : Node(std::move(edges)), verdict_(std::move(verdict)) {}

  NodePointer host;  // PyTorch's own node, if the verdict leaves some calls to it

  std::string name() const override { return "BlasprobeBackward"; }

  void save(const Tensor& x, bool is_output) { saved_.emplace_back(x, is_output); }

  void release_variables() override {
    const std::lock_guard<std::mutex> lock(mutex_);
    for (auto& x : saved_) x.reset_data();
    host.reset();
  }

  Tensors apply(Tensors&& cotangents) override {
    const std::lock_guard<std::mutex> lock(mutex_);
    Tensors arrays;
    for (const auto& x : saved_) arrays.push_back(x.unpack(getptr()));
    arrays.insert(arrays.end(), cotangents.begin(), cotangents.end());
    int64_t needs = 0;
    for (size_t i = 0; i < num_outputs(); ++i) needs |= task_should_compute_output(i) << i;

    bool is_plain = !is_unusual(arrays);
    for (const Tensor& x : arrays) {
      is_plain = is_plain && !has_tangent(x) && !(at::GradMode::is_enabled() && x.requires_grad());
    }
    bool is_hosts = verdict_->way == kFirstOrder;
    if (is_plain) {
      Tensors found = arrays;
      const auto pull = judge(found, needs);
      if (pull->way == kNative && !run(pull->plan, found)) return spread(found, needs);
      is_hosts |= pull->way == kHost;  // after a failure, Python tries again and reports it
    }
    if (host && is_hosts) return (*host)(std::move(cotangents));
    return delegate("pull", {verdict_->binding, needs, list_of(arrays)});
  }

 private:
  // It also resolves the arrays that are conjugated or negated only by a flag.
  std::shared_ptr<const Verdict> judge(Tensors& arrays, int64_t needs) const {
    Signature signature(nullptr);
    signature.add(verdict_->binding), signature.add(needs);
    for (Tensor& x : arrays) {
      if (x.defined() && (x.is_conj() || x.is_neg())) x = x.detach().clone();
      signature.add(x);
    }
    return signature.verdict(
        [&] { return ask("plan_pull", {verdict_->binding, needs, list_of(arrays)}); });
  }

  Tensors spread(const Tensors& results, int64_t needs) const {
    Tensors found;
    auto next = results.begin();
    for (size_t i = 0; i < num_outputs(); ++i) found.push_back(needs >> i & 1 ? *next++ : Tensor());
    return found;
  }

  const std::shared_ptr<const Verdict> verdict_;
  std::vector<autograd::SavedVariable> saved_;
};

// PyTorch's releases differ in the pointer that holds a node.
template <class Pointer = NodePointer>
Pointer new_pullback(std::shared_ptr<const Verdict> verdict, autograd::edge_list&& edges) {
  if constexpr (std::is_same_v<Pointer, std::shared_ptr<autograd::Node>>) {
    return Pointer(new Pullback(std::move(verdict), std::move(edges)), [](auto* node) {
      deleteNode(static_cast<typename Pointer::element_type*>(node));
    });
  } else {
    using Own = std::conditional_t<sizeof(Pointer) != 0, Pullback, void>;
    return c10::make_intrusive<Own>(std::move(verdict), std::move(edges));
  }
}

// In these, `tensors` holds the call's arguments, and then its results.

Pullback* set_history(const std::shared_ptr<const Verdict>& verdict, const Tensors& tensors) {
  autograd::edge_list edges;
  for (const int64_t at : verdict->inputs) {
    edges.push_back(autograd::impl::gradient_edge(tensors[at]));
  }
  const NodePointer host = tensors[verdict->outputs[0]].grad_fn();
  if (host && (host->next_edges() != edges || host->num_inputs() != verdict->outputs.size())) {
    return nullptr;
  }
  const auto node = new_pullback(verdict, std::move(edges));
  for (const int64_t at : verdict->outputs) {
    autograd::impl::set_gradient_edge(tensors[at], {node, node->add_input_metadata(tensors[at])});
  }
  Pullback* own = static_cast<Pullback*>(node.get());
  own->host = host;
  return own;
}

Tensor saved_at(int64_t at, const Tensors& tensors) {
  return at < 0 ? tensors[~at].detach().clone() : tensors[at];
}

void push(const Verdict& verdict, const Tensors& tensors) {
  Tensors arrays;
  for (const int64_t at : verdict.saved) {
    const Tensor x = saved_at(at, tensors);
    arrays.push_back(has_tangent(x) ? x._fw_primal(0) : x);
  }
  for (const int64_t at : verdict.inputs) arrays.push_back(tensors[at]._fw_grad(0));
  const Tensors tangents = delegate("push", {verdict.binding, list_of(arrays)});
  for (size_t i = 0; i < tangents.size(); ++i) {
    if (tangents[i].defined()) tensors[verdict.outputs[i]]._set_fw_grad(tangents[i], 0, false);
  }
}

// The kernels.

void collect(c10::ArrayRef<IValue> values, Tensors& tensors) {
  for (const IValue& x : values) {
    if (x.isTensor()) tensors.push_back(x.toTensor());
    if (x.isList()) collect(x.toListRef(), tensors);
  }
}

class Kernel : public c10::OperatorKernel {
 public:
  Kernel(const OperatorHandle& op, DispatchKey key)
      : name_(c10::toString(op.operator_name())),
        is_own_(name_ == "blasprobe::call"),
        count_(op.schema().arguments().size()) {
    if (!is_own_) original_ = op.getComputedKernelForDispatchKey(key);
  }

 protected:
  bool is_wanted() const { return is_own_ || (!is_suspended && (wishes || is_installed)); }

  c10::ArrayRef<IValue> arguments(const Stack& stack) const {
    return torch::jit::last(stack, count_);
  }

  std::shared_ptr<const Verdict> judge(const char* question, const Stack& stack, int flags) const {
    Signature signature(this);
    signature.add(flags |= wishes);
    for (const IValue& x : arguments(stack)) signature.add_argument(x);
    return signature.verdict(
        [&] { return ask(question, {name_, flags, list_of(arguments(stack))}); });
  }

  void give(const Tensors& results, Stack& stack) const {
    torch::jit::drop(stack, count_);
    if (is_own_) return void(stack.emplace_back(results));
    stack.insert(stack.end(), results.begin(), results.end());
  }

  const std::string name_;
  const bool is_own_;
  const size_t count_;
  std::optional<c10::SafeKernelFunction> original_;
};

struct ValueKernel : Kernel {
  using Kernel::Kernel;

  void operator()(const OperatorHandle& op, DispatchKeySet keys, Stack* stack) const {
    if (!is_wanted() || !serve(*stack)) original_->callBoxed(op, keys, stack);
  }

  // If the rule fails, the host does the work again, and fails in its own way.
  bool serve(Stack& stack) const {
    const auto verdict = judge("plan_value", stack, 0);
    if (verdict->way != kNative) return false;
    Tensors arrays;
    collect(arguments(stack), arrays);
    if (const int status = run(verdict->plan, arrays)) {
      if (!is_own_) return false;
      delegate("report", {status, list_of(arguments(stack))});
    }
    return give(arrays, stack), true;
  }
};

struct DerivativeKernel : Kernel {
  using Kernel::Kernel;

  void operator()(const OperatorHandle& op, DispatchKeySet keys, Stack* stack) const {
    if (is_wanted() && serve(op, keys, *stack)) return;
    is_own_ ? compute(op, keys, *stack) : original_->callBoxed(op, keys, stack);
  }

  static void compute(const OperatorHandle& op, DispatchKeySet keys, Stack& stack) {
    at::AutoDispatchBelowADInplaceOrView untracked;
    op.redispatchBoxed(keys & c10::after_ADInplaceOrView_keyset, &stack);
  }

  bool serve(const OperatorHandle& op, DispatchKeySet keys, Stack& stack) const {
    Tensors tensors;
    collect(arguments(stack), tensors);
    bool is_reverse = false, is_forward = false;
    for (const Tensor& x : tensors) is_reverse |= x.requires_grad(), is_forward |= has_tangent(x);
    is_reverse &= at::GradMode::is_enabled();
    if (!is_reverse && !is_forward) return false;

    int flags = is_unusual(tensors) ? kUnusual : 0;
    if (is_forward || (flags && autograd::ForwardADLevel::try_get_by_idx(0))) flags |= kForward;
    const auto verdict = judge("bind", stack, flags);
    if (verdict->way == kHost) return false;
    if (verdict->way == kComposed) {
      give(delegate("compose", {name_, list_of(arguments(stack))}), stack);
      return true;
    }
    if (verdict->way == kHostAlone) {
      struct Suspension {
        Suspension() { is_suspended = true; }
        ~Suspension() { is_suspended = false; }
      } suspension;
      return original_->callBoxed(op, keys, &stack), true;
    }

    const int64_t count = tensors.size(), start = stack.size() - count_;
    verdict->way == kNative ? compute(op, keys, stack) : original_->callBoxed(op, keys, &stack);
    collect(c10::ArrayRef<IValue>(stack).slice(start), tensors);
    Pullback* node = is_reverse ? set_history(verdict, tensors) : nullptr;
    if (is_forward) push(*verdict, tensors);
    if (!node) return true;
    // Last, so that the results are saved with their tangents.
    for (const int64_t at : verdict->saved) node->save(saved_at(at, tensors), at >= count);
    return true;
  }
};

template <class Functor>
void put(const OperatorHandle& op, DispatchKey key) {
  struct Silence : c10::WarningHandler {  // PyTorch warns that a kernel is replaced
    void process(const c10::Warning&) override {}
  } silence;
  const c10::WarningUtils::WarningHandlerGuard guard(&silence);
  auto kernel = c10::KernelFunction::makeFromBoxedKernel(
      c10::BoxedKernel::makeFromFunctor(std::make_unique<Functor>(op, key)));
  // It stays for good: another thread may be inside it at any time.
  new auto(c10::Dispatcher::singleton().registerImpl(op.operator_name(), key, std::move(kernel),
                                                     std::nullopt, nullptr, "blasprobe"));
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// Returns null, or what went wrong.
const char* blasprobe_put_kernel(const char* name, const char* overload, int is_derivative) {
  static std::string error;
  try {
    const auto op = c10::Dispatcher::singleton().findSchemaOrThrow(name, overload);
    is_derivative ? put<DerivativeKernel>(op, DispatchKey::AutogradCPU)
                  : put<ValueKernel>(op, DispatchKey::CPU);
    return nullptr;
  } catch (const std::exception& failure) {
    return (error = failure.what()).c_str();
  }
}

// These two return the earlier setting.
int blasprobe_set_installed(int value) { return is_installed.exchange(value); }
int blasprobe_set_wishes(int value) { return std::exchange(wishes, value); }

void blasprobe_forget_verdicts() { ++epoch; }
int64_t blasprobe_native_calls() { return native_calls; }
}
#pragma GCC visibility pop
