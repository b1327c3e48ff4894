#include "team.h"

#include <pthread.h>
#include <signal.h>

#include "stacks.h"
#include "views.h"

namespace blasprobe {
namespace {

struct Job {
  void (*work)(void*);
  void* context;
  int seats, helping;
  Job* next;
};

// Helpers sleep between jobs, since the host's own threads need the same cores.
struct Pool {
  pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t posted = PTHREAD_COND_INITIALIZER, left = PTHREAD_COND_INITIALIZER;
  Job* jobs = nullptr;
  int size = 0;
} pool;

blasprobe_ad_parallel* hosts_team;

// A child has none of its parent's threads, and GNU OpenMP would wait for them for ever.
bool is_forked;

__attribute__((constructor)) void watch_forks() {
  pthread_atfork(nullptr, nullptr, [] { pool = {}, is_forked = true; });
}

void* help(void*) {
  pthread_mutex_lock(&pool.lock);
  for (;;) {
    Job* job = pool.jobs;
    while (job && !job->seats) job = job->next;
    if (!job) {
      pthread_cond_wait(&pool.posted, &pool.lock);
      continue;
    }
    --job->seats, __atomic_add_fetch(&job->helping, 1, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&pool.lock);
    job->work(job->context);
    pthread_mutex_lock(&pool.lock);
    if (!__atomic_sub_fetch(&job->helping, 1, __ATOMIC_RELEASE)) pthread_cond_broadcast(&pool.left);
  }
}

// If the system refuses a thread, the others do its share.
void grow_to(int size) {
  sigset_t all, mask;  // signals are for the program's own threads
  sigfillset(&all), pthread_sigmask(SIG_SETMASK, &all, &mask);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_attr_setstacksize(&attributes, 8 << 20);  // Fortran keeps large arrays there
  pthread_t thread;
  while (pool.size < size && !pthread_create(&thread, &attributes, help, nullptr)) ++pool.size;
  pthread_attr_destroy(&attributes);
  pthread_sigmask(SIG_SETMASK, &mask, nullptr);
}

void post(Job& job) {
  const int seats = job.seats;
  pthread_mutex_lock(&pool.lock);
  if (pool.size < seats) grow_to(seats);
  job.next = pool.jobs, pool.jobs = &job;
  pthread_mutex_unlock(&pool.lock);
  for (int i = 0; i < seats; ++i) pthread_cond_signal(&pool.posted);
}

// A helper that has not woken yet is not waited for.
void withdraw(Job& job) {
  pthread_mutex_lock(&pool.lock);
  Job** link = &pool.jobs;
  while (*link != &job) link = &(*link)->next;
  *link = job.next;
  pthread_mutex_unlock(&pool.lock);
  // The others' last shares usually end sooner than this thread could sleep and wake.
  for (int spins = 0; spins < 100'000; ++spins) {
    if (!__atomic_load_n(&job.helping, __ATOMIC_ACQUIRE)) return;
  }
  pthread_mutex_lock(&pool.lock);
  while (__atomic_load_n(&job.helping, __ATOMIC_ACQUIRE)) pthread_cond_wait(&pool.left, &pool.lock);
  pthread_mutex_unlock(&pool.lock);
}

void take_a_seat(void* posted) {
  Job& job = *static_cast<Job*>(posted);
  if (__atomic_fetch_sub(&job.seats, 1, __ATOMIC_RELAXED) >= 0) job.work(job.context);
}

}  // namespace

void work_together(void (*work)(void*), void* context, int threads, bool on_hosts_team) {
  Job job{work, context, smaller(threads, kMostThreads) - 1, 0, nullptr};
  blasprobe_ad_parallel* const team = __atomic_load_n(&hosts_team, __ATOMIC_ACQUIRE);
  // For a smaller team than its last, OpenMP would end threads that the host must start again.
  if (on_hosts_team && team && !is_forked) return team(take_a_seat, &job, threads, 0);
  post(job);
  work(context);
  withdraw(job);
}

}  // namespace blasprobe

__attribute__((visibility("default"))) void blasprobe_ad_set_team(blasprobe_ad_parallel* parallel) {
  __atomic_store_n(&blasprobe::hosts_team, parallel, __ATOMIC_RELEASE);
}
