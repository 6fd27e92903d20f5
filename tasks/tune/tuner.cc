#include "tasks/tune/tuner.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <random>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/request_queue.h"
#include "supervisor/host/cpu.h"
#include "tasks/arguments.h"

namespace spotter::cli {
namespace {

using internal::Deadline;

// With shortening and confirming, about ten seconds in all.
constexpr absl::Duration kDefaultTime = absl::Seconds(8);
constexpr absl::Duration kShortenTime = absl::Seconds(1);
constexpr absl::Duration kConfirmTime = absl::Seconds(1);
// How long a candidate may run past the end of the search.
constexpr absl::Duration kOvertime = absl::Seconds(2);

// For a real compiler, whose winners are long and slow to try. Trimming comes out of the time.
constexpr absl::Duration kDefaultCompilerTime = absl::Seconds(30);
constexpr double kShareForTrimming = 0.2;
constexpr int kMaxDefaultJobs = 8;
// Some orders of passes never end. A candidate gets this many times what the baseline took.
constexpr int kTimeoutFactor = 20;
constexpr absl::Duration kLeastTimeout = absl::Seconds(5);

// Until the returned thread is destroyed, cancels whatever is still running after `limit`.
std::jthread CancelAfter(absl::Duration limit, Cancellation& cancellation) {
  return std::jthread([limit, &cancellation](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(
        lock, stop, absl::ToChronoSeconds(std::min(limit, absl::Hours(24 * 365))),
        [] { return false; });
    if (!stop.stop_requested()) cancellation.Cancel();
  });
}

absl::StatusOr<Objective> FindObjective(const Environment& environment) {
  std::string offered;
  for (const ObservationSpace& space : environment.spaces().observation_space_list()) {
    if (!environment.reward_spaces().empty() &&
        space.name() == environment.reward_spaces().front().observation) {
      return Objective{
          .maximize = environment.reward_spaces().front().goal == RewardSpace::Goal::kMaximize,
          .deterministic = space.deterministic()};
    }
    absl::StrAppend(&offered, offered.empty() ? "" : ", ", space.name());
  }
  return internal::UsageError(
      "this service has no reward that Spotter knows",
      "Give --maximize or --minimize and a numeric observation. It has: " + offered);
}

absl::StatusOr<int> CountJobs(const Flags& flags, const std::optional<Recipe>& recipe) {
  // A seed and a count of steps ask for a search that can be repeated. Reservations are for each
  // job.
  const Resources& wanted = flags.service.resources;
  if (flags.jobs || !recipe || flags.steps || wanted.cpus > 0 || wanted.pin ||
      !flags.address.empty())
    return flags.jobs.value_or(1);
  ASSIGN_OR_RETURN(const internal::Variables variables, internal::ChildVariables({}));
  return std::min(internal::InspectCpus(variables).report.count(), kMaxDefaultJobs);
}

}  // namespace

void Tally::Count(const absl::Status& candidate) {
  ++steps;
  if (candidate.ok()) return;
  const ServiceError error = GetServiceError(candidate);
  ++(error.cause() == ServiceError::REJECTED ? refusals : crashes);
  if (first_failure.empty()) first_failure = error.summary();
}

absl::StatusOr<std::unique_ptr<Tuner>> Tuner::Start(const Flags& flags) {
  ASSIGN_OR_RETURN(EnvironmentSpec spec, FindSpec(flags));
  ASSIGN_OR_RETURN(EpisodeOptions episodes, FindEpisodeOptions(flags));
  // Only a service can say what it is, and so what the pool should be.
  ASSIGN_OR_RETURN(Pool pool, Pool::Create(spec, {}, flags.service, episodes));
  ASSIGN_OR_RETURN(const Objective objective, FindObjective(pool[0]));
  std::optional<Recipe> recipe = FindRecipe(pool[0]);
  if (flags.output && !recipe) return internal::UsageError("--output is for gcc-v0 and llvm-v0");
  ASSIGN_OR_RETURN(const int jobs, CountJobs(flags, recipe));
  if (jobs > 1 || (recipe && !episodes.action_space)) {
    if (recipe && !episodes.action_space) episodes.action_space = kSafeActions;
    RETURN_IF_ERROR(pool.Close());
    // A timing needs the whole device.
    ASSIGN_OR_RETURN(pool, Pool::Create(spec, {.size = jobs, .every_cpu = !objective.deterministic},
                                        flags.service, episodes));
  }
  std::unique_ptr<Tuner> tuner(
      new Tuner(flags, std::move(spec), std::move(pool), std::move(recipe)));
  RETURN_IF_ERROR(tuner->Prepare(objective));
  return tuner;
}

absl::Status Tuner::Prepare(Objective objective) {
  metric_ = pool_[0].reward_spaces().front().observation;
  const int64_t action_count = CountActions(pool_[0].action_space()).value_or(0);
  if (action_count < 1)
    return internal::UsageError("tune needs a discrete action space that is not empty");
  for (int slot = 0; slot < pool_.size(); ++slot)
    jobs_.emplace_back(pool_[slot], spec_.state_observation, metric_);

  const std::vector<std::string> names = ActionNames(pool_[0].action_space());
  Plan baseline;
  if (recipe_) {
    const auto found = std::ranges::find(names, recipe_->baseline);
    if (found == names.end()) {
      return internal::UsageError(absl::StrCat("tune needs the action ", recipe_->baseline,
                                               ", which this action space lacks"),
                                  "Leave --action-space out.");
    }
    baseline = {{found - names.begin()}};
    // With no -O at all, a tiny object can be smaller and its code far worse.
    objective.keep_baseline = recipe_->settings;
  }
  const uint64_t seed = tally_.seed = flags_.seed.value_or(std::random_device()() % 1'000'000);
  std::unique_ptr<Strategy> strategy =
      flags_.search == Flags::Search::kGreedy ? NewGreedy(action_count)
      : flags_.search == Flags::Search::kRandom
          ? NewRandom(recipe_ && recipe_->settings ? baseline : Plan(), action_count, seed)
      : recipe_ ? NewStrategyFor(*recipe_, names, seed)
                : NewClimb(action_count, seed);
  search_ = std::make_unique<Search>(jobs_.front(), objective, std::move(strategy), baseline);

  const Deadline stopwatch(absl::InfiniteDuration());
  RETURN_IF_ERROR(search_->MeasureBaseline());
  tally_.history = {{0, search_->baseline().value}};
  if (recipe_ && search_->baseline().value == 0) {
    return internal::ToStatus(internal::NewError(
        ServiceError::CALL, ServiceError::REJECTED, "the benchmark has no code to tune",
        "A library in one header needs its macro, as in --cflags -DSTB_IMAGE_IMPLEMENTATION."));
  }
  if (recipe_ && !flags_.call_timeout) {
    for (EnvironmentSubject& job : jobs_)
      job.set_timeout(std::max(kTimeoutFactor * stopwatch.elapsed(), kLeastTimeout));
  }
  return absl::OkStatus();
}

absl::Status Tuner::Run() {
  const absl::Duration time = flags_.time.value_or(flags_.steps ? absl::InfiniteDuration()
                                                   : recipe_    ? kDefaultCompilerTime
                                                                : kDefaultTime);
  const Deadline all(time);
  const absl::Status explored = Explore(recipe_ ? time * (1 - kShareForTrimming) : time);

  // The first Ctrl-C ends the search. Each further one skips a step.
  flags_.service.cancellation->Reset();
  RETURN_IF_ERROR(explored);
  progress_.Show("Trimming the best");
  const bool hurried = flags_.interrupted() || !recipe_;
  Shorten(hurried
              ? kShortenTime
              : std::clamp(all.remaining(), kShortenTime,
                           std::min(time * kShareForTrimming, absl::Minutes(10)) + kShortenTime));
  progress_.Show("Measuring the best again");
  jobs_.front().set_timeout(absl::InfiniteDuration());
  return search_->Confirm(Deadline(kConfirmTime));
}

absl::Status Tuner::Explore(absl::Duration limit) {
  const Deadline deadline(limit, flags_.service.cancellation.get());
  const std::jthread overtime = CancelAfter(limit + kOvertime, *flags_.service.cancellation);
  return internal::RequestQueue(internal::RequestQueue::kAllAtOnce)
      .RunTogether(jobs(), [&](int job) { return Work(jobs_[job], deadline); });
}

absl::Status Tuner::Work(EnvironmentSubject& job, const Deadline& deadline) {
  while (begun_ != flags_.steps && deadline.remaining() > absl::ZeroDuration() &&
         fatal_error_.ok()) {
    ++begun_;
    const std::optional<absl::Status> outcome = search_->TryCandidate(job);
    if (!outcome || deadline.cancelled()) break;
    fatal_error_.Update(job.fatal_error());
    RETURN_IF_ERROR(job.fatal_error());
    tally_.Count(*outcome);
    const double best = search_->best().value;
    if (best != tally_.history.back().second) tally_.history.emplace_back(tally_.steps, best);
    const double of_steps =
        flags_.steps ? static_cast<double>(tally_.steps) / static_cast<double>(*flags_.steps) : 0;
    const double done =
        std::max(of_steps, absl::FDivDuration(deadline.elapsed(), deadline.budget()));
    if (flags_.on_progress)
      flags_.on_progress({done, tally_.steps, search_->baseline().value, best});
    if (!progress_.due()) continue;
    progress_.Show(absl::StrFormat("%3.0f%%  %d candidates  baseline %.6g  best so far %.6g",
                                   100 * done, tally_.steps, search_->baseline().value, best));
  }
  return absl::OkStatus();
}

// A shorter plan is a nicety, so nothing that goes wrong here matters.
void Tuner::Shorten(absl::Duration limit) {
  {
    const std::jthread overtime = CancelAfter(limit + kOvertime, *flags_.service.cancellation);
    search_->Shorten(Deadline(limit)).IgnoreError();
  }
  flags_.service.cancellation->Reset();
}

absl::StatusOr<Inspection> Tuner::Inspect() {
  EnvironmentSubject& subject = jobs_.front();
  progress_.Show("Validating the best");
  // Confirm() has left the subject at the winner, unless that lost.
  const bool won = search_->best().plan != search_->baseline().plan;
  if (!won) RETURN_IF_ERROR(subject.Play(search_->best().plan));
  ASSIGN_OR_RETURN(Inspection best, Examine(/*validate=*/!flags_.interrupted()));
  best.baseline_code_size = best.code_size;
  if (!won) return best;

  const bool failed = best.validation.starts_with("FAIL");
  const absl::Status played = subject.Play(search_->baseline().plan);
  absl::StatusOr<Inspection> baseline = played.ok() ? Examine(failed) : played;
  best.baseline_code_size = baseline.ok() ? baseline->code_size : std::nullopt;
  if (!failed) return best;
  RETURN_IF_ERROR(baseline.status());
  if (baseline->validation.starts_with("FAIL")) {
    best.validation += ". The baseline fails too, so look for undefined behaviour in the benchmark";
    return best;
  }
  search_->FallBack();
  baseline->baseline_code_size = baseline->code_size;
  baseline->validation = best.validation;
  baseline->rejected_command = best.command;
  return baseline;
}

absl::StatusOr<Inspection> Tuner::Examine(bool validate) {
  EnvironmentSubject& subject = jobs_.front();
  Inspection inspection{.validation = "SKIP: it was interrupted"};
  ASSIGN_OR_RETURN(const Event command, subject.Observe(kCommandLine));
  inspection.command = command.string_value();
  ASSIGN_OR_RETURN(inspection.product, subject.Observe(recipe_.value_or(Recipe()).product));
  // The result is worth having even if these two fail.
  if (const absl::StatusOr<Event> size = subject.Observe(kCodeSize); size.ok())
    inspection.code_size = size->int64_value();
  if (!validate) return inspection;
  if (const absl::StatusOr<Event> verdict = subject.Observe(kValidation); verdict.ok()) {
    inspection.validation = verdict->string_value();
  } else if (!absl::IsCancelled(verdict.status())) {
    inspection.validation = "FAIL: " + GetServiceError(verdict.status()).summary();
  }
  return inspection;
}

int Tuner::recoveries() const {
  int count = 0;
  for (const EnvironmentSubject& job : jobs_) count += job.recoveries();
  return count;
}

}  // namespace spotter::cli
