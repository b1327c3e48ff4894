/* The constructor of a program or plug-in that links the backend directly. */
#include "start.h"

#if defined(WIDTH_BITS) || defined(ADAPTED)
#include "objects.h"

/* What the loader has loaded together with this code. Free its `objects`. */
static scope loaded_with(const process *all, const object *self) {
  scope files = closure_of(all, all->objects);
  if (is_in(&files, self)) return files;
  free(files.objects);
  return closure_of(all, self);
}

static int is_backend(const object *file) {
#define OWN_FILE(name) \
  if (!strcmp(name, *file->soname ? file->soname : file_name(file->path))) return 1;
  OWN_FILES
  return 0;
}
#endif

#ifdef WIDTH_BITS
#include "own_backend.h"

static void stop(const char *user, const char *provider) {
  LOADER_STOP(
      "%s would call %s with integers of the wrong width.\n"
      "fix: build with blasprobe gen-env, which keeps %s apart from other libraries",
      *user ? user : "this program", provider, BACKEND_ID);
}

typedef struct {
  const process *all;
  const object *self, *provider;
  int is_taken; /* the provider has a routine of the backend's that this code calls */
} rivalry;

static void *note_call(const char *name, const void *bound, void *context) {
  rivalry *r = context;
  if (!defined_in(r->provider, name)) return 0;
  for (const object *file = r->all->objects; file < r->all->objects + r->all->count; file++)
    if (file == r->self ? HOLDS_BACKEND : is_backend(file)) r->is_taken |= !!defined_in(file, name);
  return 0;
}

#if HOLDS_BACKEND
#pragma weak dlopen /* a wholly static program has no use for it, and its linker would warn */
#endif

static void require_own_width(const process *all, const object *self, const object *provider) {
  rivalry r = {all, self, provider};
  if (provider != self) rebind(self, note_call, &r);
  if (!r.is_taken || !loader_hold(provider->path)) return;
  if (integer_bits(defined_in(provider, "dcopy_")) != WIDTH_BITS) stop(self->path, provider->path);
}

/* A swap or a profile takes a library's calls for those of the BLAS that the program has. */
static void require_programs_width(const process *all, const object *self) {
  scope files = closure_of(all, all->objects);
  const object *provider = first_definer(&files, "dcopy_");
  if (provider && self != all->objects && !is_backend(provider))
    require_own_width(all, self, provider);
  free(files.objects);
}

/* The backend has the plain names, and the first library that has them serves each caller that
   is not bound to its own. */
static void require_one_width(const process *all, const object *self, const object *own) {
  void *dcopy = loader_find(RTLD_DEFAULT, "dcopy_");
  const object *provider = dcopy ? object_holding(all, dcopy) : 0;
  if (!provider || !defined_in(provider, "dcopy_")) return;
  if (defined_in(provider, "blasprobe_starting")) require_programs_width(all, self);
  if (is_preloaded(provider->path)) return;
  if (!own) own = provider;
  /* One that was loaded earlier may only have the backend's soname. */
  if (!is_backend(own) || (own < self && own != object_named(all, BLAS_FILE)))
    require_own_width(all, self, own);
  if (WIDTH_BITS == 64 && (provider == self ? HOLDS_BACKEND : is_backend(provider))) {
    scope files = loaded_with(all, self);
    for (size_t i = 0; i < files.count; i++) {
      const object *file = files.objects[i];
      if (file == self || is_backend(file)) continue;
      const char *name = standard_blas_of(file);
      const object *wanted = name ? object_named(all, name) : 0;
      if (wanted && !is_backend(wanted)) stop(file->path, provider->path);
    }
    free(files.objects);
  }
}
#endif

#ifdef ADAPTED
/* The adapters have gfortran's conventions, as callers of the system's BLAS do. The backend itself,
   and code that was built for it or for another vendor, must not reach them. */
