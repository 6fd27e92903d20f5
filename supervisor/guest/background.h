#pragma once

#include <memory>
#include <thread>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "supervisor/guest/scheduler.h"

namespace spotter::internal {

// The host's two threads of ours. The event thread runs every asynchronous call as a task. The
// callback thread runs users' code, which may be slow, or need a whole stack.
//
// They exist only while someone holds this. Thread-safe. A forked child must Abandon() its holder.
class Background {
 public:
  // Fails with SYSTEM.
  static absl::StatusOr<std::shared_ptr<Background>> Acquire();

  // Returns once what was handed to the threads has run, unless it is called on one of them.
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
