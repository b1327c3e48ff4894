// Ties each kernel to the chosen backend, whatever other BLAS the process holds.
#include "binding.h"

#include <dlfcn.h>
#include <string.h>

#include "backend.h"
#include "kernels.h"

namespace blasprobe {

Binding bindings[kKernelCount][4] = BLASPROBE_BINDINGS;
uint64_t missing_kernels[4];

namespace {

const char* changed_variable;

// The loader gives a name to the first library in the process that defines it, and that may be
// another BLAS with other integers. So ask the backend's own files. If they are no longer where
// they were, as on a machine that the runtime was copied to, the loader's choice stands.
void bind_to_own_files() {
  for (const char* const* file = kSharedFiles; *file; ++file) {  // in reverse order of linking
    void* library = dlopen(*file, RTLD_LAZY | RTLD_LOCAL);
    for (auto& kernel : bindings) {
      for (Binding& binding : kernel) {
        void* address = library && binding.symbol ? dlsym(library, binding.symbol) : nullptr;
        if (address) binding.address = reinterpret_cast<void (*)()>(address);
      }
    }
  }
  dlerror();  // a miss is not the next caller's error
}

// Some backends choose their ABI by an environment variable. Under another value no call is safe.
const char* find_changed_variable() {
  for (const AbiVariable* variable = kAbiVariables; variable->name; ++variable) {
    const char* now = getenv(variable->name);
    if (strcasecmp(now && *now ? now : variable->if_unset, variable->value)) return variable->name;
  }
  return nullptr;
}

__attribute__((constructor)) void bind() {
  bind_to_own_files();
  changed_variable = find_changed_variable();
  for (int kernel = 0; kernel < kKernelCount; ++kernel) {
    for (int precision = 0; precision < 4; ++precision) {
      if (changed_variable || !bindings[kernel][precision].address) {
        missing_kernels[precision] |= uint64_t{1} << kernel;
      }
    }
  }
}

}  // namespace

const char* why_missing(int kernel, int precision) {
  return changed_variable ? changed_variable : bindings[kernel][precision].routine;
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
