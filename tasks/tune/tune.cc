#include "tasks/tune/tune.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <random>
#include <thread>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "supervisor/env/pool.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/request_queue.h"
#include "supervisor/host/cpu.h"
#include "tasks/output_file.h"
#include "tasks/tune/recipe.h"
#include "tasks/tune/subject.h"

namespace spotter::tasks {
namespace {

using internal::Deadline;
using internal::OptionName;

// With trimming and confirming, a search takes about ten seconds in all.
constexpr absl::Duration kDefaultTime = absl::Seconds(8);
constexpr absl::Duration kShortenTime = absl::Seconds(1);
constexpr absl::Duration kConfirmTime = absl::Seconds(1);
constexpr int kMaxHostFaults = 10;
// How long a candidate may run past the end of the search.
constexpr absl::Duration kOvertime = absl::Seconds(2);

// A real compiler's winners are long and slow to try, so trimming them takes a share of the time.
constexpr absl::Duration kDefaultCompilerTime = absl::Seconds(30);
constexpr double kShareForTrimming = 0.2;
constexpr int kMaxDefaultJobs = 8;
// Some orders of passes never end. A candidate gets this many times what the baseline took.
constexpr int kTimeoutFactor = 20;
constexpr absl::Duration kLeastTimeout = absl::Seconds(5);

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
      absl::StrCat("Give ", OptionName("maximize"), " or ", OptionName("minimize"),
                   " and a numeric observation. It has: ", offered));
}

absl::StatusOr<int> DefaultJobs(const EnvironmentSpec& spec, const TuneOptions& options,
                                const Resources& wanted) {
  // A search with a count of steps should be repeatable, which one with several jobs is not. Each
  // job would also need its own reservation of CPUs.
  if (options.steps || wanted.cpus > 0 || wanted.pin || !spec.address.empty()) return 1;
  ASSIGN_OR_RETURN(const internal::Variables variables, internal::ChildVariables({}));
  return std::min(internal::InspectCpus(variables).report.count(), kMaxDefaultJobs);
}

// One run of Tune(), on services that have been started.
class Tuner {
 public:
  Tuner(const TuneOptions& options, Cancellation& cancellation, Pool pool,
        std::optional<TuningRecipe> recipe)
      : options_(options),
        cancellation_(cancellation),
        pool_(std::move(pool)),
        recipe_(std::move(recipe)) {}

  absl::StatusOr<TuneResult> Run(Objective objective);

 private:
  absl::Status MeasureBaseline(Objective objective);
  absl::Status FindBest();
  absl::Status TryCandidates(EnvironmentSubject& job, const Deadline& deadline);
  absl::Status WithinLimit(absl::Duration limit, absl::FunctionRef<absl::Status()> work);
  absl::Status InspectBest();
  // Inspects the plan that was last played, and keeps its compiled result in `product_`.
  absl::StatusOr<Inspection> Inspect(bool validate);
  void Report(std::string_view stage, double done = 1) const;

  const TuneOptions& options_;
  Cancellation& cancellation_;
  Pool pool_;
  const std::optional<TuningRecipe> recipe_;
  std::deque<EnvironmentSubject> jobs_;
  Event product_;

  // The jobs take turns on one thread, so the members below need no lock.
  std::unique_ptr<Search> search_;
  TuneResult result_;
  int64_t candidates_begun_ = 0;
  int host_faults_in_a_row_ = 0;
  bool has_failed_ = false;
};

