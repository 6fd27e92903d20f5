#pragma once

#include <functional>
#include <thread>

#include "absl/status/statusor.h"

namespace spotter::internal {

// A library thread in the host process. It blocks signals, so that the host's threads get them.
class GuestThread {
 public:
  // `name` has at most 15 characters. `body` must own all that it uses. Fails with SYSTEM.
  static absl::StatusOr<GuestThread> Start(const char* name, std::function<void()> body);

  GuestThread(GuestThread&&) = default;
  // Joins the thread, or detaches it if called on that thread.
  ~GuestThread();

 private:
  explicit GuestThread(std::thread thread) : thread_(std::move(thread)) {}

  std::thread thread_;
};

}  // namespace spotter::internal
