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

// Replay on a service that offers checkpoints can be nondeterministic, so a retry may reach the
// recorded state. The last tries do without the checkpoint, in case that is at fault.
constexpr int kReplaysFromCheckpoint = 24;
constexpr int kReplaysFromStart = 4;

absl::Status ErrorOfGuiltyCall(ServiceError death, const Attempt& attempt) {
  if (!attempt.suspected_of) return ToStatus(death);
  death.set_hint(absl::StrCat(
      attempt.replaying && death.cause() == ServiceError::OUT_OF_MEMORY
          ? "The episode's earlier actions no longer fit, even on a new service. Call " +
                ResetName() + ".\n"
          : "It failed again when it was tried alone on a new service. The episode stands as "
            "it did before this call.\n",
      death.hint()));
  *death.add_attempts() = *attempt.suspected_of;
  return ToStatus(death);
}

}  // namespace

Episode::Episode(std::shared_ptr<Restarter> restarter, std::shared_ptr<const Benchmark> benchmark,
                 int action_space, std::shared_ptr<const extras::Start> start, RecoveryLog& log)
    : restarter_(std::move(restarter)),
      log_(log),
      generation_(restarter_->current()),
      identity_(generation_.service->identity()),
      journal_(std::move(benchmark), generation_.service->spaces(), action_space,
               std::move(start)) {}

Episode::~Episode() { EndSession(); }

absl::StatusOr<Episode::Stepped> Episode::Step(const std::vector<Action>& actions,
                                               const std::vector<int>& observations, bool rewarded,
                                               std::optional<absl::Duration> timeout) {
  gym::StepRequest request;
  request.mutable_observation_space()->Assign(observations.begin(), observations.end());
  Stepped stepped;
  gym::StepReply& reply = stepped.reply;
  absl::Duration took;
  RETURN_IF_ERROR(CallWithRecovery([&](Attempt& attempt) {
    // The actions are resolved only now, since a session may start with an action space of its own.
    request.clear_action();
    for (const Action& action : actions) {
      ASSIGN_OR_RETURN(*request.add_action(), journal_.table().Resolve(action));
    }
    const Deadline stopwatch(absl::InfiniteDuration());
    attempt.independent = journal_.independent_steps() && !actions.empty();
    absl::Status status = session_->Step(request, reply, attempt, timeout);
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
    if (may_have_acted && !actions.empty() && !attempt.independent) session_ = nullptr;
    return status;
  }));

  const auto by_name = [](const Action& action) {
    return std::holds_alternative<std::string>(action.value);
  };
  if (reply.has_new_action_space() && actions.size() > 1 &&
      std::any_of(actions.begin() + 1, actions.end(), by_name)) {
    // The later names may have been looked up in an action space that an earlier action replaced.
    EndSession();
    return StepOneByOne(actions, observations, rewarded, timeout);
  }
  journal_.Add(request, took);
  journal_.Follow(reply);
  // A replay takes no independent step again, so it cannot reach the state that one has left.
  if (!journal_.independent_steps()) {
    fingerprints_.Note(journal_.entries().size(), generation_.service->spaces(), request, reply);
    checkpoint_.Note(journal_.entries().size(), reply);
  }
  if (auto outcome = Attached<extras::Outcome>(reply)) stepped.outcome = *std::move(outcome);
  if (stepped.outcome.replace_service()) RetireService();
  return stepped;
}

void Episode::RetireService() {
  // A service that Spotter did not start is not Spotter's to stop.
  if (generation_.service->pid() == 0) return;
  // Without recovery, the episode would end with the service.
  if (!restarter_->options().recovery.enabled) return restarter_->RecycleAtNextReset();
  // The calls of forks that are in flight finish first.
  const Gate::Pass pass = restarter_->gate().Enter(Gate::kAlone, UntilCancelled());
  LogFailure(generation_.service->Stop(absl::ZeroDuration()));
  session_->Forget();
  session_ = nullptr;
}

