#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "supervisor/model/checkpoint.h"
#include "supervisor/model/fingerprints.h"
#include "supervisor/recovery/blame.h"

namespace spotter::internal {

// One session on one service, which ends with this object. Not thread-safe.
class RemoteSession {
 public:
  // `journal` is the history that Replay() plays and that errors quote. It must outlive this.
  RemoteSession(std::shared_ptr<RunningService> service, const Journal& journal)
      : service_(std::move(service)), journal_(journal) {}
  RemoteSession(const RemoteSession&) = delete;
  RemoteSession& operator=(const RemoteSession&) = delete;
  ~RemoteSession();

  // Must be called first. For `replayable`, see SetReplayable() in extras.h.
  absl::StatusOr<compiler_gym::StartSessionReply> Start(bool replayable,
                                                        const Checkpoint& checkpoint,
                                                        Attempt& attempt);

  // Replays the journal after `checkpoint`, on a session that has just started there, in batches
  // that fit the call timeout. Returns what differs from `fingerprints`, or "". Updates
  // `checkpoint` if the service offers a later one.
  absl::StatusOr<std::string> Replay(Checkpoint& checkpoint, const Fingerprints& fingerprints,
                                     Attempt& attempt);

  // Step() and SendParameter() set the request's session id.
  absl::Status Step(compiler_gym::StepRequest& request, compiler_gym::StepReply& reply,
                    Attempt& attempt, std::optional<absl::Duration> timeout = std::nullopt);
  absl::Status SendParameter(compiler_gym::SendSessionParameterRequest& request,
                             compiler_gym::SendSessionParameterReply& reply, Attempt& attempt);

  // Returns null if the service cannot copy a session. Updates `checkpoint` if it offers one.
  absl::StatusOr<std::unique_ptr<RemoteSession>> Fork(const Journal& copy, Checkpoint& checkpoint,
                                                      Attempt& attempt);

  // Abandons the session without calling EndSession, for a service that cannot take the call.
  void Forget() { id_.reset(); }

 private:
  // An error quotes the first `played` entries of the journal, or by default all of them.
  template <typename Request, typename Reply>
  absl::Status Call(frames::Method method, Request& request, Reply& reply, Attempt& attempt,
                    std::optional<size_t> played = std::nullopt,
                    std::optional<absl::Duration> timeout = std::nullopt);

  const std::shared_ptr<RunningService> service_;
  const Journal& journal_;
  std::optional<int64_t> id_;
};

}  // namespace spotter::internal
