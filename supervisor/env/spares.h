#pragma once

#include "absl/status/statusor.h"
#include "supervisor/env/environment.h"
#include "supervisor/guest/fork.h"

namespace spotter {

// Services that are started ahead of need, so that making and recovering an environment take no
// start. Each that is taken is replaced in the background. Each holds its place on the machine, as
// a service in use does.
//
// Destruction stops the spares. Environments that were made from it live on. Thread-safe. In a
// forked child of the host, Make() fails with CLOSED and destruction leaves the services alone.
class WarmSpares {
 public:
  // Returns once `count` are ready.
  static absl::StatusOr<WarmSpares> Create(const EnvironmentSpec& spec, int count = 1,
                                           const ServiceOptions& options = {});

  // A moved-from WarmSpares may only be assigned to or destroyed.
  WarmSpares(WarmSpares&&) noexcept;
  WarmSpares& operator=(WarmSpares&&) noexcept;
  ~WarmSpares();

  // As spotter::Make(). If no spare is ready, it starts a service as usual.
  absl::StatusOr<Environment> Make(const EpisodeOptions& episodes = {});

  // Waits for those that are starting, and returns how many are ready.
  int Await();

 private:
  struct State;
  explicit WarmSpares(State* state);

  internal::ForkSafePtr<State> state_;
};

}  // namespace spotter
