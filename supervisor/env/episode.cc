#include "supervisor/env/episode.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"
#include "supervisor/error/errors.h"

namespace spotter::internal {
namespace {

namespace gym = ::compiler_gym;

bool ServiceAnswered(const absl::Status& status) {
  return GetServiceError(status).status_code() != 0;
}

gym::SendSessionParameterRequest ParameterRequest(int64_t session,
                                                  const gym::SessionParameter& parameter) {
  gym::SendSessionParameterRequest request;
  request.set_session_id(session);
  *request.add_parameter() = parameter;
  return request;
}

}  // namespace

absl::StatusOr<gym::StartSessionReply> OpenSession(Service& service, const Benchmark& benchmark,
                                                   int action_space) {
  gym::StartSessionRequest request;
  request.set_action_space(action_space);
  // A program travels every time, so a stale one in the service's cache is never used.
  *request.mutable_benchmark() = benchmark;
  absl::StatusOr<gym::StartSessionReply> reply = service.StartSession(request);
  if (!absl::IsNotFound(reply.status())) return reply;
  // The protocol's own way: a benchmark with no program has to be added first.
  gym::AddBenchmarkRequest addition;
  *addition.add_benchmark() = benchmark;
  RETURN_IF_ERROR(service.AddBenchmark(addition).status());
  return service.StartSession(request);
}

Episode::Episode(std::shared_ptr<Service> service, std::shared_ptr<const Benchmark> benchmark,
                 int action_space)
    : service_(std::move(service)),
      journal_(std::move(benchmark), service_->spaces(), action_space) {}

absl::StatusOr<gym::StepReply> Episode::Step(const std::vector<Action>& actions,
                                             const std::vector<int>& observations) {
  gym::StepRequest request;
  ASSIGN_OR_RETURN(const int64_t session, EnsureSession());
  request.set_session_id(session);
  for (const Action& action : actions) {
    ASSIGN_OR_RETURN(*request.add_action(), journal_.table().Resolve(action));
  }
  request.mutable_observation_space()->Assign(observations.begin(), observations.end());

  absl::StatusOr<gym::StepReply> reply = service_->Step(request);
  if (!reply.ok()) {
    if (!actions.empty() && ServiceAnswered(reply.status())) EndSession();
    return reply;
  }
  const auto by_name = [](const Action& action) {
    return std::holds_alternative<std::string>(action.value);
  };
  if (reply->has_new_action_space() && actions.size() > 1 &&
      std::any_of(actions.begin() + 1, actions.end(), by_name)) {
    // Those names may have been looked up in a space that no longer stood.
    EndSession();
    return StepOneByOne(actions, observations);
  }
  journal_.Add(request);
  journal_.Follow(*reply);
  return reply;
}

absl::StatusOr<gym::StepReply> Episode::StepOneByOne(const std::vector<Action>& actions,
                                                     const std::vector<int>& observations) {
  Episode trial(*this);
  bool had_no_effect = true;
  bool ended = false;
  for (auto action = actions.begin(); action != actions.end() && !ended; ++action) {
    ASSIGN_OR_RETURN(const gym::StepReply step, trial.Step({*action}, {}));
    had_no_effect = had_no_effect && step.action_had_no_effect();
    ended = step.end_of_session();
  }
  ASSIGN_OR_RETURN(gym::StepReply reply, trial.Step({}, observations));
  reply.set_action_had_no_effect(had_no_effect);
  reply.set_end_of_session(ended);
  *reply.mutable_new_action_space() = trial.journal_.table().space();
  std::swap(journal_, trial.journal_);
  std::swap(session_, trial.session_);
  return reply;
}

absl::StatusOr<std::string> Episode::SendParameter(const gym::SessionParameter& parameter) {
  ASSIGN_OR_RETURN(const int64_t session, EnsureSession());
  const gym::SendSessionParameterRequest request = ParameterRequest(session, parameter);
  ASSIGN_OR_RETURN(const gym::SendSessionParameterReply reply,
                   service_->SendSessionParameter(request));
  journal_.Add(request);
  return reply.reply(0);
}

absl::StatusOr<std::unique_ptr<Episode>> Episode::Fork() {
  gym::ForkSessionRequest request;
  ASSIGN_OR_RETURN(const int64_t session, EnsureSession());
  request.set_session_id(session);
  const absl::StatusOr<gym::ForkSessionReply> reply = service_->ForkSession(request);
  if (!reply.ok() && !absl::IsUnimplemented(reply.status())) return reply.status();

  std::unique_ptr<Episode> fork(new Episode(*this));
  fork->session_ = reply.ok() ? std::optional(reply->session_id()) : std::nullopt;
  // CompilerGym's Python runtime answers with the id of a session that does not exist.
  if (reply.ok() && absl::IsNotFound(fork->Step({}, {}).status())) fork->ForgetSession();
  RETURN_IF_ERROR(fork->EnsureSession().status());
  return fork;
}

absl::StatusOr<int64_t> Episode::EnsureSession() {
  if (session_) return *session_;
  ASSIGN_OR_RETURN(const gym::StartSessionReply reply,
                   OpenSession(*service_, journal_.benchmark(), journal_.action_space()));
  if (journal_.entries().empty()) journal_.Follow(reply);
  const int64_t session = reply.session_id();
  session_ = session;
  if (absl::Status replayed = Replay(session); !replayed.ok()) {
    EndSession();
    return replayed;
  }
  return session;
}

absl::Status Episode::Replay(int64_t session) {
  gym::StepRequest batch;
  batch.set_session_id(session);
  const auto send_batch = [&] {
    const absl::Status status =
        batch.action().empty() ? absl::OkStatus() : service_->Step(batch).status();
    batch.clear_action();
    return status;
  };
  for (const Journal::Entry& entry : journal_.entries()) {
    if (const auto* action = std::get_if<Journal::TakenAction>(&entry)) {
      *batch.add_action() = action->event;
    } else {
      RETURN_IF_ERROR(send_batch());
      RETURN_IF_ERROR(service_
                          ->SendSessionParameter(
                              ParameterRequest(session, std::get<gym::SessionParameter>(entry)))
                          .status());
    }
  }
  return send_batch();
}

void Episode::EndSession() {
  if (!session_) return;
  gym::EndSessionRequest request;
  request.set_session_id(*session_);
  session_.reset();
  // If the service dies of this, its next call says so.
  service_->EndSession(request).IgnoreError();
}

}  // namespace spotter::internal
