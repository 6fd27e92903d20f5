// Runs many blocking calls on one thread. Each has a fiber, and gives way whenever it would wait.
// So the library has one implementation of each call, which is written as if it blocked.
//
// Code that may run as a task waits only through wait.h and sync.h, and holds no std::mutex across
// a wait.

#pragma once

#include <poll.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "supervisor/guest/fiber.h"
#include "supervisor/guest/host_fd.h"
#include "supervisor/guest/wait.h"

namespace spotter::internal {

class Scheduler;

// One function that a Scheduler is running. It exists until that returns.
class Task {
 public:
  // Null outside a task.
  static Task* Current();

  // For the task itself. As ppoll(), but it also returns after a Wake().
  int Poll(std::span<pollfd> fds, absl::Duration timeout);

  // These three are thread-safe.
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
  // What it is waiting for, and how many of `fds_` are ready.
  std::span<pollfd> fds_;
  Deadline deadline_{absl::ZeroDuration()};
  int ready_ = 0;
};

// Thread-safe.
class Scheduler {
 public:
  // `wake_fd` is an eventfd.
  explicit Scheduler(HostFd wake_fd) : wake_fd_(std::move(wake_fd)) {}

  // `body` must not throw. Fails with SYSTEM if there is no memory for its stack.
  absl::Status Spawn(absl::AnyInvocable<void()> body);

  // Runs tasks, and returns after Stop() once none is left.
  void Run();
  void Stop();

 private:
  friend Task;

  void WakeLoop() const;
  // Returns whether to go on.
  bool AcceptNewTasks();
  void ResumeDueTasks();
  void PollTasks();

  const HostFd wake_fd_;
  // These belong to Run().
  std::vector<std::unique_ptr<Task>> running_;
  std::vector<pollfd> fds_;
  // By descriptor: its place in `fds_`.
  std::vector<size_t> places_;

  std::mutex mutex_;
  std::vector<std::unique_ptr<Task>> arriving_;
  std::vector<std::unique_ptr<Task>> idle_;
  bool stopping_ = false;
};

}  // namespace spotter::internal
