#pragma once

#include <functional>
#include <thread>

#include "absl/status/statusor.h"

namespace spotter::internal {

// A thread of ours inside the host. It takes none of the host's signals.
class GuestThread {
 public:
  // `name` has at most 15 characters. `body` must own all that it uses. Fails with SYSTEM.
  static absl::StatusOr<GuestThread> Start(const char* name, std::function<void()> body);

  GuestThread(GuestThread&&) = default;
  // Joins it. On the thread itself, leaves it to finish.
  ~GuestThread();

 private:
  explicit GuestThread(std::thread thread) : thread_(std::move(thread)) {}

  std::thread thread_;
};

}  // namespace spotter::internal
