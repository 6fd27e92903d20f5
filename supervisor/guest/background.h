#pragma once

#include <memory>
#include <thread>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "supervisor/guest/scheduler.h"

namespace spotter::internal {

// The library's two threads in the host. The event thread runs every asynchronous call as a task.
// The callback thread runs users' code, which may be slow, or need a whole stack.
//
// The threads run only while this object lives. Thread-safe. A forked child must Abandon() its
// pointer to the object.
class Background {
 public:
  // Fails with SYSTEM.
  static absl::StatusOr<std::shared_ptr<Background>> Acquire();

  // Waits for each thread to finish its work. If called on one of them, it detaches that one.
  ~Background();

  Scheduler& scheduler() const { return *scheduler_; }
  void PostCallback(absl::AnyInvocable<void()> callback) const;

 private:
  class Mailbox;
  Background(std::shared_ptr<Scheduler> scheduler, std::shared_ptr<Mailbox> mailbox);

  const std::shared_ptr<Scheduler> scheduler_;
  const std::shared_ptr<Mailbox> mailbox_;
  std::thread event_thread_;
  std::thread callback_thread_;
};

}  // namespace spotter::internal
