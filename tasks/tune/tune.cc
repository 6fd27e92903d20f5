#include "tasks/tune/tune.h"

#include <algorithm>
#include <deque>
#include <memory>
#include <random>

#include <re2/re2.h>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "supervisor/env/pool.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/request_queue.h"
#include "supervisor/host/cpu.h"
#include "tasks/output_file.h"
#include "tasks/tune/auditor.h"
#include "tasks/tune/recipe.h"
#include "tasks/tune/subject.h"
#include "tasks/tune/time_limit.h"

namespace spotter::tasks {
namespace {

using internal::Deadline;
using internal::OptionName;

// With trimming and confirming, a search takes about ten seconds in all.
constexpr absl::Duration kDefaultTime = absl::Seconds(8);
constexpr absl::Duration kShortenTime = absl::Seconds(1);
constexpr absl::Duration kConfirmTime = absl::Seconds(1);
constexpr int kMaxHostFaults = 10;
// How long the last call may run past the time that the user gave.
constexpr absl::Duration kOvertime = absl::Seconds(2);
// Checking a compiler's winner may use this much of that overtime. A short search would otherwise
// spend most of its time on the check.
constexpr absl::Duration kUsualOvertime = absl::Milliseconds(500);

// A real compiler's winners are long and slow to try, so trimming them takes a share of the time.
constexpr absl::Duration kDefaultCompilerTime = absl::Seconds(30);
constexpr double kShareForTrimming = 0.05;
// Confirming a timed winner takes about as long as this many candidates.
constexpr int kCandidatesPerConfirmation = 3;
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
          .deterministic = space.deterministic(),
          .raced = !space.deterministic() && Offers(environment, kNoise),
          // A value that depends on the platform usually needs a run of the code generator.
          .cheap = space.deterministic() && !space.platform_dependent()};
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
        recipe_(std::move(recipe)),
        clock_(options.time.value_or(options.steps ? absl::InfiniteDuration()
                                     : recipe_     ? kDefaultCompilerTime
                                                   : kDefaultTime)) {}

  absl::StatusOr<TuneResult> Run(Objective objective);

 private:
  absl::Status PrepareSearch(Objective objective);
  absl::Status MeasureBaseline();
  absl::Status RunJobs();
  absl::Status TryCandidates(EnvironmentSubject& job);
  // Whether another candidate would leave enough time for what follows the search.
  bool HasTimeForCandidate() const;
  absl::Duration TimeToFinish() const;
  absl::Status Finish();
  absl::Status FinishForCompiler();
  // Runs `work` until `limit`, or the user's interrupt. Neither is an error.
  absl::Status RunStage(absl::Duration limit, absl::FunctionRef<absl::Status()> work);
  void Describe(const Finding& best);
  void Report(std::string_view stage, double done = 1) const;

  const TuneOptions& options_;
  Cancellation& cancellation_;
  Pool pool_;
  const std::optional<TuningRecipe> recipe_;
  const Deadline clock_;
  std::deque<EnvironmentSubject> jobs_;

  // The jobs take turns on one thread, so the members below need no lock.
  std::unique_ptr<Search> search_;
  // Only a compiler has an auditor.
  std::unique_ptr<Auditor> auditor_;
  TuneResult result_;
  int64_t candidates_begun_ = 0;
  // How long the latest candidates took, as a running mean.
  absl::Duration candidate_time_;
  int host_faults_in_a_row_ = 0;
  bool has_failed_ = false;
};

absl::StatusOr<TuneResult> Tuner::Run(Objective objective) {
  RETURN_IF_ERROR(PrepareSearch(objective));
  Ending ending = Ending::kInTime;
  // A slow baseline is an error only if the user set the time.
  const absl::Duration limit =
      recipe_ && options_.time ? *options_.time + kOvertime : absl::InfiniteDuration();
  const absl::Status measured =
      RunWithin(limit, cancellation_, ending, [&] { return MeasureBaseline(); });
  if (!measured.ok() && ending == Ending::kOutOfTime) {
    return internal::ToStatus(internal::NewError(
        ServiceError::CALL, ServiceError::TIMED_OUT,
        absl::StrCat("the baseline, ", result_.baseline_name, ", took over ", limit,
                     " by itself, so there is no time to search"),
        absl::StrCat("A candidate takes about as long. Give ", OptionName("time"), " at least ",
                     kTimeoutFactor * limit, ".")));
  }
  RETURN_IF_ERROR(measured);
  result_.interrupted = ending == Ending::kInterrupted;

  if (!result_.interrupted) result_.error = RunJobs();
  if (result_.error.ok()) result_.error = auditor_ ? FinishForCompiler() : Finish();
  if (!auditor_) {
    Describe(search_->best());
    return result_;
  }
  // A timed gain that has not been raced again may be noise, and so is never reported.
  if (!search_->objective().deterministic && !result_.confirmed && !result_.interrupted)
    auditor_->ForgetGains();
  Describe(auditor_->winner().finding);
  result_.inspection = auditor_->Report();
  if (options_.output)
    result_.error.Update(WriteOutput(auditor_->winner().product, *options_.output));
  return result_;
}

