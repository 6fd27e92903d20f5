#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "supervisor/launch/running_service.h"
#include "supervisor/model/checkpoint.h"

namespace spotter::internal {

// One try at a call, with whatever it took to get a session for it.
struct Attempt {
  // Of the last call that was made.
  CallTrace trace;
  // The error of the try before, if there was one.
  std::optional<ServiceError> earlier;
};

// One session on one service, which ends with this object. Not thread-safe.
class RemoteSession {
 public:
  // `journal` must outlive this. It says what the session is, for a replay and for errors.
  RemoteSession(std::shared_ptr<RunningService> service, const Journal& journal)
      : service_(std::move(service)), journal_(journal) {}
  RemoteSession(const RemoteSession&) = delete;
  RemoteSession& operator=(const RemoteSession&) = delete;
  ~RemoteSession();

  // Comes first. `replayable` is as in extras.h.
  absl::StatusOr<compiler_gym::StartSessionReply> Start(bool replayable, Attempt& attempt);

  // Takes a session that has just started through the journal, in batches that each took less than
  // `batch_time` before. Returns what differs from `checkpoint`, or "".
  absl::StatusOr<std::string> Replay(const Checkpoint& checkpoint, absl::Duration batch_time,
                                     Attempt& attempt);

  // These two set the request's session id.
  absl::Status Step(compiler_gym::StepRequest& request, compiler_gym::StepReply& reply,
                    Attempt& attempt);
  absl::Status SendParameter(compiler_gym::SendSessionParameterRequest& request,
                             compiler_gym::SendSessionParameterReply& reply, Attempt& attempt);

  // Null if the service cannot copy a session.
  absl::StatusOr<std::unique_ptr<RemoteSession>> Fork(const Journal& copy, Attempt& attempt);

  // For when the service is about to be stopped, and may be too stuck to answer.
  void Forget() { id_.reset(); }

 private:
  // `before` gives the journal, and is called only for an error.
  template <typename Request, typename Reply, typename Before>
  absl::Status Call(frames::Method method, Request& request, Reply& reply, Attempt& attempt,
                    const Before& before);

  const std::shared_ptr<RunningService> service_;
  const Journal& journal_;
  std::optional<int64_t> id_;
};

}  // namespace spotter::internal
