#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "supervisor/recovery/remote_session.h"
#include "supervisor/recovery/restarter.h"

namespace spotter::internal {

// One environment's recoveries.
struct RecoveryLog {
  int count = 0;
  // The least certain recovery that no step has yet reported.
  Recovery unreported = Recovery::kNone;
};

// One episode: the journal of its calls, and the session on a service that has played them.
//
// The journal is the truth. The session is dropped when its service dies, or refuses a step that it
// may have half taken, and the next call builds another by replay, from the service's latest
// checkpoint if it has offered one. Not thread-safe.
class Episode {
 public:
  // Makes no call: the session is started when it is first needed. `log` must outlive this.
  Episode(std::shared_ptr<Restarter> restarter, std::shared_ptr<const Benchmark> benchmark,
          int action_space, std::shared_ptr<const extras::Start> start, RecoveryLog& log);
  Episode(const Episode&) = delete;
  Episode& operator=(const Episode&) = delete;
  ~Episode();

  struct Stepped {
    compiler_gym::StepReply reply;
    extras::Outcome outcome;
  };
  // With no actions, only observes. If `rewarded`, the last observation must be a number. After any
  // error the episode stands as before.
  absl::StatusOr<Stepped> Step(const std::vector<Action>& actions,
                               const std::vector<int>& observations, bool rewarded = false,
                               std::optional<absl::Duration> timeout = std::nullopt);
  absl::StatusOr<std::string> SendParameter(const compiler_gym::SessionParameter& parameter);
  // The fork runs on the service of `restarter`, which may be this episode's own restarter.
  absl::StatusOr<std::unique_ptr<Episode>> Fork(std::shared_ptr<Restarter> restarter,
                                                RecoveryLog& log);

  // A point of the episode that Rewind() can return to.
  struct Mark {
    size_t entries = 0;
    Fingerprints fingerprints;
    Checkpoint checkpoint;
  };
  // Every step sets a mark, so this reuses the memory that `mark` holds.
  void SetMark(Mark& mark) const {
    mark.entries = journal_.entries().size();
    mark.fingerprints = fingerprints_;
    mark.checkpoint = checkpoint_;
  }
  // Forgets the calls since `mark`, and ends the session. The next call replays the rest.
  void Rewind(Mark mark);

  // Skips EndSession, for a service that is about to be stopped and may be too stuck to answer.
  void ForgetSession();

  const Journal& journal() const { return journal_; }
  // The info that the service gave as the episode began.
  const EventMap& start_info() const { return start_info_; }
  // How many sessions have been started for this episode and those that it was forked from.
  int64_t sessions() const { return sessions_; }
  // Hashes of what the present state has shown. See Fingerprints::HashesAt().
  std::map<int, uint64_t> fingerprints() const {
    return fingerprints_.HashesAt(journal_.entries().size());
  }

 private:
  // Ends the session, if there is one, after waiting for any fork's retry that needs the service to
  // itself. Do not call it inside CallWithRecovery(), which holds the gate already.
  void EndSession();
  Deadline UntilCancelled() const;

  // Makes `call` once there is a session, and again if the service dies, as docs/recovery.md says.
  absl::Status CallWithRecovery(absl::FunctionRef<absl::Status(Attempt&)> call);
  absl::Status FindService();
  absl::Status Rebuild(Attempt& attempt);
  // Starts a session at `checkpoint`, and replays the rest of the journal. Keeps the session and
  // returns "" if it reaches the state that the user was shown. Otherwise returns what differs.
  absl::StatusOr<std::string> ReplayFrom(Checkpoint checkpoint, Attempt& attempt);
  absl::Status Diverge(std::string_view how);
  // Whether a replay is known to reach the state that the user was shown.
  bool IsVerified() const;
  void ReportRecovery();
  // Stops a service that has answered, and has asked to be replaced.
  void RetireService();

  absl::StatusOr<Stepped> StepOneByOne(const std::vector<Action>& actions,
                                       const std::vector<int>& observations, bool rewarded,
                                       std::optional<absl::Duration> timeout);

  const std::shared_ptr<Restarter> restarter_;
  RecoveryLog& log_;
  // The service that the session is on, or was last on.
  Restarter::Generation generation_;
  // The identity() of the service that the episode began on.
  uint64_t identity_;

  Journal journal_;
  EventMap start_info_;
  Fingerprints fingerprints_;
  Checkpoint checkpoint_;
  // Where in the journal the latest replay began.
  size_t replayed_from_ = 0;
  int64_t sessions_ = 0;
  // Whether some service has accepted the whole journal.
  bool begun_ = false;
  // The death that the episode has yet to recover from.
  std::optional<ServiceError> death_;
  // Once a replay has diverged, every call gives this error.
  absl::Status lost_;
  std::unique_ptr<RemoteSession> session_;
};

}  // namespace spotter::internal
