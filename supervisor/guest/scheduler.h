// Runs many blocking calls on one thread. Each call has a fiber, and yields whenever it would wait.
// The blocking and asynchronous forms of a call can therefore share one implementation.
//
// Code that may run as a task must wait only through wait.h and sync.h, and must not hold a
// std::mutex while it waits.

#pragma once

#include <poll.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "base/spinner.h"
#include "supervisor/guest/fiber.h"
#include "supervisor/guest/host_fd.h"
#include "supervisor/guest/wait.h"

namespace spotter::internal {

class Scheduler;

// A function that a Scheduler is running. The Task is valid until that function returns.
class Task {
 public:
  // Null outside a task.
  static Task* Current();

  // Waits like ppoll(), but also returns after a Wake(). Only the task itself may call this.
  int Poll(std::span<pollfd> fds, absl::Duration timeout);

  // Wake(), Interrupt() and interrupted() are thread-safe.
  void Wake();
  // From now on, every cancellable Deadline of the task counts as cancelled.
  void Interrupt();
  bool interrupted() const { return interrupted_; }

 private:
  friend Scheduler;
  Task(Scheduler& scheduler, std::unique_ptr<Fiber> fiber)
      : scheduler_(scheduler), fiber_(std::move(fiber)) {}

  Scheduler& scheduler_;
  const std::unique_ptr<Fiber> fiber_;
  std::atomic<bool> interrupted_ = false;
  std::atomic<bool> woken_ = false;
  // What the task is waiting for, and how many of `fds_` are ready.
  std::span<pollfd> fds_;
  Deadline deadline_{absl::ZeroDuration()};
  int ready_ = 0;
};

// Thread-safe.
class Scheduler {
 public:
  // The tasks run either in Run(), on a thread of its own, or in RunAll(), on the caller's thread.
  enum Mode { kOwnThread, kCallersThread };

  // `wake_fd` is an eventfd.
  explicit Scheduler(HostFd wake_fd, Mode mode = kOwnThread)
      : wake_fd_(std::move(wake_fd)), mode_(mode) {}

  // `body` must not throw. Fails with SYSTEM if there is no memory for its stack.
  absl::Status Spawn(absl::AnyInvocable<void()> body);

  // Runs tasks, and returns after Stop() once none is left.
  void Run();
  void Stop();

  // Runs every task that has been spawned to its end. The thread's Heartbeat goes on meanwhile.
  void RunAll();
  // Interrupts every task, and then runs each to its end, as RunAll() does.
  void CancelAll();

 private:
  friend Task;

  void WakeLoop() const;
  // Moves newly spawned tasks to `running_`. Returns false when Run() should return.
  bool AcceptNewTasks();
  void ResumeDueTasks();
  void PollTasks();

  const HostFd wake_fd_;
  const Mode mode_;
  // Only the thread that runs the tasks uses the next four members.
  Spinner spinner_{mode_ == kCallersThread};
  std::vector<std::unique_ptr<Task>> running_;
  std::vector<pollfd> fds_;
  // Maps a descriptor to its index in `fds_`.
  std::vector<size_t> places_;

  std::mutex mutex_;
  std::vector<std::unique_ptr<Task>> arriving_;
  std::vector<std::unique_ptr<Task>> idle_;
  bool stopping_ = false;
};

}  // namespace spotter::internal
