/* Sees each object as it is loaded, before its constructors run. */
#include <errno.h>

#include "objects.h"

/* The code that includes this file defines it. It must not call the object. */
static void on_load(const process *all, const object *file, int is_plugin);

/* And this, which calls see_new_objects. The object that holds the address is about to start. */
void blasprobe_starting(const void *inside);

static int read_additions(struct dl_phdr_info *info, size_t size, void *additions) {
  *(uint64_t *)additions = info->dlpi_adds;
  return 1;
}

static void see_new_objects(void) {
  static uint64_t seen;
  uint64_t earlier = seen;
  dl_iterate_phdr(read_additions, &seen);
  if (seen == earlier) return;
  process all = this_process();
  size_t added = seen - earlier < all.count ? seen - earlier : all.count;
  for (size_t i = all.count - added; i < all.count; i++)
    on_load(&all, &all.objects[i], earlier != 0);
  free(all.objects);
}

/* The start-up code of every object calls this if it exists: once all that came with the object is
   relocated, and under the loader's lock. A program that gprof measures may have its own. */
void __gmon_start__(void) { blasprobe_starting(__builtin_return_address(0)); }

static void *instead_of_dlsym(const char *name, const void *bound, void *look_up) {
  return strcmp(name, "dlsym") ? 0 : look_up;
}

/* A library such as Julia's libblastrampoline finds each routine with dlsym on a BLAS's own handle,
   which no preload can answer. So it gets another dlsym. Returns whether it is such a library. */
static int take_lookups(const object *file, void *(*look_up)(void *, const char *)) {
  int is_one = 0;
#define LOOKS_UP(mark) is_one |= defined_in(file, mark) != 0;
  LOOKERS
  if (is_one) rebind(file, instead_of_dlsym, look_up);
  return is_one;
}
