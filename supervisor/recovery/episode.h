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
  // The worst since the last step was reported.
  Recovery unreported = Recovery::kNone;
};

// A journal of all that has made an episode what it is, and a session that stands for it.
//
// The journal is the truth. The session is dropped when its service dies, or refuses a step that it
// may have half taken, and the next call builds another by replay. Not thread-safe.
class Episode {
 public:
  // Makes no call: the session is started when it is first needed. `log` must outlive this.
  Episode(std::shared_ptr<Restarter> restarter, std::shared_ptr<const Benchmark> benchmark,
          int action_space, RecoveryLog& log);
  Episode(const Episode&) = delete;
  Episode& operator=(const Episode&) = delete;

  // With no actions, only observes.
  absl::StatusOr<compiler_gym::StepReply> Step(const std::vector<Action>& actions,
                                               const std::vector<int>& observations);
  absl::StatusOr<std::string> SendParameter(const compiler_gym::SessionParameter& parameter);
  // The copy lives under `restarter`, which may be this one's.
  absl::StatusOr<std::unique_ptr<Episode>> Fork(std::shared_ptr<Restarter> restarter,
                                                RecoveryLog& log);

  // For when the service is about to be stopped, and may be too stuck to answer.
  void ForgetSession();

  const Journal& journal() const { return journal_; }
  // Of the present state, for a replay in another host to be checked against.
  std::map<int, uint64_t> fingerprints() const {
    return checkpoint_.FingerprintsAt(journal_.entries().size());
  }

 private:
  // With no session.
  std::unique_ptr<Episode> Copy(std::shared_ptr<Restarter> restarter, RecoveryLog& log) const;

  // Makes `call` once there is a session, and again if the service dies, as docs/recovery.md says.
  absl::Status CallWithRecovery(absl::FunctionRef<absl::Status(Attempt&)> call);
  absl::Status FindService();
  absl::Status Rebuild(Attempt& attempt);
  absl::Status Diverge(std::string_view how);
  void ReportRecovery();

  absl::StatusOr<compiler_gym::StepReply> StepOneByOne(const std::vector<Action>& actions,
                                                       const std::vector<int>& observations);

  const std::shared_ptr<Restarter> restarter_;
  RecoveryLog& log_;
  // The service that the session is on, or was last.
  Restarter::Generation generation_;
  // That of the service that the episode began on.
  uint64_t identity_;

  Journal journal_;
  Checkpoint checkpoint_;
  // Some service has accepted all of the journal.
  bool begun_ = false;
  // The death that the episode has yet to recover from.
  std::optional<ServiceError> death_;
  // REPLAY_DIVERGED, for good.
  absl::Status lost_;
  std::unique_ptr<RemoteSession> session_;
};

}  // namespace spotter::internal
