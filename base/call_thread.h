#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "base/spinner.h"

namespace spotter::internal {

// One thread that runs other threads' calls, in turn. Thread-safe. It must be owned by a
// shared_ptr, and its last owner must not be a call that it is running.
class CallThread : public std::enable_shared_from_this<CallThread> {
 public:
  // The first Run() starts a thread, which ends with this object.
  CallThread() = default;
  // The thread `existing` does the work, while it is inside Work().
  explicit CallThread(std::thread::id existing) : id_(existing) {}
  CallThread(const CallThread&) = delete;
  CallThread& operator=(const CallThread&) = delete;
  ~CallThread();

  // The object whose call this thread is running, or null.
  static std::shared_ptr<CallThread> Current();

  // Returns once `call`, which must not throw, has run on the thread. RESOURCE_EXHAUSTED if the
  // thread could not be started.
  absl::Status Run(absl::FunctionRef<void()> call);

  // Lets a running call wait for `fd` without holding up other calls. Returns true once `fd` is
  // readable, and false once another call is waiting. `wake_fd` is an eventfd that does not block.
  bool AwaitReadable(int fd, int wake_fd, Spinner& spinner);

  // Runs calls until Stop().
  void Work();
  void Stop();

 private:
  struct Job {
    absl::FunctionRef<void()> call;
    bool done = false;
  };

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Job*> jobs_;
  bool stopping_ = false;
  // The eventfd that wakes AwaitReadable(), or -1.
  int wake_fd_ = -1;
  std::thread::id id_;
  std::thread own_thread_;
};

}  // namespace spotter::internal
