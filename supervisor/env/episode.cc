#include "supervisor/env/episode.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "supervisor/error/errors.h"

namespace spotter::internal {
namespace {

namespace gym = ::compiler_gym;

// A file's name, or else the whole URI.
std::string_view ShortName(std::string_view uri) {
  if (!uri.starts_with("file://")) return uri;
  uri = uri.substr(0, uri.rfind("?crc32c="));
  return uri.substr(uri.rfind('/') + 1);
}

bool ServiceAnswered(const absl::Status& status) {
  return GetServiceError(status).status_code() != 0;
}

absl::StatusOr<std::string> Send(Service& service, int64_t session,
                                 const gym::SessionParameter& parameter) {
  gym::SendSessionParameterRequest request;
  request.set_session_id(session);
  *request.add_parameter() = parameter;
  ASSIGN_OR_RETURN(const gym::SendSessionParameterReply reply,
                   service.SendSessionParameter(request));
  return reply.reply(0);
}

}  // namespace

Episode::Episode(std::shared_ptr<Service> service, std::shared_ptr<const Benchmark> benchmark,
                 int action_space)
    : service_(std::move(service)), benchmark_(std::move(benchmark)), action_space_(action_space) {
  const auto& spaces = service_->spaces().action_space_list();
  table_ = std::make_shared<ActionTable>(spaces.empty() ? ActionSpace() : spaces[action_space]);
}

absl::StatusOr<gym::StepReply> Episode::Step(const std::vector<Action>& actions,
                                             const std::vector<int>& observations) {
  gym::StepRequest request;
  ASSIGN_OR_RETURN(const int64_t session, EnsureSession());
  request.set_session_id(session);
  for (const Action& action : actions) {
    ASSIGN_OR_RETURN(*request.add_action(), table_->Resolve(action));
  }
  request.mutable_observation_space()->Assign(observations.begin(), observations.end());

  absl::StatusOr<gym::StepReply> reply = service_->Step(request);
  if (!reply.ok()) {
    if (!actions.empty() && ServiceAnswered(reply.status())) EndSession();
    std::vector<std::string> pending;
    for (const Event& event : request.action()) pending.push_back(table_->NameOf(event));
    return Annotate(reply.status(), pending);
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
  for (Event& event : *request.mutable_action())
    journal_.emplace_back(TakenAction{std::move(event), table_});
  if (reply->has_new_action_space())
    table_ = std::make_shared<ActionTable>(reply->new_action_space());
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
  *reply.mutable_new_action_space() = trial.action_space();
  std::swap(table_, trial.table_);
  std::swap(journal_, trial.journal_);
  std::swap(session_, trial.session_);
  return reply;
}

absl::StatusOr<std::string> Episode::SendParameter(const gym::SessionParameter& parameter) {
  ASSIGN_OR_RETURN(const int64_t session, EnsureSession());
  absl::StatusOr<std::string> reply = Send(*service_, session, parameter);
  if (!reply.ok()) return Annotate(reply.status());
  journal_.emplace_back(parameter);
  return reply;
}

absl::StatusOr<std::unique_ptr<Episode>> Episode::Fork() {
  gym::ForkSessionRequest request;
  ASSIGN_OR_RETURN(const int64_t session, EnsureSession());
  request.set_session_id(session);
  const absl::StatusOr<gym::ForkSessionReply> reply = service_->ForkSession(request);
  if (!reply.ok() && !absl::IsUnimplemented(reply.status())) return Annotate(reply.status());

  std::unique_ptr<Episode> fork(new Episode(*this));
  fork->session_ = reply.ok() ? std::optional(reply->session_id()) : std::nullopt;
  // CompilerGym's Python runtime answers with the id of a session that does not exist.
  if (reply.ok() && absl::IsNotFound(fork->Step({}, {}).status())) fork->ForgetSession();
  RETURN_IF_ERROR(fork->EnsureSession().status());
  return fork;
}

std::vector<std::string> Episode::action_names() const {
  std::vector<std::string> names;
  for (const Entry& entry : journal_) {
    if (const auto* action = std::get_if<TakenAction>(&entry)) {
      names.push_back(action->table->NameOf(action->event));
    }
  }
  return names;
}

absl::StatusOr<int64_t> Episode::EnsureSession() {
  RETURN_IF_ERROR(death_);
  if (session_) return *session_;
  const absl::StatusOr<int64_t> session = StartSession();
  if (!session.ok()) return Annotate(session.status());
  session_ = *session;
  if (const absl::Status replayed = Replay(*session); !replayed.ok()) {
    EndSession();
    return Annotate(replayed);
  }
  return *session;
}

absl::StatusOr<int64_t> Episode::StartSession() {
  gym::StartSessionRequest request;
  request.set_action_space(action_space_);
  // A program travels every time, so a stale one in the service's cache is never used.
  *request.mutable_benchmark() = *benchmark_;
  absl::StatusOr<gym::StartSessionReply> reply = service_->StartSession(request);
  if (absl::IsNotFound(reply.status())) {
    // The protocol's own way: a benchmark with no program has to be added first.
    gym::AddBenchmarkRequest addition;
    *addition.add_benchmark() = *benchmark_;
    RETURN_IF_ERROR(service_->AddBenchmark(addition).status());
    reply = service_->StartSession(request);
  }
  RETURN_IF_ERROR(reply.status());
  if (reply->has_new_action_space() && journal_.empty()) {
    table_ = std::make_shared<ActionTable>(reply->new_action_space());
  }
  return reply->session_id();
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
  for (const Entry& entry : journal_) {
    if (const auto* action = std::get_if<TakenAction>(&entry)) {
      *batch.add_action() = action->event;
    } else {
      RETURN_IF_ERROR(send_batch());
      RETURN_IF_ERROR(Send(*service_, session, std::get<gym::SessionParameter>(entry)).status());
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

absl::Status Episode::Annotate(const absl::Status& status,
                               const std::vector<std::string>& pending) {
  ServiceError error = GetServiceError(status);
  error.set_benchmark(benchmark_->uri());
  for (std::string& name : action_names()) error.add_actions(std::move(name));

  std::string& summary = *error.mutable_summary();
  // A service that died while idle was not brought down by these actions.
  const bool in_step = error.method() == "Step" && !pending.empty();
  if (in_step) {
    const size_t first = error.actions_size() + 1;
    absl::StrAppend(&summary,
                    pending.size() == 1
                        ? absl::StrCat(", on action ", first, " (", pending[0], ")")
                        : absl::StrCat(", on actions ", first, " to ", first + pending.size() - 1));
    error.mutable_actions()->Add(pending.begin(), pending.end());
  }
  if (!error.method().empty())
    absl::StrAppend(&summary, in_step ? " of " : ", on ", ShortName(benchmark_->uri()));
  if (!service_->status().ok()) death_ = ToStatus(error);
  return ToStatus(error);
}

}  // namespace spotter::internal