void Tuner::Describe(const Finding& best) {
  const Environment& environment = pool_[0];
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
}

absl::Status Tuner::PrepareSearch(Objective objective) {
  const RewardSpace& reward = pool_[0].reward_spaces().front();
  result_.metric = objective.raced ? reward.name : reward.observation;
  const int64_t action_count = CountActions(pool_[0].action_space()).value_or(0);
  if (action_count < 1)
    return internal::UsageError("tune needs a discrete action space that is not empty");
  for (int slot = 0; slot < pool_.size(); ++slot)
    jobs_.emplace_back(pool_[slot], pool_[slot].spec().state_observation, reward.observation,
                       recipe_ ? recipe_->product : "");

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
  // A search with a count of steps should be repeatable, so no clock decides what it validates.
  if (recipe_)
    auditor_ = std::make_unique<Auditor>(*search_, recipe_->product,
                                         /*every_best=*/options_.steps.has_value());
  return absl::OkStatus();
}

absl::Status Tuner::MeasureBaseline() {
  const Deadline stopwatch(absl::InfiniteDuration());
  RETURN_IF_ERROR(search_->MeasureBaseline());
  result_.history = {{0, search_->baseline().value}};
  if (recipe_ && search_->baseline().value == 0) {
    return internal::ToStatus(internal::NewError(
        ServiceError::CALL, ServiceError::REJECTED, "the benchmark has no code to tune",
        "A library in one header needs its macro, as in " +
            OptionName("cflags", "-DSTB_IMAGE_IMPLEMENTATION") + "."));
  }
  if (!auditor_) return absl::OkStatus();
  if (options_.cut_off_slow_candidates) {
    for (EnvironmentSubject& job : jobs_)
      job.set_timeout(std::max(kTimeoutFactor * stopwatch.elapsed(), kLeastTimeout));
  }
  return auditor_->RecordBaseline(jobs_.front());
}

absl::Status Tuner::RunJobs() {
  // A compiler's slow candidate is stopped while there is still time to finish.
  const absl::Duration limit = clock_.remaining() + (auditor_ ? kUsualOvertime : kOvertime);
  return RunStage(limit, [&] {
    return internal::RequestQueue(internal::RequestQueue::kAllAtOnce)
        .RunTogether(pool_.size(), [&](int job) { return TryCandidates(jobs_[job]); });
  });
}

absl::Duration Tuner::TimeToFinish() const {
  if (!auditor_) return absl::ZeroDuration();
  const int candidates = search_->objective().deterministic ? 0 : kCandidatesPerConfirmation;
  return std::max(
      auditor_->EstimateTimeToConclude() + candidates * candidate_time_ - kUsualOvertime,
      absl::ZeroDuration());
}

bool Tuner::HasTimeForCandidate() const {
  if (!auditor_ || candidates_begun_ == 0) return clock_.remaining() > absl::ZeroDuration();
  return clock_.remaining() >=
         candidate_time_ + kShareForTrimming * clock_.budget() + TimeToFinish();
}

absl::Status Tuner::TryCandidates(EnvironmentSubject& job) {
  while (candidates_begun_ != options_.steps && HasTimeForCandidate() && !has_failed_) {
    ++candidates_begun_;
    const Deadline stopwatch(absl::InfiniteDuration());
    const std::optional<absl::Status> outcome = search_->TryCandidate(job);
    if (!outcome || cancellation_.cancelled()) break;
    candidate_time_ +=
        (stopwatch.elapsed() - candidate_time_) / std::min<int64_t>(result_.steps + 1, 4);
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
    if (auditor_) {
      // Only a fault of the machine ends the search. After another error, the next turn tries
      // again.
      const absl::Status audited = auditor_->Follow(job);
      has_failed_ |= internal::CauseOf(audited) == ServiceError::SYSTEM;
      if (internal::CauseOf(audited) == ServiceError::SYSTEM) return audited;
    }
    // A value that has been given up, as one that failed validation is, leaves the history.
    const double best = search_->best().value;
    while (result_.history.size() > 1 && search_->Beats(result_.history.back().second, best))
      result_.history.pop_back();
    if (best != result_.history.back().second) result_.history.emplace_back(steps, best);
    const double of_steps =
        options_.steps ? static_cast<double>(steps) / static_cast<double>(*options_.steps) : 0;
    Report("", std::max(of_steps, absl::FDivDuration(clock_.elapsed(), clock_.budget())));
  }
  return absl::OkStatus();
}

