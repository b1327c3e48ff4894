/* The forwarding library. forwarder.c.j2 has the tables.

   It exports an entry for each routine, to which the loader binds every caller in every process.
   On the first call, a reference is bound again: to the route to the backend if its object has the
   ABI that the route expects, and otherwise to the library that would have served it. So one
   process may hold callers of both kinds.

   The stubs' slots are those of the routes, then of the entries, and then of the tags. */

extern HIDDEN const int32_t blasprobe_routes[ROUTES]; /* each relative to itself */

static const char *symbol_of(unsigned route) { return symbols + expectations[route].symbol; }

/* ROUTES if there is none. The symbols are sorted. */
static unsigned route_named(const char *symbol) {
  unsigned low = 0, high = ROUTES;
  while (low < high) {
    unsigned middle = (low + high) / 2;
    int order = strcmp(symbol, symbol_of(middle));
    if (!order) return middle;
    if (order < 0)
      high = middle;
    else
      low = middle + 1;
  }
  return ROUTES;
}

static void stop(const char *symbol, const char *cause) {
  LOADER_STOP("%s calls %s, %s", program_invocation_short_name, symbol, cause);
}

static void *start_of(unsigned route) {
  return (char *)&blasprobe_routes[route] + blasprobe_routes[route];
}

static int read_generation(struct dl_phdr_info *info, size_t size, void *generation) {
  *(uint64_t *)generation = info->dlpi_adds + info->dlpi_subs;
  return 1;
}

/* A number that grows whenever an object is loaded or unloaded. */
static uint64_t generation(void) {
  uint64_t number;
  dl_iterate_phdr(read_generation, &number);
  return number;
}

// clang-format off: each needs those above it
#include "blockage.h"
#include "loads.h"
#include "sonames.h"
#include "backends.h"
#include "providers.h"
#include "verdicts.h"
#include "old_libraries.h"
#include "tags.h"
#include "callers.h"
// clang-format on

void blasprobe_starting(const void *inside) {
  int error = errno;
  see_new_objects();
  prepare_for(inside);
  errno = error;
}

/* For callers that keep an entry's address. It holds until an object is loaded or unloaded. */
typedef struct memo {
  uint64_t generation;
  const void *return_address; /* null for any */
  void *function;
  const struct memo *next;
} memo;

static void *function_for(unsigned route, const void *return_address) {
  static const memo *memos[ROUTES];
  section entered = enter_section();
  uint64_t now = generation();
  const memo *first = __atomic_load_n(&memos[route], __ATOMIC_ACQUIRE), *known;
  if (first && first->generation != now) first = 0;
  for (known = first; known; known = known->next)
    if (!known->return_address || known->return_address == return_address) break;
  decision call = {route, return_address, .function = known ? known->function : 0};
  if (!known) settle(&call);
  if (call.holds_for == ANY_CALLER_EVER) {
    __atomic_store_n(&blasprobe_slots[ROUTES + route], call.function, __ATOMIC_RELEASE);
  } else if (call.holds_for != THIS_CALL) {
    memo *newest = allocated(malloc(sizeof *newest));
    if (call.holds_for == ANY_CALLER) return_address = 0;
    *newest = (memo){now, return_address, call.function, first};
    __atomic_store_n(&memos[route], newest, __ATOMIC_RELEASE);
  }
  leave_section(entered);
  return call.function;
}

static void *function_for_tag(unsigned tag) {
  decision call = {tags[tag].route, tags[tag].caller, blasprobe_entries[ROUTES + tag],
                   tags[tag].original};
  section entered = enter_section();
  settle(&call);
  leave_section(entered);
  if (call.holds_for == ANY_CALLER_EVER)
    __atomic_store_n(&blasprobe_slots[2 * ROUTES + tag], call.function, __ATOMIC_RELEASE);
  return call.function;
}

__attribute__((noinline)) static void *resolve(unsigned slot, const void *return_address) {
  int error = errno;
  void *function;
  if (slot >= 2 * ROUTES) {
    function = function_for_tag(slot - 2 * ROUTES);
  } else if (slot >= ROUTES) {
    function = function_for(slot - ROUTES, return_address);
  } else if (!(function = prepared_target(slot))) {
    if (!(function = __atomic_load_n(&blasprobe_slots[slot], __ATOMIC_ACQUIRE)))
      __atomic_store_n(&blasprobe_slots[slot], function = target_of(slot), __ATOMIC_RELEASE);
    follow_threads(slot);
  }
  errno = error;
  return function;
}

HIDDEN void *blasprobe_resolve(unsigned slot, const void *return_address) {
  /* Every call comes here if its old library's count can only be had from a function. */
  if (slot < ROUTES && !olds[slot].counter && olds[slot].getter) {
    void *function = __atomic_load_n(&blasprobe_slots[slot], __ATOMIC_ACQUIRE);
    int count = function ? olds[slot].getter() : 0;
    if (function && (count <= 0 || count == blasprobe_counts[routes[slot].backend]))
      return function;
  }
  return resolve(slot, return_address);
}

/* For the profiler, which stands in front of the entries. Null if there is none of that name. */
void *blasprobe_function_for(const char *symbol, const void *return_address) {
  unsigned route = route_named(symbol);
  return route < ROUTES ? function_for(route, return_address) : 0;
}

/* For a facade and the profiler, which bind their callers themselves: the route that takes the
   place of a routine of the library at this address. Null if there is none. */
void *blasprobe_redirected(const char *symbol, const void *library) {
  decision call = {route_named(symbol), .original = library};
  if (call.route == ROUTES) return 0;
  section entered = enter_section();
  with_loader_locked(decide, &call);
  leave_section(entered);
  return call.function == start_of(call.route) ? call.function : 0;
}

/* For a facade, before it asks that: whether this call must stay with the library at this address,
   because the loader cannot be had. */
int blasprobe_must_stay(const char *symbol, const void *library) {
  decision call = {route_named(symbol), .original = library};
  if (!loader_is_blocked()) return 0;
  if (call.route < ROUTES) dl_iterate_phdr(decide_unlocked, &call);
  return 1;
}
