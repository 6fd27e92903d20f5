#include <algorithm>
#include <cmath>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <random>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "supervisor/channel/request_queue.h"
#include "supervisor/error/errors.h"
#include "supervisor/error/text.h"
#include "tools/spotter/bazel_run.h"
#include "tools/spotter/commands.h"
#include "tools/spotter/progress.h"
#include "tools/spotter/search.h"
#include "tools/spotter/signals.h"
#include "tools/spotter/target.h"

namespace spotter::cli {
namespace {

using internal::Deadline;

// With shortening and confirming, about ten seconds in all.
constexpr absl::Duration kDefaultTime = absl::Seconds(8);
constexpr absl::Duration kShortenTime = absl::Seconds(1);
constexpr absl::Duration kConfirmTime = absl::Seconds(1);
// How long a candidate may run past the end of the search.
constexpr absl::Duration kOvertime = absl::Seconds(2);

class EnvironmentSubject final : public Subject {
 public:
  EnvironmentSubject(Environment& environment, std::string state, std::string metric)
      : environment_(environment), state_(std::move(state)), metric_(std::move(metric)) {}

  absl::Status Play(const Plan& plan) override {
    reset_status_ = environment_.Reset().status();
    RETURN_IF_ERROR(reset_status_);
    return plan.empty() ? absl::OkStatus() : environment_.Multistep(Expand(plan)).status();
  }

  absl::StatusOr<std::string> State() override {
    if (state_.empty()) return "";
    ASSIGN_OR_RETURN(const Event state, environment_.Observe(state_));
    return state.string_value();
  }

  absl::StatusOr<double> Measure() override {
    ASSIGN_OR_RETURN(const Event event, environment_.Observe(metric_));
    const std::optional<double> value = AsNumber(event);
    if (value && std::isfinite(*value)) return *value;
    return internal::ToStatus(
        internal::NewError(ServiceError::CALL, ServiceError::REJECTED,
                           "the service's " + metric_ + " is not a finite number"));
  }

  // Any other failure is one candidate's. This one would be every candidate's.
  const absl::Status& reset_status() const { return reset_status_; }

 private:
  Environment& environment_;
  std::string state_;
  std::string metric_;
  absl::Status reset_status_;
};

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

struct Tally {
  void Count(const absl::Status& candidate) {
    ++steps;
    if (candidate.ok()) return;
    const ServiceError error = GetServiceError(candidate);
    ++(error.cause() == ServiceError::REJECTED ? refusals : crashes);
    if (first_failure.empty()) first_failure = error.summary();
  }

