// All that a new service needs: subclass Session, then
//
//   int main(int argc, char** argv) { return spotter::ServiceMain<MySession>(argc, argv); }

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "proto/spaces.h"

namespace spotter {

struct SessionStart {
  // The benchmark and the action space are valid only until Start() returns.
  const Benchmark& benchmark;
  const ActionSpace& action_space;
  // For scratch files. All sessions share it, and it is removed after the service ends.
  std::string working_dir;
  // Spotter has placed the service on a GPU, which it found to work.
  bool on_cuda = false;
  // The arguments of the client's reset. If its user gave no seed, the client has drawn one below
  // 2^31. A recovery sends the same seed and options again, so draw all random numbers from `seed`.
  uint64_t seed = 0;
  EventMap options;
};

struct ActionResult {
  // Gymnasium calls this `terminated`.
  bool end_of_session = false;
  bool had_no_effect = false;
  std::optional<ActionSpace> new_action_space;
  // The client's step returns this reward, unless the client has selected a reward space.
  std::optional<double> reward;
  // The episode ends without having reached a final state, as at a time limit.
  bool truncated = false;
  EventMap info;
  // This result is good, but the process may be spoilt. Spotter replaces it once it has answered.
  bool replace_service = false;
};

// What all the sessions of a service have in common.
struct SessionTraits {
  enum class Threads {
    // All the calls of one session, and its destructor, run on a thread of its own.
    kOnePerSession,
    // All sessions take turns on the main thread, for libraries that work only there.
    kMain,
    // A call runs on any thread. A fork or a reset then costs no new thread.
    kAny,
  };

  // No step depends on the steps before it. A recovery then replays no action, and an action that
  // crashes is not tried again. A step that leaves a child process behind is an error.
  bool independent_steps = false;
  Threads threads = Threads::kOnePerSession;
  // If false, clients send neither a seed nor options, and tell a user who gives options.
  bool takes_seed = true;
  // The observation that a client gets if it names none. Empty means none.
  std::string default_observation;
};

// One episode of compilation. The runtime owns it, and makes each with the default constructor.
//
// By default each session has a thread of its own, and different sessions run at the same time, so
// guard what they share. A returned error or a thrown exception goes to the client as a status, and
// the service lives on.
class Session {
 public:
  virtual ~Session() = default;

  // The runtime calls each of the next four methods once, on a session that is never started.
  virtual std::vector<ActionSpace> ActionSpaces() const = 0;
  virtual std::vector<ObservationSpace> ObservationSpaces() const = 0;
  virtual std::string CompilerVersion() const { return ""; }
  virtual SessionTraits Traits() const { return {}; }

  // Comes before any of the calls below.
  virtual absl::Status Start(const SessionStart& start) = 0;

  // The `info` of the client's reset.
  virtual EventMap StartInfo() const { return {}; }

  // In a discrete space, `action` has been checked: its int64_value() is a valid index.
  virtual absl::StatusOr<ActionResult> Apply(const Event& action) = 0;

  // Stands for Apply() once an earlier action of the same call has had an effect. Nobody will read
  // its `had_no_effect`, which may be costly to find.
  virtual absl::StatusOr<ActionResult> ApplyAfterEffect(const Event& action) {
    return Apply(action);
  }

  // `space` is one of ObservationSpaces().
  virtual absl::StatusOr<Event> Observe(const ObservationSpace& space) = 0;

  // A started copy, whose own calls will run on another thread. Without this method, clients fork
  // by replaying the episode.
  virtual absl::StatusOr<std::unique_ptr<Session>> Fork() const {
    return absl::UnimplementedError("this service cannot copy a session");
  }

  // Any bytes that are equal for equal states, in any process, and differ for others. They are
  // asked for after every step, so keep them cheap. With them, a client that replays the episode
  // after a crash can always tell whether it has reached the same state.
  virtual std::optional<std::string> StateDigest() const { return std::nullopt; }

  // Checkpoints are for a service whose replays are slow, or do not always end in the same state.
  // The runtime asks after every step and fork. Return the whole state as bytes when it is worth
  // saving, and otherwise nothing. The client keeps the latest checkpoint. After a crash it calls
  // Start() and RestoreCheckpoint() on a new session, and replays only the later actions.
  virtual std::optional<std::string> OfferCheckpoint() { return std::nullopt; }
  virtual absl::Status RestoreCheckpoint(std::string_view /*checkpoint*/) {
    return absl::UnimplementedError("this service has no checkpoints");
  }

  // Returns the reply, or std::nullopt for a key that the session does not know.
  virtual absl::StatusOr<std::optional<std::string>> HandleParameter(const std::string& /*key*/,
                                                                     const std::string& /*value*/) {
    return std::nullopt;
  }
};

// Returns the error with which a session says that its whole process can no longer be trusted, as
// after a fault on the GPU. Spotter then replaces the service, and recovers its episodes.
absl::Status ReplaceService(std::string_view reason);

using SessionFactory = std::function<std::unique_ptr<Session>()>;

struct ServeOptions {
  // The process becomes a template: Spotter forks it for each start, so that the work before
  // ServiceMain() is done only once. It must have no other thread, and must not have initialised
  // CUDA. Under any other client, the process serves as usual.
  bool as_template = false;
  // If this is set, a process that cannot be a template serves as usual, and is not refused.
  bool template_is_optional = false;
  // If they are set, a template calls these around each fork, as pthread_atfork() would.
  std::function<void()> before_fork;
  std::function<void()> after_fork_in_template;
  std::function<void()> after_fork_in_service;
};

// Parses the flags with gflags, starts glog, and serves until SIGTERM or SIGINT. Returns the exit
// code. Call it once, before starting any thread. `factory` may run on several threads at once.
int ServiceMain(int argc, char** argv, const SessionFactory& factory);
int ServiceMain(int argc, char** argv, const SessionFactory& factory, const ServeOptions& options);

template <typename SessionType>
int ServiceMain(int argc, char** argv) {
  return ServiceMain(argc, argv, [] { return std::make_unique<SessionType>(); });
}

template <typename SessionType>
int ServiceMain(int argc, char** argv, const ServeOptions& options) {
  return ServiceMain(argc, argv, [] { return std::make_unique<SessionType>(); }, options);
}

}  // namespace spotter