absl::StatusOr<TuneResult> Tuner::Run(Objective objective) {
  RETURN_IF_ERROR(MeasureBaseline(objective));
  result_.error = FindBest();
  result_.confirmed = result_.error.ok();
  if (recipe_ && result_.error.ok()) result_.error = InspectBest();
  if (options_.output && result_.error.ok())
    result_.error = WriteOutput(product_, *options_.output);
  result_.interrupted |= cancellation_.cancelled();

  const Environment& environment = pool_[0];
  const Finding& best = search_->best();
  const std::vector<std::string> names = ActionNames(environment.action_space());
  for (const auto& [action, count] : best.plan) {
    result_.actions.insert(result_.actions.end(), count,
                           action < std::ssize(names) ? names[action] : absl::StrCat(action));
  }
  result_.action_list = FormatPlan(best.plan, names);
  result_.action_space = environment.action_space().name();
  result_.benchmark = environment.benchmark().uri();
  result_.placement = environment.placement();
  result_.state = best.state;
  result_.baseline = search_->baseline().value;
  result_.best = best.value;
  result_.improved = best.plan != search_->baseline().plan;
  result_.jobs = pool_.size();
  for (const EnvironmentSubject& job : jobs_) result_.recoveries += job.recoveries();
  return result_;
}

absl::Status Tuner::MeasureBaseline(Objective objective) {
  result_.metric = pool_[0].reward_spaces().front().observation;
  const int64_t action_count = CountActions(pool_[0].action_space()).value_or(0);
  if (action_count < 1)
    return internal::UsageError("tune needs a discrete action space that is not empty");
  for (int slot = 0; slot < pool_.size(); ++slot)
    jobs_.emplace_back(pool_[slot], pool_[slot].spec().state_observation, result_.metric);

  const std::vector<std::string> names = ActionNames(pool_[0].action_space());
  Plan baseline;
  if (recipe_) {
    const auto found = std::ranges::find(names, recipe_->baseline);
    if (found == names.end()) {
      return internal::UsageError(absl::StrCat("tune needs the action ", recipe_->baseline,
                                               ", which this action space lacks"),
                                  "Leave " + OptionName("action-space") + " out.");
    }
    baseline = {{found - names.begin()}};
    result_.baseline_name = recipe_->baseline_name;
    // With no -O at all, a tiny object can be smaller while its code is far worse.
    objective.keep_baseline = recipe_->settings;
  }
  const uint64_t seed = result_.seed = options_.seed.value_or(std::random_device()() % 1'000'000);
  std::unique_ptr<Strategy> strategy =
      options_.search == TuneOptions::Search::kGreedy ? NewGreedy(action_count)
      : options_.search == TuneOptions::Search::kRandom
          ? NewRandom(objective.keep_baseline ? baseline : Plan(), action_count, seed)
      : recipe_ ? NewStrategyFor(*recipe_, names, seed)
                : NewClimb(action_count, seed);
  search_ = std::make_unique<Search>(jobs_.front(), objective, std::move(strategy), baseline);

  const Deadline stopwatch(absl::InfiniteDuration());
  RETURN_IF_ERROR(search_->MeasureBaseline());
  result_.history = {{0, search_->baseline().value}};
  if (recipe_ && search_->baseline().value == 0) {
    return internal::ToStatus(internal::NewError(
        ServiceError::CALL, ServiceError::REJECTED, "the benchmark has no code to tune",
        "A library in one header needs its macro, as in " +
            OptionName("cflags", "-DSTB_IMAGE_IMPLEMENTATION") + "."));
  }
  if (recipe_ && options_.cut_off_slow_candidates) {
    for (EnvironmentSubject& job : jobs_)
      job.set_timeout(std::max(kTimeoutFactor * stopwatch.elapsed(), kLeastTimeout));
  }
  return absl::OkStatus();
}

absl::Status Tuner::FindBest() {
  const absl::Duration time = options_.time.value_or(options_.steps ? absl::InfiniteDuration()
                                                     : recipe_      ? kDefaultCompilerTime
                                                                    : kDefaultTime);
  const Deadline all(time);
  const Deadline searching(recipe_ ? time * (1 - kShareForTrimming) : time, &cancellation_);
  RETURN_IF_ERROR(WithinLimit(searching.budget(), [&] {
    return internal::RequestQueue(internal::RequestQueue::kAllAtOnce)
        .RunTogether(pool_.size(), [&](int job) { return TryCandidates(jobs_[job], searching); });
  }));

  Report("Trimming the best");
  const absl::Duration trimming =
      result_.interrupted || !recipe_
          ? kShortenTime
          : std::clamp(all.remaining(), kShortenTime,
                       std::min(time * kShareForTrimming, absl::Minutes(10)) + kShortenTime);
  // The untrimmed plan is as good, so a failure here does not matter.
  WithinLimit(trimming, [&] { return search_->Shorten(Deadline(trimming)); }).IgnoreError();
  Report("Measuring the best again");
  jobs_.front().set_timeout(absl::InfiniteDuration());
  return search_->Confirm(Deadline(kConfirmTime));
}

