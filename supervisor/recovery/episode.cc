#include "supervisor/recovery/episode.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "proto/extras.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/log.h"

namespace spotter::internal {
namespace {

namespace gym = ::compiler_gym;

// A replayed batch must not time out on a machine that has become this many times slower.
constexpr int kBatchesPerTimeout = 4;
// Replay on a service that offers checkpoints can be nondeterministic, so a retry may reach the
// recorded state. The last tries do without the checkpoint, in case that is at fault.
constexpr int kReplaysFromCheckpoint = 24;
constexpr int kReplaysFromStart = 4;

absl::Status ErrorOfGuiltyCall(ServiceError death, const Attempt& attempt) {
  death.set_hint(absl::StrCat(
      attempt.replaying && death.cause() == ServiceError::OUT_OF_MEMORY
          ? "The episode's earlier actions no longer fit, even on a new service. Call " +
                ResetName() + ".\n"
          : "It failed again when it was tried alone on a new service. The episode stands as "
            "it did before this call.\n",
      death.hint()));
  *death.add_attempts() = attempt.suspected_of.value_or(ServiceError());
  return ToStatus(death);
}

}  // namespace

Episode::Episode(std::shared_ptr<Restarter> restarter, std::shared_ptr<const Benchmark> benchmark,
                 int action_space, RecoveryLog& log)
    : restarter_(std::move(restarter)),
      log_(log),
      generation_(restarter_->current()),
      identity_(generation_.service->identity()),
      journal_(std::move(benchmark), generation_.service->spaces(), action_space) {}

Episode::~Episode() { EndSession(); }

absl::StatusOr<gym::StepReply> Episode::Step(const std::vector<Action>& actions,
                                             const std::vector<int>& observations, bool rewarded) {
  gym::StepRequest request;
  request.mutable_observation_space()->Assign(observations.begin(), observations.end());
  gym::StepReply reply;
  absl::Duration took;
  RETURN_IF_ERROR(CallWithRecovery([&](Attempt& attempt) {
    // The actions are resolved only now, since a session may start with an action space of its own.
    request.clear_action();
    for (const Action& action : actions) {
      ASSIGN_OR_RETURN(*request.add_action(), journal_.table().Resolve(action));
    }
    const Deadline stopwatch(absl::InfiniteDuration());
    absl::Status status = session_->Step(request, reply, attempt);
    took = stopwatch.elapsed();
    // A service that answers with an error may have taken some of the actions.
    bool may_have_acted = !status.ok() && GetServiceError(status).status_code() != 0;
    if (status.ok() && rewarded && !AsNumber(*reply.observation().rbegin())) {
      may_have_acted = true;
      status = ToStatus(NewError(
          ServiceError::CALL, ServiceError::PROTOCOL,
          absl::StrCat(
              "the service declared ",
              generation_.service->spaces().observation_space_list(observations.back()).name(),
              " as a number, but sent something else")));
    }
    if (may_have_acted && !actions.empty()) session_ = nullptr;
    return status;
  }));

  const auto by_name = [](const Action& action) {
    return std::holds_alternative<std::string>(action.value);
  };
  if (reply.has_new_action_space() && actions.size() > 1 &&
      std::any_of(actions.begin() + 1, actions.end(), by_name)) {
    // The later names may have been looked up in an action space that an earlier action replaced.
    EndSession();
    return StepOneByOne(actions, observations, rewarded);
  }
  journal_.Add(request, took);
  journal_.Follow(reply);
  fingerprints_.Note(journal_.entries().size(), generation_.service->spaces(), request, reply);
  checkpoint_.Note(journal_.entries().size(), reply);
  return reply;
}

absl::StatusOr<gym::StepReply> Episode::StepOneByOne(const std::vector<Action>& actions,
                                                     const std::vector<int>& observations,
                                                     bool rewarded) {
  Mark start;
  SetMark(start);
  const auto take_all = [&]() -> absl::StatusOr<gym::StepReply> {
    bool had_no_effect = true;
    bool ended = false;
    for (auto action = actions.begin(); action != actions.end() && !ended; ++action) {
      ASSIGN_OR_RETURN(const gym::StepReply step, Step({*action}, {}));
      had_no_effect = had_no_effect && step.action_had_no_effect();
      ended = step.end_of_session();
    }
    ASSIGN_OR_RETURN(gym::StepReply reply, Step({}, observations, rewarded));
    reply.set_action_had_no_effect(had_no_effect);
    reply.set_end_of_session(ended);
    *reply.mutable_new_action_space() = journal_.table().space();
    return reply;
  };
  absl::StatusOr<gym::StepReply> reply = take_all();
  if (!reply.ok()) Rewind(std::move(start));
  return reply;
}

void Episode::Rewind(Mark mark) {
  EndSession();
  journal_ = journal_.Prefix(mark.entries);
  fingerprints_ = std::move(mark.fingerprints);
  checkpoint_ = std::move(mark.checkpoint);
}

absl::StatusOr<std::string> Episode::SendParameter(const gym::SessionParameter& parameter) {
  gym::SendSessionParameterRequest request;
  *request.add_parameter() = parameter;
  gym::SendSessionParameterReply reply;
  RETURN_IF_ERROR(CallWithRecovery(
      [&](Attempt& attempt) { return session_->SendParameter(request, reply, attempt); }));
  journal_.Add(request);
  fingerprints_.Note(journal_.entries().size(), StateDigestOf(reply));
  return reply.reply(0);
}

absl::StatusOr<std::unique_ptr<Episode>> Episode::Fork(std::shared_ptr<Restarter> restarter,
                                                       RecoveryLog& log) {
  RETURN_IF_ERROR(lost_);
  auto fork = std::make_unique<Episode>(std::move(restarter), nullptr, 0, log);
  fork->identity_ = identity_;
  fork->journal_ = journal_;
  fork->fingerprints_ = fingerprints_;
  fork->begun_ = begun_;
  if (fork->restarter_ == restarter_) {
    RETURN_IF_ERROR(CallWithRecovery([&](Attempt& attempt) {
      fork->generation_ = generation_;
      ASSIGN_OR_RETURN(fork->session_, session_->Fork(fork->journal_, checkpoint_, attempt));
      return absl::OkStatus();
    }));
  }
  fork->checkpoint_ = checkpoint_;
  fork->sessions_ = sessions_;
  RETURN_IF_ERROR(fork->CallWithRecovery([](Attempt&) { return absl::OkStatus(); }));
  return fork;
}

void Episode::ForgetSession() {
  if (session_) session_->Forget();
}

void Episode::EndSession() {
  Gate::Pass pass;
  if (session_ && generation_.service->failure().ok()) {
    pass = restarter_->gate().Enter(Gate::kTogether, UntilCancelled());
    if (!pass) session_->Forget();
  }
  session_ = nullptr;
}

Deadline Episode::UntilCancelled() const {
  return {absl::InfiniteDuration(), restarter_->options().cancellation.get()};
}

absl::Status Episode::CallWithRecovery(absl::FunctionRef<absl::Status(Attempt&)> call) {
  RETURN_IF_ERROR(lost_);
  const bool may_recover = restarter_->options().recovery.enabled;
  Attempt attempt;
  // The generation whose death is `attempt.suspected_of`.
  int64_t suspected_generation = 0;
  Gate::Mode gate_mode = Gate::kTogether;

  for (int deaths = 1;; ++deaths) {
    const Gate::Pass pass = restarter_->gate().Enter(gate_mode, UntilCancelled());
    if (!pass)
      return CancelledError(ServiceError::CALL,
                            "the call was cancelled as it waited for another's second try");
    attempt.trace = {};
    if (!session_ && may_recover) RETURN_IF_ERROR(FindService());
    const bool begun = begun_;
    absl::Status status = session_ ? absl::OkStatus() : Rebuild(attempt);
    attempt.replaying = begun && !status.ok();
    if (status.ok()) status = call(attempt);
    if (status.ok() || generation_.service->failure().ok()) {
      if (death_ && !attempt.replaying) ReportRecovery();
      return status;
    }
    if (!may_recover) return status;

    session_ = nullptr;
    ServiceError death = GetServiceError(generation_.service->failure());
    if (!death_) death_ = death;
    const Blame blame = AssignBlame(death, attempt);
    if (blame == Blame::kGaveUp) return status;
    if (blame == Blame::kGuilty) {
      restarter_->Refund(suspected_generation);
      restarter_->Refund(generation_.number);
      return ErrorOfGuiltyCall(std::move(death), attempt);
    }
    RETURN_IF_ERROR(restarter_->CheckCrashLoop(deaths, death));
    if (attempt.trace.sent) gate_mode = Gate::kAlone;
    if (blame == Blame::kSuspect) {
      attempt.suspected_of = std::move(death);
      suspected_generation = generation_.number;
    }
  }
}

absl::Status Episode::FindService() {
  absl::StatusOr<Restarter::Generation> generation = restarter_->EnsureRunning();
  if (generation.ok()) {
    if (!death_ && begun_ && generation->service != generation_.service)
      death_ = GetServiceError(generation_.service->failure());
    generation_ = *std::move(generation);
    return absl::OkStatus();
  }
  ServiceError error = GetServiceError(generation.status());
  if (error.benchmark().empty()) AddContext({journal_}, error);
  if (death_ && error.attempts().empty()) *error.add_attempts() = *death_;
  return ToStatus(error);
}

absl::Status Episode::Rebuild(Attempt& attempt) {
  if (generation_.service->identity() != identity_)
    return Diverge("the new service has other spaces or another version");
  absl::StatusOr<std::string> difference = ReplayFrom(checkpoint_, attempt);
  const auto refused = [&] { return CauseOf(difference.status()) == ServiceError::REJECTED; };
  const auto differs = [&] { return difference.ok() && !difference->empty(); };
  if (checkpoint_.bytes) {
    for (int i = 1; i < kReplaysFromCheckpoint && differs(); ++i)
      difference = ReplayFrom(checkpoint_, attempt);
    for (int i = 0; i < kReplaysFromStart && (differs() || (i == 0 && refused())); ++i)
      difference = ReplayFrom({}, attempt);
  }
  // A checkpoint that crashes the service would do so every time, so the next try goes without it.
  if (const ServiceError::Cause cause = CauseOf(difference.status());
      cause == ServiceError::CRASHED || cause == ServiceError::CHECK_FAILED)
    checkpoint_ = {};
  if (begun_ && refused()) {
    // The service may accept the actions later, so the episode is not given up.
    ServiceError error = GetServiceError(difference.status());
    error.set_cause(ServiceError::REPLAY_DIVERGED);
    error.clear_status_code();
    error.set_summary("the episode could not be replayed: " + error.summary());
    return ToStatus(error);
  }
  RETURN_IF_ERROR(difference.status());
  if (!difference->empty()) return Diverge(*difference + " is not what it was");
  // A fork or a refusal can need a replay too, and ReportRecovery() sees only deaths.
  if (!fingerprints_.Covers(journal_.entries().size()) && !journal_.action_names().empty())
    log_.unreported = Recovery::kUnverified;
  begun_ = true;
  return absl::OkStatus();
}

absl::StatusOr<std::string> Episode::ReplayFrom(Checkpoint checkpoint, Attempt& attempt) {
  const ServiceOptions& options = restarter_->options();
  replayed_from_ = checkpoint.position;
  auto session = std::make_unique<RemoteSession>(generation_.service, journal_);
  ASSIGN_OR_RETURN(const gym::StartSessionReply reply,
                   session->Start(options.recovery.enabled, checkpoint, attempt));
  if (!begun_) journal_.Follow(reply);
  ASSIGN_OR_RETURN(std::string difference,
                   session->Replay(checkpoint, fingerprints_,
                                   options.call_timeout / kBatchesPerTimeout, attempt));
  if (difference.empty()) {
    session_ = std::move(session);
    checkpoint_ = std::move(checkpoint);
    ++sessions_;
  }
  return difference;
}

absl::Status Episode::Diverge(std::string_view how) {
  ServiceError error =
      NewError(ServiceError::CALL, ServiceError::REPLAY_DIVERGED,
               absl::StrCat(generation_.service->name(),
                            " did not reach the same state when the episode was replayed: ", how),
               "The episode cannot go on, so call " + ResetName() +
                   ". If the service is meant to be deterministic, "
                   "`spotter check` may show where it is not.");
  AddContext({journal_}, error);
  *error.mutable_placement() = generation_.service->placement();
  if (death_) {
    *error.add_attempts() = *death_;
    error.set_report(death_->report());
  }
  return lost_ = ToStatus(error);
}

void Episode::ReportRecovery() {
  const bool verified = fingerprints_.Covers(journal_.entries().size());
  const auto actions = std::ranges::count_if(
      journal_.entries() | std::views::drop(replayed_from_), [](const Journal::Entry& entry) {
        return std::holds_alternative<Journal::TakenAction>(entry);
      });
  Log(LogLevel::kWarning,
      absl::StrCat(std::exchange(death_, std::nullopt).value_or(ServiceError()).summary(),
                   replayed_from_ > 0 ? "; recovered from a checkpoint" : "; recovered",
                   " by replaying ", actions, actions == 1 ? " action (" : " actions (",
                   verified ? "verified)" : "unverified)"));
  ++log_.count;
  log_.unreported =
      std::max(log_.unreported, verified ? Recovery::kVerified : Recovery::kUnverified);
}

}  // namespace spotter::internal
