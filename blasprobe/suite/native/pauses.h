/* Threads that share one processor seldom meet in a race, since each is left running for thousands
 * of calls. A timer makes the calling thread pause wherever it is, so that another gets there. */
#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static __thread volatile sig_atomic_t is_pause_due;

static void take_pause(int number) {
  int error = errno;
  (void)number, nanosleep(&(struct timespec){0, 1000}, NULL);
  errno = error, is_pause_due = 0;
}

/* For before each call. The system calls are made directly, since an older glibc needs -lrt. */
static void pause_soon(void) {
  static __thread int timer = -1;
  if (timer < 0) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG};
    event._sigev_un._tid = syscall(SYS_gettid);
    sigaction(SIGURG, &(struct sigaction){.sa_handler = take_pause, .sa_flags = SA_RESTART}, NULL);
    if (syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer)) return;
  }
  if (is_pause_due) return;
  is_pause_due = 1;
  syscall(SYS_timer_settime, timer, 0, &(struct itimerspec){.it_value = {0, 10000}}, NULL);
}
