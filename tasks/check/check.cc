#include "tasks/check/check.h"

#include <cmath>
#include <numeric>
#include <optional>
#include <random>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <google/protobuf/util/message_differencer.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "proto/extras.h"
#include "proto/validate.h"
#include "supervisor/error/errors.h"
#include "supervisor/launch/device_choice.h"
#include "supervisor/model/space_catalog.h"
#include "tasks/check/random_action.h"

namespace spotter::tasks {
namespace {

namespace gym = ::compiler_gym;

template <typename... Parts>
Verdict Fail(const Parts&... parts) {
  return {Verdict::kFail, absl::StrCat(parts...)};
}

constexpr char kNoAction[] = "no action was taken";

Verdict NoEpisode() { return {Verdict::kSkip, "no episode could be played"}; }

bool Refused(const absl::Status& status) {
  return internal::CauseOf(status) == ServiceError::REJECTED;
}

absl::StatusOr<gym::StepReply> Step(Service& service, int64_t session, const Event* action,
                                    std::optional<int> observation = {}) {
  gym::StepRequest request;
  request.set_session_id(session);
  if (action) *request.add_action() = *action;
  if (observation) request.add_observation_space(*observation);
  return service.Step(request);
}

absl::StatusOr<gym::ForkSessionReply> ForkSession(Service& service, int64_t session) {
  gym::ForkSessionRequest request;
  request.set_session_id(session);
  return service.ForkSession(request);
}

template <typename Spaces>
std::string FindFaultInNames(const Spaces& spaces, std::string_view kind) {
  std::set<std::string> names;
  for (const auto& space : spaces) {
    if (space.name().empty()) return absl::StrCat("an ", kind, " space has no name");
    if (!names.insert(space.name()).second)
      return absl::StrCat("two ", kind, " spaces are named ", space.name());
    if (space.space().value_case() == gym::Space::VALUE_NOT_SET)
      return absl::StrCat("the ", kind, " space ", space.name(), " has no type");
  }
  return "";
}

// The tests behind `spotter check`. Each gets a service of its own, so that one fault does not
// hide the next. If a test returns an error, the service has failed it.
class Examiner {
 public:
  struct Test {
    const char* name;
    absl::StatusOr<Verdict> (Examiner::*run)(Service& service);
  };
  // Returns the tests in the order in which they must run.
  static std::span<const Test> Tests();

  // `spec`, `options` and `service` must outlive this object.
  Examiner(const EnvironmentSpec& spec, const CheckOptions& options, const ServiceOptions& service,
           EpisodeOptions episodes)
      : spec_(spec), options_(options), service_options_(service), episodes_(std::move(episodes)) {
    if (!episodes_.action_space && !spec.action_space.empty())
      episodes_.action_space = spec.action_space;
  }

  absl::StatusOr<Verdict> Run(const Test& test);

 private:
  // The chosen observations at one point of the episode. A refused observation holds no value.
  using Reading = std::vector<Event>;

  absl::StatusOr<Verdict> Handshake(Service& service);
  absl::StatusOr<Verdict> Spaces(Service& service);
  absl::StatusOr<Verdict> Observations(Service& service);
  absl::StatusOr<Verdict> Determinism(Service& service);
  absl::StatusOr<Verdict> Fork(Service& service);
  absl::StatusOr<Verdict> UnknownSessions(Service& service);
  absl::StatusOr<Verdict> Shutdown(Service& service);

  // An episode with no action can show a fault, but cannot show that there is none.
  Verdict PassIfActionsWereTaken() const {
    return actions_.empty() ? Verdict{Verdict::kSkip, kNoAction} : Verdict();
  }