absl::Status Tuner::RunStage(absl::Duration limit, absl::FunctionRef<absl::Status()> work) {
  Ending ending = Ending::kInTime;
  absl::Status status = RunWithin(limit, cancellation_, ending, work);
  result_.interrupted |= ending == Ending::kInterrupted;
  return absl::IsCancelled(status) ? absl::OkStatus() : status;
}

absl::Status Tuner::Finish() {
  Report("Trimming the best");
  // The untrimmed plan is as good, so a failure here does not matter.
  RunStage(kShortenTime + kOvertime, [&] {
    return search_->Shorten(Deadline(kShortenTime));
  }).IgnoreError();
  Report("Measuring the best again");
  absl::Status confirmed = search_->Confirm(Deadline(kConfirmTime));
  result_.confirmed = confirmed.ok();
  result_.interrupted |= cancellation_.cancelled();
  return confirmed;
}

absl::Status Tuner::FinishForCompiler() {
  EnvironmentSubject& subject = jobs_.front();
  if (result_.interrupted) return absl::OkStatus();
  Report("Trimming the best");
  const absl::Duration trimming = std::min(clock_.remaining() - TimeToFinish(), absl::Minutes(10));
  if (trimming > candidate_time_)
    RunStage(clock_.remaining() + kUsualOvertime, [&] {
      return search_->Shorten(Deadline(trimming));
    }).IgnoreError();

  if (result_.interrupted) return absl::OkStatus();
  subject.set_timeout(absl::InfiniteDuration());
  // If the time runs out here, the result is the best plan that was recorded before.
  return RunStage(clock_.budget() + kOvertime - clock_.elapsed(), [&] {
    Report("Measuring the best again");
    if (!search_->objective().deterministic) {
      RETURN_IF_ERROR(search_->Confirm(Deadline(kConfirmTime)));
      auditor_->ForgetGains();
    }
    if (search_->objective().raced) {
      ASSIGN_OR_RETURN(const Event noise, subject.Observe(kNoise));
      if (noise.double_value() > 0) result_.noise = noise.double_value();
    }
    Report("Validating the best");
    RETURN_IF_ERROR(auditor_->Conclude(subject));
    result_.confirmed = true;
    return absl::OkStatus();
  });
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
  if (options.output && RE2::PartialMatch(*options.output, R"(\.(?:[ch]|cc|hh|[ch]pp|[ch]xx)$)"))
    return internal::UsageError(*options.output +
                                " is a name for source code, and the output is compiled");
  if (!service.cancellation) {
    ASSIGN_OR_RETURN(service.cancellation, Cancellation::Create());
  }
  // With no observation and no reward selected, a step computes nothing.
  EpisodeOptions choices{episodes.benchmark, episodes.action_space, "", ""};
  // Candidates compare only if every episode of a random environment starts alike.
  choices.seed = episodes.seed.value_or(0);
  choices.options = episodes.options;
  const bool chooses_space = !episodes.action_space;
  if (chooses_space && spec.recipe && !spec.recipe->action_space.empty())
    choices.action_space = spec.recipe->action_space;
  // The right pool depends on the service's spaces, so one service is started first.
  ASSIGN_OR_RETURN(Pool pool, Pool::Create(spec, {}, service, choices));
  ASSIGN_OR_RETURN(const tasks::Objective objective, tasks::FindObjective(pool[0]));
  std::optional<TuningRecipe> recipe = tasks::FindRecipe(pool[0]);
  if (options.output && !recipe)
    return internal::UsageError(internal::OptionName("output") +
                                " is for a compiler, such as gcc-v0 and llvm-v0");
  int jobs = options.jobs.value_or(1);
  // Programs that run at the same time would disturb each other's timings.
  if (recipe && !options.jobs && objective.deterministic) {
    ASSIGN_OR_RETURN(jobs, tasks::DefaultJobs(spec, options, service.resources));
  }
  const std::optional<std::string> first_space = choices.action_space;
  if (chooses_space && recipe && !recipe->action_space.empty())
    choices.action_space = recipe->action_space;
  if (jobs > 1 || choices.action_space != first_space) {
    RETURN_IF_ERROR(pool.Close());
    // A timing needs the whole device.
    ASSIGN_OR_RETURN(pool, Pool::Create(spec, {.size = jobs, .every_cpu = !objective.deterministic},
                                        service, choices));
  }
  return tasks::Tuner(options, *service.cancellation, std::move(pool), std::move(recipe))
      .Run(objective);
}

}  // namespace spotter