static void *result_for(const char *name, const void *bound, void *context) {
  const scope *own = context;
#define ADAPTER(symbol, hidden_address) \
  if (!strcmp(name, symbol)) return own ? first_in(own, name) : (void *)hidden_address;
  ADAPTED
  return 0;
}

static void keep_convention(const process *all, const object *file) {
  scope own = closure_of(all, file);
  int takes_adapters = TAKES_SYSTEM_CALLS && standard_blas_of(file) && !is_backend(file);
  rebind(file, result_for, takes_adapters ? 0 : &own);
  free(own.objects);
}

static void keep_conventions(const process *all, const object *self) {
  scope files = loaded_with(all, self);
  for (size_t i = 0; i < files.count; i++)
    if (files.objects[i] != self) keep_convention(all, files.objects[i]);
  free(files.objects);
}

#endif

#ifdef WIDTH_BITS
typedef struct {
  const process *all;
  const scope *own;
} newcomer;

static void *instead_of_backend(const char *name, const void *bound, void *context) {
  const newcomer *file = context;
  void *own = first_in(file->own, name);
  for (const object *first = file->all->objects; own; first++)
    if (defined_in(first, name))
      return (first == file->all->objects ? HOLDS_BACKEND : is_backend(first)) ? own : 0;
  return 0;
}

/* Code that brings another BLAS may have another width or convention, so it keeps that one. Only
   callers of the system's BLAS are known to suit an LP64 backend. */
static void keep_own_blas(const process *all, const object *file) {
  if (WIDTH_BITS == 32 && standard_blas_of(file)) return;
  scope own = closure_of(all, file);
  const object *blas = first_definer(&own, "dcopy_");
  if (blas && !is_backend(blas)) rebind(file, instead_of_backend, &(newcomer){all, &own});
  free(own.objects);
}
#endif

#if defined(ADAPTED) || defined(WIDTH_BITS)
__asm__(".globl _start"); /* for archive.py */

static int count_loads(struct dl_phdr_info *info, size_t size, void *count) {
  *(unsigned long long *)count = info->dlpi_adds;
  return 1;
}

/* Whatever a program opens later keeps its own ABI. Each library's _init calls this hook of gprof's
   before any constructor, under the loader's lock. Only a program exports it: see archive.py. */
__attribute__((weak, visibility("default"))) void __gmon_start__(void) {
  static unsigned long long seen;
  unsigned long long loads = 0;
  /* A swap or a profile has the same hook, which this one hides. */
  void (*theirs)(const void *) = loader_find(RTLD_DEFAULT, "blasprobe_starting");
  if (theirs) theirs(__builtin_return_address(0));
  dl_iterate_phdr(count_loads, &loads);
  unsigned long long added = seen ? loads - seen : 0; /* the first call is at the start */
  seen = loads;
  if (!added) return;
  process all = this_process();
  for (size_t i = added < all.count ? all.count - added : 1; i < all.count; i++) {
#ifdef ADAPTED
    keep_convention(&all, &all.objects[i]);
#endif
#ifdef WIDTH_BITS
    keep_own_blas(&all, &all.objects[i]);
#endif
  }
  free(all.objects);
}
#endif

__attribute__((constructor(101))) static void blasprobe_start(void) {
  __asm__ volatile("" : : "r"(BUILD_MARK)); /* so that no linker drops it */
  set_variables();
  require_variables();
  promote_dependencies();
#ifdef THREAD_SETTERS
#define SETTER(name, reference) add_thread_setter(reference);
  THREAD_SETTERS
#endif
#if defined(WIDTH_BITS) || defined(ADAPTED)
  process all = this_process();
  const object *self = object_holding(&all, (const void *)blasprobe_start);
#ifdef WIDTH_BITS
  KEEP_EARLY_BINDING();
  if (self) require_one_width(&all, self, bind_own_backend(&all, self, 1));
#endif
#ifdef ADAPTED
  if (self) keep_conventions(&all, self);
#endif
  free(all.objects);
#endif
}