  absl::StatusOr<compiler_gym::StartSessionReply> Start(Service& service) const;
  // Starts a session, and sends it the spec's parameters.
  absl::StatusOr<compiler_gym::StartSessionReply> Open(Service& service) const;
  absl::StatusOr<Reading> Observe(Service& service, int64_t session) const;
  // Takes the recorded actions from `begin` to `end`, and compares each point with the record.
  // Returns the first difference, or "".
  absl::StatusOr<std::string> Follow(Service& service, int64_t session, size_t begin,
                                     size_t end) const;

  const EnvironmentSpec& spec_;
  const CheckOptions& options_;
  const ServiceOptions& service_options_;
  EpisodeOptions episodes_;
  int action_space_ = 0;
  std::vector<int> observations_;
  // The episode that Observations() has played. There is a reading before each action and after
  // the last.
  std::vector<Event> actions_;
  std::vector<Reading> readings_;
  bool repeatable_ = false;
};

std::span<const Examiner::Test> Examiner::Tests() {
  static constexpr Test kTests[] = {{"handshake", &Examiner::Handshake},
                                    {"spaces", &Examiner::Spaces},
                                    {"observations", &Examiner::Observations},
                                    {"determinism", &Examiner::Determinism},
                                    {"fork", &Examiner::Fork},
                                    {"sessions", &Examiner::UnknownSessions},
                                    {"shutdown", &Examiner::Shutdown}};
  return kTests;
}

absl::StatusOr<Verdict> Examiner::Run(const Test& test) {
  const std::string uri = episodes_.benchmark ? episodes_.benchmark->uri() : "";
  ServiceOptions how = service_options_;
  ASSIGN_OR_RETURN(how.device, internal::DeviceToStartOn(spec_, how, uri));
  ASSIGN_OR_RETURN(Service service, spec_.address.empty() ? Service::Start(spec_.program, how)
                                                          : Service::Attach(spec_.address, how));
  RETURN_IF_ERROR(internal::CheckCpuIsAllowed(spec_, service_options_, uri));
  ASSIGN_OR_RETURN(const internal::SpaceCatalog catalog,
                   internal::SpaceCatalog::Create({}, service.spaces()));
  ASSIGN_OR_RETURN(const internal::Selection selection,
                   catalog.Select({.action_space = episodes_.action_space}));
  action_space_ = selection.action_space;
  observations_.resize(options_.observations.empty() ? catalog.spaces.observation_space_list_size()
                                                     : 0);
  std::iota(observations_.begin(), observations_.end(), 0);
  for (const std::string& name : options_.observations) {
    ASSIGN_OR_RETURN(observations_.emplace_back(), catalog.FindObservation(name));
  }
  if (!episodes_.benchmark)
    episodes_.benchmark = internal::DefaultBenchmark(spec_, service.placement());

  absl::StatusOr<Verdict> verdict = (this->*test.run)(service);
  // Only the shutdown test judges how the service stops.
  service.Stop().IgnoreError();
  return verdict;
}

absl::StatusOr<Verdict> Examiner::Handshake(Service& service) {
  RETURN_IF_ERROR(service.GetVersion().status());
  return Verdict();
}

absl::StatusOr<Verdict> Examiner::Spaces(Service& service) {
  const gym::GetSpacesReply& spaces = service.spaces();
  if (spaces.action_space_list().empty()) return Fail("there is no action space");
  for (const std::string& fault :
       {FindFaultInNames(spaces.action_space_list(), "action"),
        FindFaultInNames(spaces.observation_space_list(), "observation")}) {
    if (!fault.empty()) return Fail(fault);
  }
  for (const ActionSpace& space : spaces.action_space_list()) {
    const std::vector<std::string> names = ActionNames(space);
    if (CountActions(space).value_or(1) < 1)
      return Fail("the action space ", space.name(), " is empty");
    if (std::set(names.begin(), names.end()).size() != names.size())
      return Fail("two actions in ", space.name(), " have the same name");
  }
  return Verdict();
}

absl::StatusOr<Verdict> Examiner::Observations(Service& service) {
  if (service.spaces().action_space_list().empty()) return NoEpisode();
  ASSIGN_OR_RETURN(const gym::StartSessionReply session, Open(service));
  ActionSpace space = session.has_new_action_space()
                          ? session.new_action_space()
                          : service.spaces().action_space_list(action_space_);
  std::mt19937_64 random(options_.seed);
  // Why the episode stopped early, unless the service ended it.
  std::string obstacle;
  std::set<std::string> faults;
  for (bool ended = false;;) {
    ASSIGN_OR_RETURN(Reading reading, Observe(service, session.session_id()));
    readings_.push_back(std::move(reading));
    if (ended || std::ssize(actions_) >= options_.steps) break;
    const std::optional<Event> action = RandomAction(space, random);
    if (!action) {
      obstacle = "no action can be drawn from the space " + space.name();
      break;
    }
    const absl::StatusOr<gym::StepReply> reply = Step(service, session.session_id(), &*action);
    // A service may refuse an action, which ends the episode because its state is then unknown.
    // INTERNAL is no refusal, but a fault such as an uncaught exception.
    if (Refused(reply.status()) && !absl::IsInternal(reply.status())) {
      obstacle = GetServiceError(reply.status()).summary();
      break;
    }
    RETURN_IF_ERROR(reply.status());
    const auto outcome = internal::Attached<extras::Outcome>(*reply).value_or(extras::Outcome());
    if (std::isnan(outcome.reward())) faults.insert("a reward is NaN");
    // A spoilt process may give anything, so neither this check nor a later one goes further.
    if (outcome.replace_service()) {
      obstacle = "the service asked to be replaced";
      break;
    }
    actions_.push_back(*action);
    if (reply->has_new_action_space()) space = reply->new_action_space();
    ended = reply->end_of_session();
  }

  std::set<std::string> missing;
  for (size_t i = 0; i < observations_.size(); ++i) {
    const ObservationSpace& observed = service.spaces().observation_space_list(observations_[i]);
    for (const Reading& reading : readings_) {
      if (reading[i].value_case() == Event::VALUE_NOT_SET) {
        missing.insert(observed.name());
      } else if (const std::string fault =
                     internal::FindSpaceViolation(reading[i], observed.space());
                 !fault.empty()) {
        faults.insert(absl::StrCat(observed.name(), " is outside its space: ", fault));
        break;
      }
    }
  }
  if (!faults.empty()) return Fail(absl::StrJoin(faults, "\n"));
  if (actions_.empty())
    return Verdict{Verdict::kSkip, absl::StrCat(kNoAction, obstacle.empty() ? "" : ": ", obstacle)};
  return Verdict{
      Verdict::kPass,
      absl::StrCat("over ", actions_.size(), " actions", missing.empty() ? "" : "; it gave no ",
                   absl::StrJoin(missing, ", "), obstacle.empty() ? "" : "; then ", obstacle)};
}

absl::StatusOr<Verdict> Examiner::Determinism(Service& service) {
  if (readings_.empty()) return NoEpisode();
  // The second session shows state that the first has left in the process.
  for (const char* where : {"in a new process, ", "in a second session, "}) {
    ASSIGN_OR_RETURN(const gym::StartSessionReply session, Open(service));
    ASSIGN_OR_RETURN(const std::string difference,
                     Follow(service, session.session_id(), 0, readings_.size() - 1));
    if (!difference.empty())
      return Fail(where, difference, ", though it is declared deterministic");
  }
  repeatable_ = true;
  // A recovery replays no independent step, so each must give the same as a session's first.
  const bool independent = internal::TraitsOf(service.spaces()).independent_steps();
  for (size_t taken = 1; independent && taken < actions_.size(); ++taken) {
    ASSIGN_OR_RETURN(const gym::StartSessionReply session, Open(service));
    RETURN_IF_ERROR(Step(service, session.session_id(), &actions_[taken]).status());
    ASSIGN_OR_RETURN(const std::string difference,
                     Follow(service, session.session_id(), taken + 1, taken + 1));
    if (!difference.empty()) {
      return Fail("its steps are declared independent, but ", difference,
                  " if the earlier ones are left out");
    }
  }
  return PassIfActionsWereTaken();
}

absl::StatusOr<Verdict> Examiner::Fork(Service& service) {
  if (!repeatable_)
    return Verdict{Verdict::kSkip, "it needs a deterministic episode to compare with"};
  const size_t end = readings_.size() - 1;
  ASSIGN_OR_RETURN(const gym::StartSessionReply source, Open(service));
  RETURN_IF_ERROR(Follow(service, source.session_id(), 0, end / 2).status());
  const absl::StatusOr<gym::ForkSessionReply> fork = ForkSession(service, source.session_id());
  if (absl::IsUnimplemented(fork.status()))
    return Verdict{Verdict::kSkip, "it cannot fork, so clients replay the episode"};
  RETURN_IF_ERROR(fork.status());
  ASSIGN_OR_RETURN(std::string difference, Follow(service, fork->session_id(), end / 2, end));
  if (!difference.empty()) return Fail("in a fork made after ", end / 2, " actions, ", difference);
  ASSIGN_OR_RETURN(difference, Follow(service, source.session_id(), end / 2, end));
  if (!difference.empty()) return Fail("a fork's actions changed its source: ", difference);
  return PassIfActionsWereTaken();
}

absl::StatusOr<Verdict> Examiner::UnknownSessions(Service& service) {
  constexpr int64_t kNeverGiven = 987654321;
  std::vector<std::pair<std::string, int64_t>> sessions = {{"was never started", kNeverGiven}};
  if (!readings_.empty()) {
    ASSIGN_OR_RETURN(const gym::StartSessionReply session, Open(service));
    gym::EndSessionRequest end;
    end.set_session_id(session.session_id());
    RETURN_IF_ERROR(service.EndSession(end).status());
    sessions.emplace_back("has ended", session.session_id());
  }
  for (const auto& [state, id] : sessions) {
    gym::SendSessionParameterRequest parameters;
    parameters.set_session_id(id);
    for (const auto& [method, status] :
         {std::pair("Step", Step(service, id, nullptr).status()),
          {"ForkSession", ForkSession(service, id).status()},
          {"SendSessionParameter", service.SendSessionParameter(parameters).status()}}) {
      if (!status.ok() && !Refused(status)) return status;
      if (absl::IsNotFound(status) || absl::IsUnimplemented(status)) continue;
      return Fail(method, " on a session that ", state, " gave ",
                  absl::StatusCodeToString(status.code()), " in place of NOT_FOUND");
    }
  }
  return Verdict();
}

absl::StatusOr<Verdict> Examiner::Shutdown(Service& service) {
  if (service.pid() == 0) return Verdict{Verdict::kSkip, "Spotter did not start it"};
  if (!readings_.empty()) RETURN_IF_ERROR(Open(service).status());
  RETURN_IF_ERROR(service.Stop());
  return Verdict();
}

absl::StatusOr<gym::StartSessionReply> Examiner::Open(Service& service) const {
  ASSIGN_OR_RETURN(gym::StartSessionReply session, Start(service));
  for (const auto& [key, value] : spec_.parameters) {
    gym::SendSessionParameterRequest request;
    request.set_session_id(session.session_id());
    gym::SessionParameter& parameter = *request.add_parameter();
    parameter.set_key(key);
    parameter.set_value(value);
    RETURN_IF_ERROR(service.SendSessionParameter(request).status());
  }
  return session;
}

absl::StatusOr<gym::StartSessionReply> Examiner::Start(Service& service) const {
  gym::StartSessionRequest request;
  request.set_action_space(action_space_);
  if (internal::TraitsOf(service.spaces()).takes_seed()) internal::SetSeed(request, options_.seed);
  *request.mutable_benchmark() = episodes_.benchmark.value_or(Benchmark());
  if (spec_.prepare_benchmark) {
    ASSIGN_OR_RETURN(std::optional<Benchmark> prepared,
                     spec_.prepare_benchmark(request.benchmark(), service_options_));
    if (prepared) *request.mutable_benchmark() = *std::move(prepared);
  }
  absl::StatusOr<gym::StartSessionReply> reply = service.StartSession(request);
  if (!absl::IsNotFound(reply.status())) return reply;
  gym::AddBenchmarkRequest addition;
  *addition.add_benchmark() = request.benchmark();
  RETURN_IF_ERROR(service.AddBenchmark(addition).status());
  return service.StartSession(request);
}

absl::StatusOr<Examiner::Reading> Examiner::Observe(Service& service, int64_t session) const {
  Reading reading;
  for (const int index : observations_) {
    const absl::StatusOr<gym::StepReply> reply = Step(service, session, nullptr, index);
    if (!reply.ok() && (!Refused(reply.status()) || absl::IsNotFound(reply.status())))
      return reply.status();
    reading.push_back(reply.ok() ? reply->observation(0) : Event());
  }
  return reading;
}

absl::StatusOr<std::string> Examiner::Follow(Service& service, int64_t session, size_t begin,
                                             size_t end) const {
  for (size_t taken = begin;; ++taken) {
    ASSIGN_OR_RETURN(const Reading reading, Observe(service, session));
    for (size_t i = 0; i < reading.size(); ++i) {
      const ObservationSpace& space = service.spaces().observation_space_list(observations_[i]);
      if (space.deterministic() &&
          !google::protobuf::util::MessageDifferencer::Equals(reading[i], readings_[taken][i])) {
        return absl::StrCat(space.name(), " differs after ", taken, " actions");
      }
    }
    if (taken == end) return "";
    RETURN_IF_ERROR(Step(service, session, &actions_[taken]).status());
  }
}

}  // namespace
}  // namespace spotter::tasks

