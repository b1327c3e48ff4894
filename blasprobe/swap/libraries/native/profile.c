/* Counts each call, and hands it to the function that it would have reached without this library.
   counters.py reads the counts, and profile.c.j2 has the tables. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <time.h>

#include "blockage.h"
#include "loads.h"
#include "providers.h"

const char blasprobe_profiler = 0; /* by which a forwarding library knows this one */

struct file {
  unsigned skipped; /* so many come before it, if it is not wanted for an address */
  uintptr_t address, start, end;
  const char *name;
};

static int matches(struct dl_phdr_info *info, size_t size, void *wanted) {
  struct file *file = wanted;
  file->name = info->dlpi_name;
  for (int at = 0; file->address && at < info->dlpi_phnum; at++) {
    file->start = info->dlpi_addr + info->dlpi_phdr[at].p_vaddr;
    file->end = file->start + info->dlpi_phdr[at].p_memsz;
    if (info->dlpi_phdr[at].p_type == PT_LOAD && file->start <= file->address &&
        file->address < file->end)
      return 1;
  }
  return !file->address && !file->skipped--;
}

/* In that file or those that it needs, but never in this library. The file then stays loaded. */
static void *defined_by(const char *file, const char *symbol) {
  void *handle = *file ? loader_hold(file) : 0;
  void *function = handle ? loader_find(handle, symbol) : 0;
  Dl_info theirs, ours;
  if (function && dladdr(function, &theirs) && dladdr(generated, &ours) &&
      theirs.dli_fbase == ours.dli_fbase)
    function = 0;
  if (handle && !function) dlclose(handle);
  return function;
}

/* dlopen inside dl_iterate_phdr could deadlock, so the list is walked anew for each file. */
static void *defined_by_any(const char *symbol) {
  void *function = 0;
  for (unsigned position = 0; !function; position++) {
    struct file file = {.skipped = position};
    if (!dl_iterate_phdr(matches, &file)) break;
    function = defined_by(file.name, symbol);
  }
  return function;
}

enum { TOKEN = 16 };

static struct shared {
  char token[TOKEN];
  unsigned threads;
  struct lane {
    _Alignas(64) int64_t under_way;
  } lanes[LANES];
  char used[LANES][(COUNTERS + 63) / 64 * 64];
  struct bucket {
    uint64_t calls, nanoseconds, sizes[3];
  } buckets[LANES][COUNTERS][BUCKETS];
} *shared;

static __thread struct lane *lane;
static __thread struct call *outermost;
static __thread void *innermost_function;

static void leave_lane(void) { lane = 0; }