absl::Status Tuner::TryCandidates(EnvironmentSubject& job, const Deadline& deadline) {
  while (candidates_begun_ != options_.steps && deadline.remaining() > absl::ZeroDuration() &&
         !has_failed_) {
    ++candidates_begun_;
    const std::optional<absl::Status> outcome = search_->TryCandidate(job);
    if (!outcome || deadline.cancelled()) break;
    has_failed_ |= !job.fatal_error().ok();
    RETURN_IF_ERROR(job.fatal_error());
    // One candidate may exhaust the machine. Several in a row show that none can be tried now.
    const bool host_fault = internal::CauseOf(*outcome) == ServiceError::SYSTEM;
    host_faults_in_a_row_ = host_fault ? host_faults_in_a_row_ + 1 : 0;
    if (host_faults_in_a_row_ == kMaxHostFaults) {
      has_failed_ = true;
      return *outcome;
    }
    const int64_t steps = ++result_.steps;
    if (!outcome->ok()) {
      const ServiceError error = GetServiceError(*outcome);
      ++(error.cause() == ServiceError::REJECTED ? result_.refusals : result_.crashes);
      if (result_.first_failure.empty()) result_.first_failure = error.summary();
    }
    const double best = search_->best().value;
    if (best != result_.history.back().second) result_.history.emplace_back(steps, best);
    const double of_steps =
        options_.steps ? static_cast<double>(steps) / static_cast<double>(*options_.steps) : 0;
    Report("", std::max(of_steps, absl::FDivDuration(deadline.elapsed(), deadline.budget())));
  }
  return absl::OkStatus();
}

// Cancels `work` if it runs well past `limit`. The user's own cancellation ends only this stage.
absl::Status Tuner::WithinLimit(absl::Duration limit, absl::FunctionRef<absl::Status()> work) {
  bool timed_out = false;
  std::jthread timer([&](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(
        lock, stop, absl::ToChronoSeconds(std::min(limit + kOvertime, absl::Hours(24 * 365))),
        [] { return false; });
    timed_out = !stop.stop_requested() && !cancellation_.cancelled();
    if (timed_out) cancellation_.Cancel();
  });
  absl::Status status = work();
  timer = {};
  result_.interrupted |= cancellation_.cancelled() && !timed_out;
  cancellation_.Reset();
  return status;
}

absl::Status Tuner::InspectBest() {
  EnvironmentSubject& subject = jobs_.front();
  Report("Validating the best");
  // Confirm() has left the subject at the winner, unless the winner lost to the baseline.
  const bool won = search_->best().plan != search_->baseline().plan;
  if (!won) RETURN_IF_ERROR(subject.Play(search_->best().plan));
  ASSIGN_OR_RETURN(Inspection best, Inspect(/*validate=*/!result_.interrupted));
  best.baseline_code_size = best.code_size;
  if (won) {
    Event product_of_best = std::move(product_);
    const bool failed = best.verdict == Verdict::kFail;
    const absl::Status played = subject.Play(search_->baseline().plan);
    const absl::StatusOr<Inspection> baseline = played.ok() ? Inspect(failed) : played;
    if (failed) RETURN_IF_ERROR(baseline.status());
    best.baseline_code_size = baseline.ok() ? baseline->code_size : std::nullopt;
    if (failed && baseline->verdict != Verdict::kFail) {
      search_->FallBack();
      best.rejected_command = std::exchange(best.command, baseline->command);
      best.code_size = baseline->code_size;
    } else {
      product_ = std::move(product_of_best);
      if (failed)
        best.validation +=
            ". The baseline fails too, so look for undefined behaviour in the benchmark";
    }
  }
  result_.inspection = std::move(best);
  return absl::OkStatus();
}

