#include "supervisor/recovery/remote_session.h"

#include <variant>

#include "base/status_macros.h"
#include "proto/extras.h"

namespace spotter::internal {

namespace gym = ::compiler_gym;
using frames::Method;

// A quicker call skips the check of the working directory, which would slow it noticeably.
constexpr absl::Duration kQuickCall = absl::Milliseconds(1);
// If more services than this lose their files during one call, they are removing them themselves.
constexpr int kMostLossesToACleaner = 2;
// A replayed batch must not time out on a machine that has become this many times slower.
constexpr int kBatchesPerTimeout = 4;

template <typename Request, typename Reply>
absl::Status RemoteSession::Call(Method method, Request& request, Reply& reply, Attempt& attempt,
                                 std::optional<size_t> played,
                                 std::optional<absl::Duration> timeout) {
  if constexpr (requires { request.session_id(); }) request.set_session_id(id_.value_or(-1));
  const auto describe = [&](bool sent) {
    CallContext context = DescribeCall(played ? journal_.Prefix(*played) : journal_, request, sent);
    if (attempt.suspected_of) context.earlier = &*attempt.suspected_of;
    return context;
  };
  const Deadline stopwatch(absl::InfiniteDuration());
  absl::Status status = service_->Call(method, request, reply, describe, attempt.trace, timeout);
  // A service that has lost its files may refuse, or may answer wrongly. With recovery on, the call
  // can be made again on a new service, so even an answer is checked.
  const bool may_be_wrong =
      stopwatch.elapsed() > kQuickCall && service_->options().recovery.enabled;
  if ((status.ok() && !may_be_wrong) || !service_->HasLostItsFiles(status)) return status;
  if (++attempt.losses_of_files <= kMostLossesToACleaner) return service_->EndForLostFiles(status);
  // A service that reports a lost file needed that file, so something else removed it.
  if (!service_->ReportsLostFile(status)) service_->NoteThatItCleansUpItself();
  return status;
}

RemoteSession::~RemoteSession() {
  if (!id_) return;
  gym::EndSessionRequest request;
  gym::EndSessionReply reply;
  Attempt attempt;
  // If this call kills the service, the next call on that service reports the death.
  Call(Method::kEndSession, request, reply, attempt).IgnoreError();
}

absl::StatusOr<gym::StartSessionReply> RemoteSession::Start(bool replayable,
                                                            const Checkpoint& checkpoint,
                                                            Attempt& attempt) {
  gym::StartSessionRequest request;
  request.set_action_space(journal_.action_space());
  // The program is sent every time, so a stale one in the service's cache is never used.
  *request.mutable_benchmark() = journal_.benchmark();
  if (journal_.start()) Attach(request, *journal_.start());
  if (replayable) SetReplayable(request);
  if (checkpoint.bytes) SetCheckpoint(request, *checkpoint.bytes);
  gym::StartSessionReply reply;
  absl::Status started = Call(Method::kStartSession, request, reply, attempt, /*played=*/0);
  if (absl::IsNotFound(started)) {
    // The protocol requires a benchmark with no program to be added first.
    gym::AddBenchmarkRequest addition;
    *addition.add_benchmark() = journal_.benchmark();
    gym::AddBenchmarkReply added;
    RETURN_IF_ERROR(Call(Method::kAddBenchmark, addition, added, attempt, /*played=*/0));
    started = Call(Method::kStartSession, request, reply, attempt, /*played=*/0);
  }
  RETURN_IF_ERROR(started);
  id_ = reply.session_id();
  return reply;
}

absl::StatusOr<std::string> RemoteSession::Replay(Checkpoint& checkpoint,
                                                  const Fingerprints& fingerprints,
                                                  Attempt& attempt) {
  const absl::Duration batch_time = service_->options().call_timeout / kBatchesPerTimeout;
  const std::vector<Journal::Entry>& entries = journal_.entries();
  size_t done = checkpoint.position;
  gym::StepRequest batch;
  gym::StepReply reply;
  absl::Duration batch_took;
  // The journal lists all of a multistep, even the actions after one that ended the episode.
  bool ended = false;
  const auto send_batch = [&] {
    // One slow action can exceed a batch's time, so the timeout then follows what it first took.
    absl::Status status = Call(
        Method::kStep, batch, reply, attempt, done,
        batch_took > batch_time ? std::optional(batch_took * kBatchesPerTimeout) : std::nullopt);
    done += batch.action_size();
    if (status.ok()) checkpoint.Note(done, reply);
    ended = ended || reply.end_of_session();
    batch.Clear();
    batch_took = absl::ZeroDuration();
    return status;
  };

  for (size_t next = done;; ++next) {
    const auto* action =
        next < entries.size() ? std::get_if<Journal::TakenAction>(&entries[next]) : nullptr;
    if (fingerprints.Covers(next)) {
      for (const int index : fingerprints.ObservationsAt(next)) batch.add_observation_space(index);
      RETURN_IF_ERROR(send_batch());
      std::string difference = fingerprints.FindDifference(next, service_->spaces(), reply);
      if (!difference.empty()) return difference;
    } else if (!batch.action().empty() && (!action || batch_took + action->took > batch_time)) {
      RETURN_IF_ERROR(send_batch());
    }
    if (next == entries.size()) return "";

    if (action && (ended || journal_.independent_steps())) {
      ++done;
    } else if (action) {
      *batch.add_action() = action->event;
      batch_took += action->took;
    } else {
      gym::SendSessionParameterRequest request;
      *request.add_parameter() = std::get<gym::SessionParameter>(entries[next]);
      gym::SendSessionParameterReply ignored;
      RETURN_IF_ERROR(Call(Method::kSendSessionParameter, request, ignored, attempt, done));
      ++done;
    }
  }
}

absl::Status RemoteSession::Step(gym::StepRequest& request, gym::StepReply& reply, Attempt& attempt,
                                 std::optional<absl::Duration> timeout) {
  return Call(Method::kStep, request, reply, attempt, /*played=*/std::nullopt, timeout);
}

absl::Status RemoteSession::SendParameter(gym::SendSessionParameterRequest& request,
                                          gym::SendSessionParameterReply& reply, Attempt& attempt) {
  return Call(Method::kSendSessionParameter, request, reply, attempt);
}

absl::StatusOr<std::unique_ptr<RemoteSession>> RemoteSession::Fork(const Journal& copy,
                                                                   Checkpoint& checkpoint,
                                                                   Attempt& attempt) {
  gym::ForkSessionRequest request;
  gym::ForkSessionReply reply;
  const absl::Status forked = Call(Method::kForkSession, request, reply, attempt);
  if (absl::IsUnimplemented(forked)) return nullptr;
  RETURN_IF_ERROR(forked);
  if (!journal_.independent_steps()) checkpoint.Note(journal_.entries().size(), reply);
  auto fork = std::make_unique<RemoteSession>(service_, copy);
  fork->id_ = reply.session_id();

  // CompilerGym's Python runtime answers with the id of a session that does not exist.
  gym::StepRequest nothing;
  gym::StepReply ignored;
  const absl::Status exists = fork->Step(nothing, ignored, attempt);
  if (!absl::IsNotFound(exists)) {
    RETURN_IF_ERROR(exists);
    return fork;
  }
  fork->Forget();
  return nullptr;
}

}  // namespace spotter::internal
