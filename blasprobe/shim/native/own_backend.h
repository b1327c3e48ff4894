/* A library that links its backend directly gets that backend, though its host has another BLAS.
   The library's calls, and the backend's calls to itself, are bound as if there were no host. */
#include "objects.h"

typedef struct {
  const process *all;
  const object *self, *caller;
  scope linked;     /* the library and what it needs */
  scope deliberate; /* whatever these define stays with them */
  int strays, stray_variables;
} binding;

/* An OpenMP runtime may come with the backend, but a process should use only one. */
static int is_own(const binding *b, const object *file) {
  if (file == b->self) return HOLDS_BACKEND;
  return is_backend(file) && is_in(&b->linked, file) && !defined_in(file, "__kmpc_fork_call");
}

static const object *first_definer(const scope *files, const char *name) {
  for (size_t i = 0; i < files->count; i++)
    if (defined_in(files->objects[i], name)) return files->objects[i];
  return 0;
}

static int is_variable(const object *file, const void *address) {
  const ElfW(Phdr) *segment = segment_holding(file, address);
  return segment && segment->p_flags & PF_W;
}

static void *own_definition(const char *name, const void *bound, void *context) {
  const binding *b = context;
  const object *owner = first_definer(&b->linked, name), *program = b->all->objects;
  if (!owner || !is_own(b, owner) || strstr(name, "xerbla") || first_in(&b->deliberate, name))
    return 0;
  /* The library keeps the process's runtimes, and the C++ definitions that it shares. */
  if (b->caller == b->self && (owner == b->self ? !strncmp(name, "_Z", 2) : !is_blas(owner)))
    return 0;
  void *address = defined_in(owner, name);
  int is_copied = is_variable(owner, address) && defined_in(program, name) && !is_blas(program);
  return is_copied ? 0 : address;
}

static void *count_stray(const char *name, const void *bound, void *context) {
  binding *b = context;
  const void *address = own_definition(name, bound, b);
  if (!address || address == bound) return 0;
  const object *owner = first_definer(&b->linked, name);
  if (!is_variable(owner, address))
    b->strays++;
  else if (!segment_holding(owner, bound))
    b->stray_variables++;
  return 0;
}

/* A backend that has started on another BLAS's variables is beyond repair, and files that were
   loaded before the library are in use as they are. Returns whether every call is now its own. */
static int bind_own_files(binding *b, int has_started) {
  for (size_t i = 1; i < b->linked.count; i++) {
    int strays = b->strays;
    b->caller = b->linked.objects[i];
    if (!is_own(b, b->caller) || (b->caller > b->self && !has_started)) continue;
    rebind(b->caller, count_stray, b);
    if (b->caller > b->self) b->strays = strays; /* they are bound below */
  }
  if (b->stray_variables) return 0;
  for (size_t i = has_started ? 0 : 1; i < b->linked.count; i++) {
    b->caller = b->linked.objects[i];
    if (b->caller == b->self || (b->caller > b->self && is_own(b, b->caller)))
      rebind(b->caller, own_definition, b);
  }
  return !b->strays;
}

/* Returns the file whose dcopy_ stands for what now serves the library, or null if the loader's
   order decides that. A program comes first in that order, and needs nothing. */
static const object *bind_own_backend(const process *all, const object *self, int has_started) {
  if (self == all->objects) return 0;
  binding b = {all, self, self, closure_of(all, self)};
  b.deliberate.objects = allocated(malloc(all->count * sizeof self));
  int has_rival = 0;
  for (const object *file = all->objects; file < all->objects + all->count; file++) {
    if (file == self || is_own(&b, file)) continue;
    if (is_preloaded(file->path) || is_shared_runtime(file->path))
      b.deliberate.objects[b.deliberate.count++] = file;
    else if (is_blas(file))
      has_rival = 1;
  }
  const object *provider = 0;
  if (has_rival && bind_own_files(&b, has_started) && !first_in(&b.deliberate, "dcopy_"))
    provider = HOLDS_BACKEND ? self : first_definer(&b.linked, "dcopy_");
  free(b.deliberate.objects);
  free(b.linked.objects);
  return provider;
}

#if BINDS_EARLY && defined(__GLIBC__) && \
    (defined(__x86_64__) || (defined(__aarch64__) && !defined(__clang__)))
/* The backend's constructors run before ours, so it is bound earlier still: the loader calls an
   IFUNC's resolver once it has relocated what this file needs. This file's PLT is not ready by
   then, hence -fno-plt. Nor is the C library as a program starts, when `environ` is null. */
static void nothing(void) {}

__attribute__((no_sanitize_address, used)) static void (*bind_early(void))(void) {
  if (!environ) return nothing;
  process all = this_process();
  const object *self = object_holding(&all, (const void *)nothing);
  if (self) bind_own_backend(&all, self, 0);
  free(all.objects);
  return nothing;
}

static void blasprobe_relocated(void) __attribute__((ifunc("bind_early")));
#define KEEP_EARLY_BINDING() blasprobe_relocated()
#else
#define KEEP_EARLY_BINDING()
#endif