namespace spotter {

absl::StatusOr<CheckResult> CheckService(const EnvironmentSpec& spec, const CheckOptions& options,
                                         const ServiceOptions& service,
                                         const EpisodeOptions& episodes) {
  tasks::Examiner examiner(spec, options, service, episodes);
  CheckResult result;
  std::vector<std::string> failed;
  for (const tasks::Examiner::Test& test : tasks::Examiner::Tests()) {
    if (options.on_progress) options.on_progress(test.name);
    const absl::StatusOr<Verdict> outcome = examiner.Run(test);
    const ServiceError error = GetServiceError(outcome.status());
    if (error.cause() == ServiceError::USAGE || error.cause() == ServiceError::CANCELLED ||
        error.phase() == ServiceError::PLACE)
      return outcome.status();
    if (error.method() == "StartSession" && error.cause() == ServiceError::REJECTED &&
        !episodes.benchmark)
      return internal::UsageError(error.summary(), "Give it a benchmark that it knows, with " +
                                                       internal::OptionName("benchmark") + ".");
    // If the service cannot start, no other check can run either.
    if (error.phase() == ServiceError::SPAWN || error.phase() == ServiceError::START) {
      result.checks.emplace_back(test.name, Verdict{Verdict::kFail, error.summary()});
      result.error = outcome.status();
      return result;
    }
    result.checks.emplace_back(test.name, outcome.value_or(Verdict{Verdict::kFail, Render(error)}));
    if (result.checks.back().second.result == Verdict::kFail) failed.emplace_back(test.name);
  }
  if (!failed.empty()) {
    result.error = internal::ToStatus(
        internal::NewError(ServiceError::CALL, ServiceError::PROTOCOL,
                           "the service failed these checks: " + absl::StrJoin(failed, ", ")));
  }
  return result;
}

}  // namespace spotter
