#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "supervisor/env/environment.h"
#include "supervisor/guest/fork.h"

namespace spotter {

class Pool;

namespace internal {

// In the foreground, the calls that are sent to `pool` wait for its next Recv(), which runs them
// all to their ends on its own thread, whatever its timeout. That saves two switches between
// threads. Returns the setting, which cannot change while a call is outstanding.
bool SetForeground(Pool& pool, bool wanted);

}  // namespace internal

struct PoolOptions {
  // How many environments, each with a service of its own.
  int size = 1;
  // Further services that stand ready, for an immediate recovery or recycling. See spares.h.
  int spares = 0;
  // A reward that is not deterministic is taken to be a timing, and is measured only while no other
  // environment of the pool uses that device.
  bool measure_alone = true;
  // Each service runs as many threads as it would alone, and not its part of the CPUs. That suits
  // services whose time goes on timings, which they take in turns.
  bool every_cpu = false;
};

// Environments that run at once. A failure belongs to its slot: the others keep their results.
// However many there are, the host gains two threads, which sleep while the pool is idle.
//
// One thread at a time may use a Pool. Destruction cancels what is running, and stops the services.
// In a forked child of the host, calls fail with CLOSED and destruction leaves the services alone.
class Pool {
 public:
  // What Send() or SendReset() came to. For a reset, only the observation and the info are set.
  struct Outcome {
    int slot = 0;
    absl::StatusOr<StepResult> result;
  };

  // Places and starts the services in parallel. If one fails, that is the error and none remains.
  // They all get one kind of device, so GPUs that are too full for some are NO_CAPACITY.
  static absl::StatusOr<Pool> Create(const EnvironmentSpec& spec, const PoolOptions& pool,
                                     const ServiceOptions& options = {},
                                     const EpisodeOptions& episodes = {});

  // A moved-from Pool may only be assigned to or destroyed.
  Pool(Pool&&) noexcept;
  Pool& operator=(Pool&&) noexcept;
  ~Pool();

  int size() const;

  // For any other call on one slot, from 0 to size() - 1. Not between its Send() and its Recv().
  Environment& operator[](int slot);

  // Reset() and Step() return when every slot has finished, with a result for each. They fail as a
  // whole only with CLOSED or USAGE: for the wrong number of actions, or while an outcome is yet to
  // be received. Reset() gives slot i the seed plus i, as in Gymnasium.
  absl::StatusOr<std::vector<absl::StatusOr<Event>>> Reset(const EpisodeOptions& changes = {});
  absl::StatusOr<std::vector<absl::StatusOr<StepResult>>> Step(const std::vector<Action>& actions);

  // Send() and SendReset() start a call on one slot, and return at once. USAGE if there is no such
  // slot, or its last outcome is yet to be received.
  absl::Status Send(int slot, Action action);
  absl::Status Send(int slot, Action action, StepOptions options);
  absl::Status SendReset(int slot, EpisodeOptions changes = {});

  // The first `count` outcomes to finish, in that order. Fewer if the time runs out, and then the
  // rest come later. USAGE if fewer than `count` are outstanding.
  absl::StatusOr<std::vector<Outcome>> Recv(int count = 1,
                                            absl::Duration timeout = absl::InfiniteDuration());

  // Does what destruction does, and returns the first error of Environment::Close().
  absl::Status Close();

 private:
  friend bool internal::SetForeground(Pool& pool, bool wanted);
  class State;
  explicit Pool(State* state);

  internal::ForkSafePtr<State> state_;
};

}  // namespace spotter
