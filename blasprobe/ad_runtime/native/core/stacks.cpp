// A rule over a whole stack, which threads divide among themselves.
#include "stacks.h"

#include <fenv.h>
#include <pthread.h>
#include <string.h>
#include <time.h>

#include "backend_threads.h"
#include "entry.h"
#include "team.h"
#include "walk.h"

namespace blasprobe::python {
namespace {

// A matrix with this many entries gets the backend's threads, in a stack as it does alone.
constexpr Int kLarge = 512 * 512;
// No backend starts threads for fewer, so its own need not be held.
constexpr Int kNeverThreaded = 32 * 32;
// With this many, two matrices are worth two threads. Smaller ones are timed first.
constexpr Int kCostly = 128 * 128;

// In nanoseconds: how long the first matrices are timed; the work that repays waking one more
// thread; and the least that a thread takes at a time.
constexpr Int kTrial = 4'000, kWorthAThread = 50'000, kShare = 8'000;

Int now() {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * Int{1'000'000'000} + time.tv_nsec;
}

// The first matrix at which something happened.
struct Event {
  void take_if_earlier(const Event& other) {
    if (other.position < position) *this = other;
  }

  Int position = INT64_MAX;
  Status status = kOk;
  const char* culprit = "";
};

struct Outcome {
  void merge(const Outcome& other) {
    tie.take_if_earlier(other.tie), failure.take_if_earlier(other.failure);
    stop.take_if_earlier(other.stop);
  }

  Event tie, failure, stop;  // the last is a failure after which nothing more is tried
};

class Division {
 public:
  Division(const Function& function, const blasprobe_ad_operand* operands, unsigned options)
      : function_(function), operands_(operands), options_(options) {}

  Status run(Int& failed) {
    RETURN_UNLESS_OK(walk_.prepare(function_, operands_, options_));
    end_ = length_ = walk_.length();
    const int allowed = options_ / BLASPROBE_AD_THREADS(1);
    // This must not depend on the number of threads, since a backend's own change its rounding.
    const bool divides =
        length_ > 1 && walk_.most_entries() < (can_be_held() ? kLarge : kNeverThreaded);
    const int threads = !divides || !has_independent_parts() ? 1
                        : allowed                            ? allowed
                                                             : usual_threads();
    const ThreadLimit limit(divides ? 1 : allowed);
    const Settings callers = adopt(settings_for_rules());
    threads > 1 ? divide_among(threads) : go_through(walk_, {0, length_}, outcome_);
    adopt(callers);
    const Event& first = outcome_.failure.status ? outcome_.failure : outcome_.tie;
    if (first.status && walk_.has_axes()) failed = first.position;
    const Event& decisive = outcome_.stop.status ? outcome_.stop : first;
    return decisive.status ? refuse(decisive.culprit, decisive.status) : kOk;
  }

 private:
  // What a rule reads from the thread that runs it.
  struct Settings {
    Stack stack;
    blasprobe_ad_ties ties;
    const char* reads;
  };

  static Settings adopt(Settings settings) {
    exchange(settings.stack, this_stack), exchange(settings.ties, this_thread_ties);
    exchange(settings.reads, known_reads);
    return settings;
  }

  const Settings& settings_for_rules() {
    const bool is_invariant = options_ & BLASPROBE_AD_INVARIANT;
    return settings_ = {{options_, length_ > 1},
                        is_invariant ? BLASPROBE_AD_TIES_INVARIANT : BLASPROBE_AD_TIES_CHECKED,
                        known_reads};
  }

  bool has_independent_parts() const {
    for (int i = 0; i < function_.count; ++i) {
      if (function_.operands[i].kind != Kind::kOpaque || !operands_[i].data) continue;
      blasprobe_ad_function given;  // a caller's own function may not be thread-safe
      memcpy(&given, operands_[i].data, sizeof given);
      if (given.value) return false;
    }
    return kThreading.is_reentrant && !walk_.sums_over_stack();
  }

  void go_through(Walk& walk, Range range, Outcome& outcome) {
    for (Int position = range.begin; position < range.end; ++position) {
      const Status status = walk.step();
      if (status == kOk) continue;
      const Event event{position, status, blasprobe_ad_culprit()};
      (has_result(status) ? outcome.tie : outcome.failure).take_if_earlier(event);
      const bool is_numerical = status >= BLASPROBE_AD_NOT_POSITIVE_DEFINITE;
      if (has_result(status) || (is_numerical && options_ & BLASPROBE_AD_GO_ON)) continue;
      // Shares are dealt in order, so every earlier matrix is already in some thread's hands.
      __atomic_store_n(&end_, 0, __ATOMIC_RELAXED);
      return outcome.stop.take_if_earlier(event);
    }
  }

  // The clock decides only who does the work, and so cannot change a result.
  void divide_among(int threads) {
    Int each = kWorthAThread;
    if (walk_.most_entries() < kCostly) {
      const Int start = now();
      for (Int elapsed = 0; elapsed < kTrial && next_ < end_;) {
        const Range trial{next_, smaller(4 * next_ + 2, length_)};
        go_through(walk_, trial, outcome_);
        next_ = trial.end, elapsed = now() - start, each = elapsed / next_ + 1;
      }
    }
    const Int left = end_ - next_,
              worth = smaller<double>(left, double(left) * each / kWorthAThread);
    if (worth < 2) return go_through(walk_, {next_, end_}, outcome_);
    const bool on_hosts_team = options_ & BLASPROBE_AD_HOST_TEAM;
    threads_ = smaller<Int>(threads, worth), least_share_ = kShare / each + 1;
    caller_ = pthread_self(), fegetenv(&arithmetic_);
    work_together([](void* self) { static_cast<Division*>(self)->take_part(); }, this,
                  on_hosts_team ? threads : threads_, on_hosts_team);
    take_shares(walk_);  // in case no helper could get its workspace
  }

  void take_part() {
    if (pthread_equal(caller_, pthread_self())) return take_shares(walk_);
    Walk walk;
    if (__atomic_load_n(&next_, __ATOMIC_RELAXED) >= length_) return;
    if (walk.prepare(function_, operands_, options_)) return;
    const ThreadLimit limit(1);
    const Settings own = adopt(settings_);
    fenv_t own_arithmetic;  // a host may flush subnormal numbers to zero in some threads
    fegetenv(&own_arithmetic), fesetenv(&arithmetic_);
    take_shares(walk);
    fesetenv(&own_arithmetic), adopt(own);
  }

  // Shares shrink towards the end, so that the threads finish together.
  void take_shares(Walk& walk) {
    Outcome outcome;
    while (__atomic_load_n(&end_, __ATOMIC_RELAXED)) {
      const Int left = length_ - __atomic_load_n(&next_, __ATOMIC_RELAXED);
      const Int share = larger(least_share_, left / (8 * threads_));
      const Int begin = __atomic_fetch_add(&next_, share, __ATOMIC_RELAXED);
      if (begin >= length_) break;
      walk.seek(begin);
      go_through(walk, {begin, smaller(begin + share, length_)}, outcome);
    }
    pthread_mutex_lock(&lock_), outcome_.merge(outcome), pthread_mutex_unlock(&lock_);
  }

  const Function& function_;
  const blasprobe_ad_operand* const operands_;
  const unsigned options_;
  Walk walk_;  // the caller's
  Int length_, least_share_, threads_;
  Int next_ = 0, end_;  // what is yet to be dealt
  Settings settings_;
  fenv_t arithmetic_;
  pthread_t caller_;
  pthread_mutex_t lock_ = PTHREAD_MUTEX_INITIALIZER;
  Outcome outcome_;
};

template <class T>
void symmetrize(void* data, Int n, Int count) {
  constexpr Int kSide = 8;  // with a power of two between columns, a set of the cache holds no more
  for (T *a = static_cast<T*>(data), *end = a + count * n * n; a < end; a += n * n) {
    for (Int left = 0; left < n; left += kSide) {
      for (Int i = left; i < n; ++i) {
        for (Int j = left; j < smaller(left + kSide, i + 1); ++j) {
          const T mean = (a[i + j * n] + conjugate(a[j + i * n])) * Real<T>(0.5);
          a[j + i * n] = conjugate(mean), a[i + j * n] = mean;
        }
      }
    }
  }
}

}  // namespace
}  // namespace blasprobe::python

using namespace blasprobe;

__attribute__((visibility("default"))) int blasprobe_ad_find_rule(const char* symbol) {
  for (int i = 0; i < python::kFunctionCount; ++i) {
    if (!strcmp(python::kFunctions[i].symbol, symbol)) return i;
  }
  return -1;
}

__attribute__((visibility("default"))) int blasprobe_ad_over_stack(
    int rule, const blasprobe_ad_operand* operands, int count, unsigned options, int64_t* failed) {
  Int unwanted;
  if (!failed) failed = &unwanted;
  *failed = -1;
  Check check;
  if (rule < 0 || rule >= python::kFunctionCount || count != python::kFunctions[rule].count) {
    check.fail("rule");
  }
  RETURN_UNLESS_OK(check.status());
  return python::Division(python::kFunctions[rule], operands, options).run(*failed);
}

__attribute__((visibility("default"))) void blasprobe_ad_symmetrize(char precision, void* data,
                                                                    int64_t n, int64_t count) {
  (precision == 's'   ? python::symmetrize<float>
   : precision == 'd' ? python::symmetrize<double>
   : precision == 'c' ? python::symmetrize<ComplexFloat>
                      : python::symmetrize<ComplexDouble>)(data, n, count);
}