static void attach(void) {
  const char *place = getenv(COUNTERS_VARIABLE);
  if (!place || strlen(place) < TOKEN) return;
  char token[TOKEN];
  int file = open(place + TOKEN, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
  void *memory = MAP_FAILED;
  /* The mapping keeps the lock, by which the report knows of processes that outlive it. */
  if (pread(file, token, TOKEN, 0) == TOKEN && !memcmp(token, place, TOKEN) &&
      !flock(file, LOCK_SH))
    memory = mmap(0, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (file >= 0) close(file);
  if (memory == MAP_FAILED) {
    dprintf(2, "blasprobe: the profile leaves out %s, which cannot reach its counters\n",
            program_invocation_short_name);
    return;
  }
  pthread_atfork(0, 0, leave_lane);
  shared = memory;
}

static void take_lane(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  int error = errno;
  pthread_once(&once, attach);
  if (shared)
    lane = &shared->lanes[__atomic_fetch_add(&shared->threads, 1, __ATOMIC_RELAXED) % LANES];
  errno = error;
}

static object self;
/* The code of the library through which an interpreter calls the BLAS that it has opened. */
static uintptr_t looker_start, looker_size;

/* In place of dlsym, so a miss leaves its error. */
static void *look_up(void *library, const char *symbol) {
  int is_opened = 0;
#define LIBRARY(path) is_opened |= library && library == loader_hold(path);
  OPENED
#undef LIBRARY
  void *original = dlsym(library, symbol), *stub = defined_in(&self, symbol);
  return original && stub && is_opened ? stub : original;
}

static void on_load(const process *all, const object *file, int is_plugin) {
  if (is_plugin) note_plugin();
  if (segment_holding(file, generated)) self = *file;
  if (!take_lookups(file, look_up)) return;
  for (unsigned i = 0; i < file->segment_count; i++)
    if (file->segments[i].p_type == PT_LOAD && file->segments[i].p_flags & PF_X)
      looker_start = file->base + file->segments[i].p_vaddr,
      looker_size = file->segments[i].p_memsz;
}

/* Of the forwarding library, if a swap stands behind this one. */
static void *(*forwarded)(const char *symbol, uintptr_t caller);

void blasprobe_starting(const void *inside) {
  static void (*next)(const void *);
  int error = errno;
  if (!self.path) {
    next = loader_find(RTLD_NEXT, "blasprobe_starting");
    forwarded = loader_find(RTLD_DEFAULT, "blasprobe_function_for");
  }
  if (next) next(inside);
  see_new_objects();
  errno = error;
}

typedef struct {
  const char *symbol;
  uintptr_t caller;
  void *function;
} unlocked_call;

/* For while a constructor keeps the loader. Inside dl_iterate_phdr no object can be unmapped. */
static int find_unlocked(struct dl_phdr_info *info, size_t size, void *context) {
  unlocked_call *call = context;
  process all = this_process();
  const object *caller = object_holding(&all, (void *)call->caller);
  footing = UNLOCKED;
  const object *provider =
      provider_for(&all, object_holding(&all, generated), caller, call->symbol);
  for (const object *file = all.objects; !provider && file < all.objects + all.count; file++)
    if (defined_in(file, call->symbol) && !is_interposer(file)) provider = file;
  if (provider) call->function = defined_in(provider, call->symbol);
  free(all.objects);
  return 1;
}

/* Each module may have a library of its own behind one name. */
static struct binding {
  uintptr_t start, end; /* of the callers' code */
  void *function;
  struct binding *next;
} *bindings[SYMBOLS];

static void *bind_for(unsigned index, uintptr_t caller) {
  int error = errno;
  const char *symbol = names + symbols[index].name;
  if (loader_is_blocked()) {
    unlocked_call call = {symbol, caller, forwarded ? forwarded(symbol, caller) : 0};
    if (!call.function) dl_iterate_phdr(find_unlocked, &call);
    errno = error;
    if (call.function) return call.function;
  }
  struct binding found = {0, UINTPTR_MAX, 0, 0};
#define LIBRARY(path) \
  if (!found.function) found.function = defined_by(path, symbol);
  OPENED
  void *(*redirected)(const char *, void *) = loader_find(RTLD_DEFAULT, "blasprobe_redirected");
  void *route = found.function && redirected ? redirected(symbol, found.function) : 0;
  if (route) found.function = route;
  struct file file = {.address = caller};
  /* Under a swap, each caller has a verdict of its own. */
  if (!found.function && forwarded && (found.function = forwarded(symbol, caller))) {
    /* The caller stays loaded, so that no other comes to its addresses. */
    int is_known = dl_iterate_phdr(matches, &file);
    if (is_known && *file.name) loader_hold(file.name);
    found.start = is_known ? file.start : caller;
    found.end = is_known ? file.end : caller + 1;
  }
  if (!found.function) found.function = loader_find(RTLD_NEXT, symbol);
  if (!found.function && dl_iterate_phdr(matches, &file))
    found = (struct binding){file.start, file.end, defined_by(file.name, symbol), 0};
  /* After a tail call, or from generated code, the caller's file tells nothing. */
  if (!found.function && !(found.function = defined_by_any(symbol)))
    LOADER_STOP("no library of %s defines %s", program_invocation_short_name, symbol);
  struct binding *kept = malloc(sizeof found);
  if (kept) {
    *kept = found;
    while (!__atomic_compare_exchange_n(&bindings[index], &kept->next, kept, 0, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED)) {
    }
  }
  errno = error;
  return found.function;
}

static inline void *function_for(unsigned index, uintptr_t caller) {
  for (struct binding *b = __atomic_load_n(&bindings[index], __ATOMIC_ACQUIRE); b; b = b->next)
    if (b->start <= caller && caller < b->end) return b->function;
  return bind_for(index, caller);
}

static inline uint64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000ull + time.tv_nsec;
}

#define ADD(place, amount) __atomic_fetch_add(&(place), amount, __ATOMIC_RELAXED)
#define SEAL(call) ~(uintptr_t)(call)

extern HIDDEN const char blasprobe_measured[], blasprobe_measured_end[];

HIDDEN void *blasprobe_enter(struct call *call, unsigned index, const uint64_t *stack,
                             uintptr_t caller) {
  const struct symbol *symbol = &symbols[index];
  /* After a routine's tail call, the return address is that of its own stub. */
  if ((uintptr_t)blasprobe_measured <= caller && caller < (uintptr_t)blasprobe_measured_end)
    caller = (uintptr_t)innermost_function;
  call->outer_function = innermost_function;
  void *function = innermost_function = function_for(index, caller);
  call->stack_words = symbol->words > REGISTERS ? (symbol->words - REGISTERS + 1) & ~1u : 0;
  call->bucket = 0;
  if (outermost) {
    /* A routine's own calls are part of it, unless an error handler has jumped out of it. */
    if (outermost > call && outermost->seal == SEAL(outermost)) return function;
    if (lane) ADD(lane->under_way, -1);
    outermost = 0;
  }
  if (!lane) take_lane();
  /* The calls that return to the looker are its own trials. It only jumps to the program's. */
  if (!lane || caller - looker_start < looker_size) return function;

  uint64_t sizes[3] = {0};
  for (int at = 0; at < 3 && symbol->sizes[at]; at++)
    sizes[at] = size_at(symbol, symbol->sizes[at] - 1, call, stack);
  unsigned place = 63 - __builtin_clzll(sizes[0] | sizes[1] | sizes[2] | 1);
  size_t number = lane - shared->lanes;
  call->bucket = &shared->buckets[number][symbol->counter][place < BUCKETS ? place : BUCKETS - 1];
  shared->used[number][symbol->counter] = 1;
  memcpy(call->bucket->sizes, sizes, sizeof sizes);
  ADD(call->bucket->calls, 1);
  ADD((call->lane = lane)->under_way, 1);
  call->seal = SEAL(call);
  outermost = call;
  call->start = now();
  return function;
}

HIDDEN void blasprobe_leave(struct call *call) {
  innermost_function = call->outer_function;
  if (!call->bucket) return;
  ADD(call->bucket->nanoseconds, now() - call->start);
  ADD(call->lane->under_way, -1);
  outermost = 0;
}
