#include "backend_threads.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include "views.h"

namespace blasprobe {
namespace {

// A setting for the whole process is lowered by the first call that needs it, and restored by the
// last. `users` is what it was, or 0 while it is untouched.
struct Shared {
  pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  int holders = 0, users = 0, lowered = 0;
} shared;

pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
__thread int turns_held;  // a rule may call back into Python, and so come here again

// The calls that other threads were making never end in a child. Its next call restores the
// setting, which may start threads and so cannot be done here.
__attribute__((constructor)) void watch_forks() {
  pthread_atfork(nullptr, nullptr, [] {
    pthread_mutex_init(&shared.lock, nullptr), shared.holders = 0;
    if (!turns_held) pthread_mutex_init(&turn, nullptr);
  });
}

bool has_functions() { return thread_functions[0].address && thread_functions[1].address; }

int get() { return reinterpret_cast<int (*)()>(thread_functions[0].address)(); }

// Some take a long, and the others read half of it.
int set(long count) {
  int answer = 0;
  for (int i = 1; i < kThreadFunctionCount && thread_functions[i].address; ++i) {
    answer = reinterpret_cast<int (*)(long)>(thread_functions[i].address)(count);
  }
  return answer;
}

// A setting that the user has made meanwhile stands.
void restore_if_free() {
  if (shared.holders || !shared.users) return;
  if (get() == shared.lowered) set(shared.users);
  __atomic_store_n(&shared.users, 0, __ATOMIC_RELAXED);
}

bool join_holders(int most) {
  const int now = get();
  if (!most || (shared.users ? shared.users : now) <= most) return false;
  if (!shared.users) __atomic_store_n(&shared.users, now, __ATOMIC_RELAXED);
  if (now > most) set(shared.lowered = most);
  return ++shared.holders;
}

int cores_allowed() {
  cpu_set_t cores;
  int count = sched_getaffinity(0, sizeof cores, &cores) ? sysconf(_SC_NPROCESSORS_ONLN)
                                                         : CPU_COUNT(&cores);
  for (const char* const* name = kThreading.variables; *name; ++name) {
    const char* value = getenv(*name);
    if (value && atoi(value) > 0) count = smaller(count, atoi(value));
  }
  return count;
}

}  // namespace

int usual_threads() {
  if (has_functions()) {
    pthread_mutex_lock(&shared.lock);
    const int count = shared.users ? shared.users : get();
    pthread_mutex_unlock(&shared.lock);
    if (count > 0) return count;
  }
  static int known;  // as the backends do, the variables are read once
  if (!__atomic_load_n(&known, __ATOMIC_RELAXED)) {
    __atomic_store_n(&known, cores_allowed(), __ATOMIC_RELAXED);
  }
  return __atomic_load_n(&known, __ATOMIC_RELAXED);
}

bool can_be_held() { return !kThreading.is_threaded || has_functions(); }

ThreadLimit::ThreadLimit(int most) {
  if (!kThreading.is_reentrant && !turns_held++) pthread_mutex_lock(&turn);
  if (!has_functions()) return;
  if (kThreading.scope != Threading::kProcess) {
    is_in_force_ = most && (before_ = get()) > most;
    const int answer = is_in_force_ ? set(most) : 0;
    if (kThreading.scope == Threading::kOverride) before_ = answer;
  } else if (most || __atomic_load_n(&shared.users, __ATOMIC_RELAXED)) {
    pthread_mutex_lock(&shared.lock);
    restore_if_free();
    is_in_force_ = join_holders(most);
    pthread_mutex_unlock(&shared.lock);
  }
}

ThreadLimit::~ThreadLimit() {
  if (is_in_force_ && kThreading.scope != Threading::kProcess) {
    set(before_);
  } else if (is_in_force_) {
    pthread_mutex_lock(&shared.lock);
    shared.holders = larger(shared.holders - 1, 0);  // a fork may have come between
    restore_if_free();
    pthread_mutex_unlock(&shared.lock);
  }
  if (!kThreading.is_reentrant && !--turns_held) pthread_mutex_unlock(&turn);
}

}  // namespace blasprobe
