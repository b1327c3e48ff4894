// The backend's own threads, and whether it may be called from several of ours.
#pragma once

namespace blasprobe {

// What backend.h says of them.
struct Threading {
  bool is_threaded, is_reentrant;
  enum Scope : char {
    kProcess,  // the setters act on every thread
    kThread,   // on the calling one
    kOverride  // the same, and they return the setting to restore
  } scope;
  const char* const* variables;  // by which a user limits threads; ends with null
};
extern const Threading kThreading;

// Its getter, then its setters. An address is null if there is no such function.
struct ThreadFunction {
  const char* symbol;
  void (*address)();
};
constexpr int kThreadFunctionCount = 3;
extern ThreadFunction thread_functions[kThreadFunctionCount];

// How many threads the user allows: the backend's setting, else a variable's, else the cores.
int usual_threads();

// Whether a ThreadLimit of 1 keeps the backend on the calling thread.
bool can_be_held();

// While it lasts, this thread may call the backend, which uses at most `most` threads; with 0, as
// many as it likes. A backend that is not reentrant is this thread's alone.
class ThreadLimit {
 public:
  explicit ThreadLimit(int most);
  ThreadLimit(const ThreadLimit&) = delete;
  ~ThreadLimit();

 private:
  bool is_in_force_ = false;
  int before_ = 0;
};

}  // namespace blasprobe