absl::StatusOr<Inspection> Tuner::Inspect(bool validate) {
  EnvironmentSubject& subject = jobs_.front();
  Inspection inspection{.validation = Verdict{Verdict::kSkip, "it was interrupted"}.ToText()};
  ASSIGN_OR_RETURN(const Event command, subject.Observe(kCommandLine));
  inspection.command = command.string_value();
  ASSIGN_OR_RETURN(product_, subject.Observe(recipe_.value_or(TuningRecipe()).product));
  // The result is worth having even if its size or its validation cannot be observed.
  if (const absl::StatusOr<Event> size = subject.Observe(kCodeSize); size.ok())
    inspection.code_size = size->int64_value();
  if (!validate) return inspection;
  if (const absl::StatusOr<Event> verdict = subject.Observe(kValidation); verdict.ok()) {
    inspection.validation = verdict->string_value();
  } else if (internal::CauseOf(verdict.status()) == ServiceError::SYSTEM) {
    // A fault of the machine says nothing about the winner, for it or against it.
    return verdict.status();
  } else if (!absl::IsCancelled(verdict.status())) {
    inspection.validation =
        Verdict{Verdict::kFail, GetServiceError(verdict.status()).summary()}.ToText();
  }
  inspection.verdict = Verdict::ResultOf(inspection.validation);
  return inspection;
}

void Tuner::Report(std::string_view stage, double done) const {
  if (options_.on_progress)
    options_.on_progress(
        {done, result_.steps, search_->baseline().value, search_->best().value, stage});
}

}  // namespace
}  // namespace spotter::tasks

namespace spotter {

absl::StatusOr<TuneResult> Tune(const EnvironmentSpec& spec, const TuneOptions& options,
                                ServiceOptions service, const EpisodeOptions& episodes) {
  if (options.jobs.value_or(1) < 1 || options.steps.value_or(1) < 1)
    return internal::UsageError("tune needs at least one job and one step");
  if (options.output) RETURN_IF_ERROR(tasks::CheckOutput(*options.output, episodes.benchmark));
  if (!service.cancellation) {
    ASSIGN_OR_RETURN(service.cancellation, Cancellation::Create());
  }
  // With no observation and no reward selected, a step computes nothing.
  EpisodeOptions choices{episodes.benchmark, episodes.action_space, "", ""};
  // The right pool depends on the service's spaces, so one service is started first.
  ASSIGN_OR_RETURN(Pool pool, Pool::Create(spec, {}, service, choices));
  ASSIGN_OR_RETURN(const tasks::Objective objective, tasks::FindObjective(pool[0]));
  std::optional<TuningRecipe> recipe = tasks::FindRecipe(pool[0]);
  if (options.output && !recipe)
    return internal::UsageError(internal::OptionName("output") +
                                " is for a compiler, such as gcc-v0 and llvm-v0");
  int jobs = options.jobs.value_or(1);
  if (recipe && !options.jobs) {
    ASSIGN_OR_RETURN(jobs, tasks::DefaultJobs(spec, options, service.resources));
  }
  if (recipe && !choices.action_space && !recipe->action_space.empty())
    choices.action_space = recipe->action_space;
  if (jobs > 1 || choices.action_space != episodes.action_space) {
    RETURN_IF_ERROR(pool.Close());
    // A timing needs the whole device.
    ASSIGN_OR_RETURN(pool, Pool::Create(spec, {.size = jobs, .every_cpu = !objective.deterministic},
                                        service, choices));
  }
  return tasks::Tuner(options, *service.cancellation, std::move(pool), std::move(recipe))
      .Run(objective);
}

}  // namespace spotter
