/* Tells whether a plug-in's constructor keeps the loader from this thread.

   A constructor runs under the loader's lock, which a first call needs. If the constructor waits
   for the calling thread, neither could go on. The lock cannot be tried, so a spare thread waits
   for it in the caller's place. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

#include "lock.h"

enum { PATIENCE_MS = 2000 };

/* Exported, so that a profiler and the forwarding library behind it have one between them. */
struct {
  _Atomic pthread_t loading_thread; /* of the last plug-in, until the lock is seen free */
  _Atomic pid_t loading_process;    /* a forked child has the lock anew */
  _Atomic int64_t deadline;         /* for the spare thread; zero if none is waiting */
  _Atomic unsigned unlockings;      /* how often the lock was seen free */
  _Atomic int is_opening_backend;   /* that ends by itself, however long it takes */
} blasprobe_blockage;
#define blockage (&blasprobe_blockage)

static void note_plugin(void) {
  if (blockage->is_opening_backend) return;
  blockage->loading_process = getpid();
  blockage->loading_thread = pthread_self();
  blockage->deadline = 0;
}

/* Under the lock. The thread that loads a plug-in may take it again, and that proves nothing. */
static void note_lock_taken(void *unused) {
  if (blockage->loading_thread != pthread_self())
    blockage->loading_thread = 0, blockage->unlockings++;
}

static void *await_lock(void *unused) {
  with_loader_locked(note_lock_taken, 0);
  return 0;
}

static int start_spare_thread(void) {
  sigset_t all, usual;
  pthread_t thread;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &usual); /* signals are the program's */
  int is_started = !pthread_create(&thread, 0, await_lock, 0);
  pthread_sigmask(SIG_SETMASK, &usual, 0);
  if (is_started) pthread_detach(thread);
  return is_started;
}

static int loader_is_blocked(void) {
  unsigned earlier = blockage->unlockings;
  pthread_t thread = blockage->loading_thread;
  if (!thread || thread == pthread_self() || blockage->loading_process != getpid()) return 0;
  for (; blockage->unlockings == earlier; usleep(200)) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    int64_t now = time.tv_sec * 1000 + time.tv_nsec / 1000000, until = blockage->deadline;
    if (until && blockage->is_opening_backend) {
      blockage->deadline = now + PATIENCE_MS;
    } else if (until) {
      if (now > until) return 1;
    } else if (!atomic_exchange(&blockage->deadline, now + PATIENCE_MS) && !start_spare_thread()) {
      blockage->deadline = 0;
      return 0;
    }
  }
  return 0;
}