absl::StatusOr<Episode::Stepped> Episode::StepOneByOne(const std::vector<Action>& actions,
                                                       const std::vector<int>& observations,
                                                       bool rewarded,
                                                       std::optional<absl::Duration> timeout) {
  Mark start;
  SetMark(start);
  const auto take_all = [&]() -> absl::StatusOr<Stepped> {
    bool had_no_effect = true;
    bool ended = false;
    extras::Outcome outcome;
    for (auto action = actions.begin(); action != actions.end() && !ended; ++action) {
      ASSIGN_OR_RETURN(const Stepped step, Step({*action}, {}, /*rewarded=*/false, timeout));
      had_no_effect = had_no_effect && step.reply.action_had_no_effect();
      ended = step.reply.end_of_session();
      const double reward = outcome.reward() + step.outcome.reward();
      outcome.MergeFrom(step.outcome);
      if (outcome.has_reward()) outcome.set_reward(reward);
    }
    ASSIGN_OR_RETURN(Stepped all, Step({}, observations, rewarded, timeout));
    all.reply.set_action_had_no_effect(had_no_effect);
    all.reply.set_end_of_session(ended);
    *all.reply.mutable_new_action_space() = journal_.table().space();
    all.outcome = std::move(outcome);
    return all;
  };
  absl::StatusOr<Stepped> all = take_all();
  if (!all.ok()) Rewind(std::move(start));
  return all;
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
  if (!journal_.independent_steps())
    fingerprints_.Note(journal_.entries().size(), StateDigestOf(reply));
  return reply.reply(0);
}

absl::StatusOr<std::unique_ptr<Episode>> Episode::Fork(std::shared_ptr<Restarter> restarter,
                                                       RecoveryLog& log) {
  RETURN_IF_ERROR(lost_);
  auto fork = std::make_unique<Episode>(std::move(restarter), nullptr, 0, nullptr, log);
  fork->identity_ = identity_;
  fork->journal_ = journal_;
  fork->start_info_ = start_info_;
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
      if (attempt.suspected_of) restarter_->Refund(suspected_generation);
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
  if (!IsVerified() && !journal_.action_names().empty()) log_.unreported = Recovery::kUnverified;
  begun_ = true;
  return absl::OkStatus();
}

absl::StatusOr<std::string> Episode::ReplayFrom(Checkpoint checkpoint, Attempt& attempt) {
  const ServiceOptions& options = restarter_->options();
  replayed_from_ = checkpoint.position;
  auto session = std::make_unique<RemoteSession>(generation_.service, journal_);
  ASSIGN_OR_RETURN(const gym::StartSessionReply reply,
                   session->Start(options.recovery.enabled, checkpoint, attempt));
  if (!begun_) {
    journal_.Follow(reply);
    if (const auto outcome = Attached<extras::Outcome>(reply))
      start_info_ = {outcome->info().begin(), outcome->info().end()};
  }
  ASSIGN_OR_RETURN(std::string difference, session->Replay(checkpoint, fingerprints_, attempt));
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

bool Episode::IsVerified() const {
  return !journal_.independent_steps() && fingerprints_.Covers(journal_.entries().size());
}

void Episode::ReportRecovery() {
  const ServiceError death = std::exchange(death_, std::nullopt).value_or(ServiceError());
  const bool verified = IsVerified();
  if (journal_.independent_steps()) {
    // Only a kill is worth a warning. The caller has already had any other death as an error.
    Log(death.cause() == ServiceError::KILLED ? LogLevel::kWarning : LogLevel::kInfo,
        death.summary() + "; started again");
  } else {
    const auto actions = std::ranges::count_if(
        journal_.entries() | std::views::drop(replayed_from_), [](const Journal::Entry& entry) {
          return std::holds_alternative<Journal::TakenAction>(entry);
        });
    Log(verified && death.cause() == ServiceError::CLOSED ? LogLevel::kInfo : LogLevel::kWarning,
        absl::StrCat(death.summary(),
                     replayed_from_ > 0 ? "; recovered from a checkpoint" : "; recovered",
                     " by replaying ", actions, actions == 1 ? " action (" : " actions (",
                     verified ? "verified)" : "unverified)"));
  }
  ++log_.count;
  log_.unreported =
      std::max(log_.unreported, verified ? Recovery::kVerified : Recovery::kUnverified);
}

}  // namespace spotter::internal