  uint64_t seed = 0;
  int64_t steps = 0;
  int64_t crashes = 0;
  int64_t refusals = 0;
  int64_t recoveries = 0;
  std::string first_failure;
};

// How many times better the best is, or 0 where that means nothing.
double Gain(const Search& search) {
  const auto [low, high] = std::minmax(search.baseline().value, search.best().value);
  return low > 0 ? high / low : 0;
}

// Each job is a task on the event thread, so they share the search and the tally with no lock.
absl::Status Explore(const Flags& flags, std::deque<EnvironmentSubject>& jobs, Search& search,
                     ProgressLine& progress, Tally& tally) {
  const absl::Duration limit =
      flags.time.value_or(flags.steps ? absl::InfiniteDuration() : kDefaultTime);
  const Deadline deadline(limit, flags.service.cancellation.get());
  const std::jthread overtime = CancelAfter(limit + kOvertime, *flags.service.cancellation);
  int64_t begun = 0;
  absl::Status fatal;
  const auto work = [&](int job) {
    while (begun != flags.steps && deadline.remaining() > absl::ZeroDuration() && fatal.ok()) {
      ++begun;
      const absl::Status status = search.TryCandidate(jobs[job]);
      if (deadline.cancelled()) break;
      fatal.Update(jobs[job].reset_status());
      if (!fatal.ok()) break;
      tally.Count(status);
      if (progress.due()) {
        const double done = std::max(
            flags.steps ? static_cast<double>(tally.steps) / static_cast<double>(*flags.steps) : 0,
            flags.steps && !flags.time ? 0 : 1 - absl::FDivDuration(deadline.remaining(), limit));
        progress.Show(absl::StrFormat("%3.0f%%  %d candidates  baseline %.6g  best so far %.6g",
                                      100 * done, tally.steps, search.baseline().value,
                                      search.best().value));
      }
    }
    return fatal;
  };
  return internal::RequestQueue(internal::RequestQueue::kAllAtOnce)
      .RunTogether(static_cast<int>(jobs.size()), work);
}

// A shorter plan is a nicety, so nothing that goes wrong here matters.
void Shorten(Search& search, Cancellation& cancellation) {
  {
    const std::jthread overtime = CancelAfter(kShortenTime + kOvertime, cancellation);
    search.Shorten(Deadline(kShortenTime)).IgnoreError();
  }
  cancellation.Reset();
}

Output Report(const Flags& flags, const EnvironmentSpec& spec, const Environment& environment,
              const std::string& metric, const Search& search, const Tally& tally, bool confirmed) {
  const Finding& best = search.best();
  const std::vector<std::string> names = ActionNames(environment.action_space());
  Json actions = Json::array();
  for (const Repeat& repeat : best.plan) {
    const bool named = repeat.action < std::ssize(names);
    actions.insert(actions.end(), repeat.count,
                   named ? names[repeat.action] : absl::StrCat(repeat.action));
  }
  const std::string& state_name = spec.state_observation;
  const std::string reproduce = absl::StrCat(
      OwnCommand(), " ",
      internal::ShellJoin(RunArguments(
          flags, flags.benchmark.value_or(flags.id.empty() ? "" : environment.benchmark().uri()),
          FormatPlan(best.plan, names),
          state_name.empty() ? metric : absl::StrCat(state_name, ",", metric))));

  Output output;
  output.json = {{"placement", MessageToJson(environment.placement())},
                 {"benchmark", environment.benchmark().uri()},
                 {"actions", actions},
                 {"metric", metric},
                 {"baseline", search.baseline().value},
                 {"best", best.value},
                 {"confirmed", confirmed},
                 {"steps", tally.steps},
                 {"crashes", tally.crashes},
                 {"recoveries", tally.recoveries},
                 {"seed", tally.seed},
                 {"reproduce", reproduce}};
  output.AddRow("device", DescribePlacement(environment.placement()));
  output.AddRow("benchmark", environment.benchmark().uri());
  output.AddRow("searched", absl::StrCat(tally.steps, " candidates, seed ", tally.seed,
                                         WasInterrupted() ? ", until interrupted" : ""));
  if (!tally.first_failure.empty()) {
    output.AddRow("failures", absl::StrCat(tally.crashes, " crashed or hung, ", tally.refusals,
                                           " refused. The first:\n", tally.first_failure));
  }
  if (tally.recoveries > 0) output.AddRow("recoveries", absl::StrCat(tally.recoveries));
  if (!best.state.empty()) output.AddRow(state_name, best.state);
  if (best.plan.empty()) {
    output.AddRow(metric, absl::StrCat(best.value, ": nothing reliably beat the baseline"));
  } else {
    const std::string gain =
        Gain(search) > 0 ? absl::StrFormat(", %.3gx better", Gain(search)) : "";
    output.AddRow(metric, absl::StrCat(search.baseline().value, " -> ", best.value, gain,
                                       confirmed ? " (measured again)"
                                                 : " (not measured again: may be noise)"));
  }
  output.AddRow("reproduce", reproduce);
  return output;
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

absl::StatusOr<Pool> OpenPool(const Flags& flags, const EnvironmentSpec& spec) {
  ASSIGN_OR_RETURN(const EpisodeOptions episodes, FindEpisodeOptions(flags));
  PoolOptions options{.size = flags.jobs.value_or(1)};
  if (options.size > 1) {
    // Only the service can say whether its metric is a timing, which needs the whole device.
    ASSIGN_OR_RETURN(const Environment first, Make(spec, flags.service, episodes));
    ASSIGN_OR_RETURN(const Objective objective, FindObjective(first));
    options.every_cpu = !objective.deterministic;
  }
  return Pool::Create(spec, options, flags.service, episodes);
}

}  // namespace

absl::StatusOr<Output> Tune(const Flags& flags) {
  Tally tally{.seed = flags.seed.value_or(std::random_device()() % 1'000'000)};
  ASSIGN_OR_RETURN(const EnvironmentSpec spec, FindSpec(flags));
  ASSIGN_OR_RETURN(Pool pool, OpenPool(flags, spec));
  ASSIGN_OR_RETURN(const Objective objective, FindObjective(pool[0]));
  const std::string metric = pool[0].reward_spaces().front().observation;
  const int64_t action_count = CountActions(pool[0].action_space()).value_or(0);
  if (action_count < 1)
    return internal::UsageError("tune needs a discrete action space that is not empty");

  std::deque<EnvironmentSubject> jobs;
  for (int slot = 0; slot < pool.size(); ++slot)
    jobs.emplace_back(pool[slot], spec.state_observation, metric);
  Search search(jobs.front(), objective, action_count, tally.seed);
  ProgressLine progress;
  RETURN_IF_ERROR(search.MeasureBaseline());
  absl::Status status = Explore(flags, jobs, search, progress, tally);

  // The first Ctrl-C ends the search. Each further one skips a step.
  flags.service.cancellation->Reset();
  progress.Show("Measuring the best again");
  if (status.ok()) Shorten(search, *flags.service.cancellation);
  if (status.ok()) status = search.Confirm(Deadline(kConfirmTime));
  for (int slot = 0; slot < pool.size(); ++slot) tally.recoveries += pool[slot].recoveries();
  Output output = Report(flags, spec, pool[0], metric, search, tally, /*confirmed=*/status.ok());
  output.late_error = status;
  return output;
}

}  // namespace spotter::cli
