// Threads that help a caller with one piece of work.
#pragma once

namespace blasprobe {

// Some backends have workspace for only a few dozen callers at once.
constexpr int kMostThreads = 32;

// Calls work(context) on this thread, and on up to `threads` - 1 others that are free in time. So
// each call must go on until nothing is left to do. Returns once all have.
void work_together(void (*work)(void*), void* context, int threads, bool on_hosts_team);

}  // namespace blasprobe
