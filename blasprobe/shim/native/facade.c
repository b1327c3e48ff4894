/* Opens the backend privately, behind the stubs of resolver.c.

   The anchor's name is this library's second DT_NEEDED entry. The loader never opens it by that,
   since the first entry is an empty library with the same soname. A tool such as auditwheel does
   follow it, and so takes the backend along. */
#include <limits.h>

#include "objects.h"
#include "start.h"

static void *anchor;
static const void *anchor_address;

/* A first call must not need the loader: a constructor may hold that, and wait for the caller. */
static scope backend_files, preloads;
/* Of the forwarding library of a swap, as its forwarder.c describes them. */
static void *(*redirected)(const char *name, const void *library);
static int (*must_stay)(const char *name, const void *library);

/* A program may have error handlers of its own. These references make a linker export them. */
#define HANDLER(standard, own, slot) extern void standard(void) __attribute__((weak));
HANDLERS
#undef HANDLER

static void *programs_handler(const process *all, void (*handler)(void)) {
  const object *owner = handler ? object_holding(all, (void *)handler) : 0;
  return owner && !is_blas(owner) ? (void *)handler : 0;
}

static void *handler_for(const char *name, const void *bound, void *all) {
#define HANDLER(standard, own, slot) \
  if (!strcmp(name, own)) return programs_handler(all, standard);
  HANDLERS
#undef HANDLER
  return 0;
}

static void install_handlers(const process *all) {
  int has_any = 0;
#define HANDLER(standard, own, slot) \
  if (programs_handler(all, standard)) has_any = 1, blasprobe_slots[slot] = standard;
  HANDLERS
#undef HANDLER
  if (!has_any) return;
  const object **files = backend_files.objects;
  for (size_t i = 0; i < backend_files.count; i++)
    if (files[i] >= files[0]) rebind(files[i], handler_for, (void *)all);
}

static void find_preloads(const process *all) {
  if (!getenv("LD_PRELOAD")) return;
  redirected = loader_find(RTLD_DEFAULT, "blasprobe_redirected");
  must_stay = loader_find(RTLD_DEFAULT, "blasprobe_must_stay");
  preloads.objects = allocated(malloc(all->count * sizeof *preloads.objects));
  for (const object *file = all->objects; file < all->objects + all->count; file++)
    if (is_preloaded(file->path) && (is_blas(file) || defined_in(file, "dcopy_")) &&
        loader_hold(file->path))
      preloads.objects[preloads.count++] = file;
}

/* One of the functions that set and read the backend's number of threads, or null. */
static void *backend_function(const char *name) {
  void *function = strncmp(name, "omp_", 4) ? 0 : loader_find(RTLD_DEFAULT, name);
  return function ? function : loader_find(anchor, name);
}

__attribute__((constructor(101))) static void load_backend(void) {
  if (anchor) return;
  char path[PATH_MAX];
  process all = this_process();
  const object *self = object_holding(&all, generated);
  int folder = file_name(self->path) - self->path;
  snprintf(path, sizeof path, "%.*s%s", folder, self->path, file_name(needed(self, 1)));
  free(all.objects);

  set_variables();
  anchor = loader_open(path, RTLD_LOCAL);
  anchor_address = loader_require(anchor, "blasprobe_anchor");
  promote_dependencies();
#ifdef THREAD_SETTERS
#define SETTER(name, reference) add_thread_setter(backend_function(name));
  THREAD_SETTERS
#endif
  all = this_process(); /* kept, for the scopes */
  backend_files = closure_of(&all, object_holding(&all, anchor_address));
  find_preloads(&all);
  install_handlers(&all);
}

static void *open_backend(unsigned backend) {
  load_backend();
  require_variables();
  return anchor;
}

/* Empty for a routine whose result another library might return in another way. */
static const char *plain_name(unsigned route) {
  const char *name = PLAIN_NAMES;
  while (route--) name += strlen(name) + 1;
  return name;
}

/* A preload is a deliberate swap, and takes effect here too if it has this width. */
static void *substitute(const char *name) {
  if (redirected) return redirected(name, generated);
  void *dcopy = first_in(&preloads, "dcopy_");
  return dcopy && integer_bits(dcopy) == WIDTH_BITS ? first_in(&preloads, name) : 0;
}

HIDDEN void *blasprobe_resolve(unsigned route, const void *caller) {
  int error = errno;
  backend_of(route);
  const char *name = preloads.count || redirected ? plain_name(route) : "";
  int is_final = !(must_stay && must_stay(name, generated));
  void *function = *name && is_final ? substitute(name) : 0;
  int is_logged = must_stay && is_final; /* a swap's report reads the loader's log */
  if (!function && !is_logged) function = first_in(&backend_files, targets + routes[route].target);
  if (!function) function = target_of(route);
  if (is_final) __atomic_store_n(&blasprobe_slots[route], function, __ATOMIC_RELEASE);
  errno = error;
  return function;
}

typedef struct {
  const process *all;
  const object *facade;
  const scope *linked; /* the program or plug-in that links it, and what that needs */
  scope own;           /* the library and what it needs */
  int takes_backend;   /* it was built for whichever BLAS the system has */
} client;

/* A preload is deliberate, and stays. A forwarding library is asked instead. */
static int is_swapped(const process *all, const char *name) {
  for (const object *file = all->objects; file < all->objects + all->count; file++)
    if (defined_in(file, name))
      return is_preloaded(file->path) && !defined_in(file, "blasprobe_redirected");
  return 0;
}

static void *routine_for(const char *name, const void *bound, void *context) {
  const client *library = context;
  char private_name[128];
  if (snprintf(private_name, sizeof private_name, PREFIX "%s", name) >= sizeof private_name)
    return 0;
  void *ours = defined_in(library->facade, private_name);
  if (!ours || strstr(name, "xerbla") || is_swapped(library->all, name)) return 0;
  void *usual = library->takes_backend ? ours : first_in(&library->own, name);
  if (!usual) usual = first_in(library->linked, name);
  void *other = usual && redirected ? redirected(name, usual) : 0;
  return other ? other : usual;
}

/* Called as a program or plug-in starts that links libraries which were built earlier. Each of
   those gets the backend if it asks for the system's BLAS, and otherwise the BLAS that it names. */
void ADOPT(const void *inside_caller) {
  load_backend();
  process all = this_process();
  const object *facade = object_holding(&all, generated);
  scope backend = closure_of(&all, object_holding(&all, anchor_address));
  scope linked = closure_of(&all, object_holding(&all, inside_caller));
  for (size_t i = 1; i < linked.count; i++) {
    const object *file = linked.objects[i];
    if (file == facade || is_in(&backend, file)) continue;
    int takes_backend = WIDTH_BITS == 32 && standard_blas_of(file);
    client library = {&all, facade, &linked, closure_of(&all, file), takes_backend};
    rebind(file, routine_for, &library);
    free(library.own.objects);
  }
  free(linked.objects);
  free(backend.objects);
  free(all.objects);
}
