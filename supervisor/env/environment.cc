// Puts the calls of an EnvironmentImpl in order, whether they block or not.

#include "supervisor/env/environment.h"

#include <mutex>

#include "base/status_macros.h"
#include "supervisor/env/environment_impl.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/request_queue.h"

namespace spotter {

using internal::EnvironmentImpl;
using internal::RequestQueue;

absl::StatusOr<Environment> Make(const EnvironmentSpec& spec, const ServiceOptions& options,
                                 const EpisodeOptions& episodes) {
  ASSIGN_OR_RETURN(auto launcher, internal::Launcher::Create(spec, options));
  return EnvironmentImpl::Start(std::move(launcher), episodes);
}

Request<Environment> MakeAsync(EnvironmentSpec spec, ServiceOptions options,
                               EpisodeOptions episodes, Callback<Environment> callback) {
  return RequestQueue::SubmitAlone<Environment>(
      [spec = std::move(spec), options = std::move(options), episodes = std::move(episodes)] {
        return Make(spec, options, episodes);
      },
      std::move(callback));
}

Environment::Environment(EnvironmentImpl* impl) : impl_(impl) {}
Environment::Environment(Environment&&) noexcept = default;

Environment& Environment::operator=(Environment&& other) noexcept {
  // Callbacks may use this object until they have ended.
  if (impl_ && this != &other) impl_->requests_.Shutdown();
  impl_ = std::move(other.impl_);
  return *this;
}

Environment::~Environment() {
  if (impl_) impl_->requests_.Shutdown();
}

absl::StatusOr<Event> Environment::Reset(const EpisodeOptions& changes) {
  RETURN_IF_ERROR(impl_->AwaitRequests());
  return impl_->Reset(changes);
}

absl::StatusOr<StepResult> Environment::Step(const Action& action) { return Multistep({action}); }

absl::StatusOr<StepResult> Environment::Step(const Action& action, const StepOptions& options) {
  return MultistepWith({action}, options);
}

absl::StatusOr<StepResult> Environment::Multistep(const std::vector<Action>& actions) {
  return MultistepWith(actions, {});
}

absl::StatusOr<StepResult> Environment::Multistep(const std::vector<Action>& actions,
                                                  const std::vector<std::string>& observations) {
  return MultistepWith(actions, {.observations = observations});
}

absl::StatusOr<StepResult> Environment::MultistepWith(const std::vector<Action>& actions,
                                                      const StepOptions& options) {
  RETURN_IF_ERROR(impl_->AwaitRequests());
  return impl_->Multistep(actions, options);
}

absl::Status Environment::UndoStep() {
  RETURN_IF_ERROR(impl_->AwaitRequests());
  return impl_->UndoStep();
}

absl::StatusOr<Event> Environment::Observe(std::string_view name) {
  RETURN_IF_ERROR(impl_->AwaitRequests());
  return impl_->Observe(name);
}

absl::StatusOr<double> Environment::Reward(std::string_view name) {
  RETURN_IF_ERROR(impl_->AwaitRequests());
  return impl_->Reward(name);
}

absl::StatusOr<Environment> Environment::Fork() {
  RETURN_IF_ERROR(impl_->AwaitRequests());
  return impl_->Fork(/*own_process=*/false);
}

absl::StatusOr<Environment> Environment::ForkIntoOwnProcess() {
  RETURN_IF_ERROR(impl_->AwaitRequests());
  return impl_->Fork(/*own_process=*/true);
}

absl::StatusOr<std::string> Environment::SendParameter(std::string_view key, std::string_view value,
                                                       ParameterScope scope) {
  RETURN_IF_ERROR(impl_->AwaitRequests());
  return impl_->SendParameter(key, value, scope);
}

absl::StatusOr<EpisodeSnapshot> Environment::Snapshot(size_t skipped_actions) {
  RETURN_IF_ERROR(impl_->AwaitRequests());
  return impl_->Snapshot(skipped_actions);
}

absl::StatusOr<StepResult> Environment::Restore(const EpisodeSnapshot& snapshot) {
  RETURN_IF_ERROR(impl_->AwaitRequests());
  return impl_->Restore(snapshot);
}

absl::Status Environment::Close() {
  if (impl_->mark_.inherited()) return internal::InheritedError();
  impl_->requests_.Shutdown();
  const std::scoped_lock lock(impl_->closing_);
  return impl_->Close();
}

Request<Event> Environment::ResetAsync(EpisodeOptions changes, Callback<Event> callback) {
  return impl_->requests_.Submit<Event>(
      [&impl = *impl_, changes = std::move(changes)] { return impl.Reset(changes); },
      std::move(callback));
}

Request<StepResult> Environment::StepAsync(Action action, Callback<StepResult> callback) {
  return MultistepAsync({std::move(action)}, std::move(callback));
}

Request<StepResult> Environment::MultistepAsync(std::vector<Action> actions,
                                                Callback<StepResult> callback) {
  return MultistepWithAsync(std::move(actions), {}, std::move(callback));
}

Request<StepResult> Environment::MultistepWithAsync(std::vector<Action> actions,
                                                    StepOptions options,
                                                    Callback<StepResult> callback) {
  return impl_->requests_.Submit<StepResult>(
      [&impl = *impl_, actions = std::move(actions), options = std::move(options)] {
        return impl.Multistep(actions, options);
      },
      std::move(callback));
}

Request<Event> Environment::ObserveAsync(std::string name, Callback<Event> callback) {
  return impl_->requests_.Submit<Event>(
      [&impl = *impl_, name = std::move(name)] { return impl.Observe(name); }, std::move(callback));
}

Request<double> Environment::RewardAsync(std::string name, Callback<double> callback) {
  return impl_->requests_.Submit<double>(
      [&impl = *impl_, name = std::move(name)] { return impl.Reward(name); }, std::move(callback));
}

Request<Environment> Environment::ForkAsync(Callback<Environment> callback) {
  return impl_->requests_.Submit<Environment>(
      [&impl = *impl_] { return impl.Fork(/*own_process=*/false); }, std::move(callback));
}

Request<Environment> Environment::ForkIntoOwnProcessAsync(Callback<Environment> callback) {
  return impl_->requests_.Submit<Environment>(
      [&impl = *impl_] { return impl.Fork(/*own_process=*/true); }, std::move(callback));
}

Request<std::string> Environment::SendParameterAsync(std::string key, std::string value,
                                                     ParameterScope scope,
                                                     Callback<std::string> callback) {
  return impl_->requests_.Submit<std::string>(
      [&impl = *impl_, key = std::move(key), value = std::move(value), scope] {
        return impl.SendParameter(key, value, scope);
      },
      std::move(callback));
}

Request<void> Environment::CloseAsync(Callback<void> callback) {
  return impl_->requests_.Submit<void>([&impl = *impl_] { return impl.Close(); },
                                       std::move(callback));
}

const EnvironmentSpec& Environment::spec() const { return impl_->spec(); }
uint64_t Environment::spaces_id() const { return impl_->current_.setup.identity; }
const Benchmark& Environment::benchmark() const { return *impl_->current_.setup.benchmark; }

const ActionSpace& Environment::action_space() const {
  if (impl_->current_.episode) return impl_->current_.episode->journal().table().space();
  const auto& list = spaces().action_space_list();
  return list.empty() ? ActionSpace::default_instance()
                      : list[impl_->current_.setup.selection.action_space];
}

const compiler_gym::GetSpacesReply& Environment::spaces() const {
  return impl_->current_.setup.catalog->spaces;
}

const std::vector<RewardSpace>& Environment::reward_spaces() const {
  return impl_->current_.setup.catalog->rewards;
}

const ObservationSpace* Environment::observation_space() const {
  const std::optional<int> index = impl_->current_.setup.selection.observation;
  return index ? &spaces().observation_space_list(*index) : nullptr;
}

const RewardSpace* Environment::reward_space() const {
  const std::optional<int> index = impl_->current_.setup.selection.reward;
  return index ? &reward_spaces()[*index] : nullptr;
}

std::vector<std::string> Environment::actions() const {
  const auto& episode = impl_->current_.episode;
  return episode ? episode->journal().action_names() : std::vector<std::string>();
}

double Environment::episode_reward() const { return impl_->current_.total_reward; }

std::optional<uint64_t> Environment::seed() const {
  const auto& start = impl_->current_.setup.start;
  return start && impl_->current_.episode ? std::optional(start->seed()) : std::nullopt;
}

EventMap Environment::reset_info() const { return impl_->reset_info(); }

int Environment::recoveries() const { return impl_->recoveries_.count; }

std::string Environment::compiler_version() const {
  const auto& restarter = impl_->current_.setup.restarter;
  return restarter ? restarter->current().service->version().compiler_version() : "";
}

Placement Environment::placement() const {
  const internal::Setup& setup = impl_->current_.setup;
  return setup.restarter ? impl_->PlacementOf(setup) : impl_->last_placement_;
}

pid_t Environment::pid() const {
  const auto& restarter = impl_->current_.setup.restarter;
  return restarter ? restarter->current().service->pid() : 0;
}

}  // namespace spotter
