// Ties each kernel to the chosen backend, whatever other BLAS the process holds.
#include "binding.h"

#include <pthread.h>

#include "backend.h"
#include "backend_threads.h"
#include "kernels.h"
#include "loader.c"

namespace blasprobe {

Binding bindings[kKernelCount][4] = BLASPROBE_BINDINGS;
ThreadFunction thread_functions[kThreadFunctionCount] = BLASPROBE_THREAD_FUNCTIONS;
const Threading kThreading = BLASPROBE_THREADING;

namespace {

using Routine = void (*)();

Routine first_dcopy, first_zdotc;  // those that the loader chose
const char* obstacle_to_all;

// The loader gives a name to the first library in the process that defines it, and that may be
// another BLAS with other integers. So ask the backend's own files. If they are no longer where
// they were, as on a machine that the runtime was copied to, the loader's choice stands.
void bind_to_own_files() {
  for (const char* const* file = kSharedFiles; *file; ++file) {  // in reverse order of linking
    void* library = loader_try_open(*file, RTLD_LOCAL);
    for (auto& precisions : bindings) LOADER_BIND(library, precisions, 4);
    LOADER_BIND(library, thread_functions, kThreadFunctionCount);
  }
}

// Some backends choose their ABI by an environment variable. Under another value no call is safe.
const char* find_changed_variable() {
  for (const AbiVariable* variable = kAbiVariables; variable->name; ++variable) {
    if (!loader_variable_is(variable->name, variable->value, variable->if_unset)) {
      return variable->name;
    }
  }
  return nullptr;
}

__attribute__((constructor)) void bind() {
  first_dcopy = bindings[kCopy][1].address, first_zdotc = bindings[kDotc][3].address;
  bind_to_own_files();
}

// The backend's LAPACK calls BLAS by name, and so reaches whichever the loader chose. That does no
// harm unless its ABI differs. Asking it must wait until every library has been initialised.
void find_obstacle_to_all() {
  const bool has_rival = first_dcopy != bindings[kCopy][1].address && first_zdotc;
  obstacle_to_all = has_rival && !has_same_abi(first_dcopy, first_zdotc)
                        ? "another BLAS with the same names and a different ABI is loaded"
                        : find_changed_variable();
}

}  // namespace

const char* find_obstacle(Kernel kernel, int precision) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, find_obstacle_to_all);
  const Binding& binding = bindings[kernel][precision];
  return obstacle_to_all || binding.address ? obstacle_to_all : binding.routine;
}

}  // namespace blasprobe

int blasprobe_ad_describe_kernel(int index, blasprobe_ad_kernel* kernel) {
  if (index < 0 || index >= 4 * blasprobe::kKernelCount || !kernel) return 0;
  const blasprobe::Binding& binding = blasprobe::bindings[index / 4][index % 4];
  Dl_info place{};
  if (binding.address) dladdr(reinterpret_cast<void*>(binding.address), &place);
  *kernel = {binding.routine, binding.symbol, place.dli_fname};
  return 1;
}
