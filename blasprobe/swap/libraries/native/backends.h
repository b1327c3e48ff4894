/* Opens a backend when one of its routines is first called. */
#include <pthread.h>
#include <time.h>

/* Work with the loader shares this lock and fork takes it alone, so no child inherits half a
   library. The loader itself keeps such work apart, and some may start inside its own lock. */
static pthread_rwlock_t loading = PTHREAD_RWLOCK_INITIALIZER;

typedef struct {
  int is_locked, cancel;
} section;

static section enter_section(void) {
  section entered;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &entered.cancel);
  entered.is_locked = pthread_rwlock_rdlock(&loading) == 0;
  return entered;
}

static void leave_section(section entered) {
  if (entered.is_locked) pthread_rwlock_unlock(&loading);
  pthread_setcancelstate(entered.cancel, 0);
}

typedef struct {
  unsigned backend;
  void *handle; /* on its anchor */
} opened_backend;

/* Under the loader's lock, so that no plug-in comes while the files still have their sonames. */
static void open_files(void *context) {
  opened_backend *opened = context;
  size_t earlier = object_count();
  note_lock_taken(0);
  blockage->is_opening_backend++;
#define PUBLIC(number, name) \
  if (opened->backend == number) loader_open(name, RTLD_GLOBAL);
#define ANCHOR(number, path) \
  if (opened->backend == number) opened->handle = loader_open(path, RTLD_LOCAL);
#define PROMOTED(number, name) \
  if (opened->backend == number) loader_promote(name);
  OPENING
  hide_backend(opened->handle, earlier);
  blockage->is_opening_backend--;
}

static void *open_backend(unsigned backend) {
  section entered = enter_section();
  opened_backend opened = {backend};
  with_loader_locked(open_files, &opened);
  void (*start_threads)(void *) = loader_require(opened.handle, "blasprobe_start_threads");
  start_threads(opened.handle);
  leave_section(entered);
  return opened.handle;
}

/* pthread_atfork would be too late: handlers that a backend registers during a fork are not run. */
pid_t fork(void) {
  static void *next;
  pid_t (*real)(void) = loader_next(&next, "fork");
  /* The wait has a limit because the load may itself be waiting for this thread. */
  struct timespec limit;
  clock_gettime(CLOCK_REALTIME, &limit);
  limit.tv_sec += 10;
  int locked = pthread_rwlock_timedwrlock(&loading, &limit) == 0;
  pid_t child = real();
  if (child == 0)
    loading = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
  else if (locked)
    pthread_rwlock_unlock(&loading);
  return child;
}
