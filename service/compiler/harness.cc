#include "service/compiler/harness.h"

#include <functional>

#include "absl/strings/str_cat.h"
#include "base/race.h"
#include "proto/status_marks.h"

namespace spotter::compiler {
namespace {

constexpr int kRunsOfO3 = 3;

}  // namespace

absl::StatusOr<Timing> Harness::Prepare(const std::string& object) {
  ASSIGN_OR_RETURN(Executable executable, linker_.Link(object));
  return Timing{std::hash<std::string>()(object),
                std::make_shared<Executable>(std::move(executable))};
}

absl::StatusOr<Timing> Harness::TimeO3() {
  if (o3_timing_) return *o3_timing_;
  ASSIGN_OR_RETURN(const std::string object, at_o3_());
  ASSIGN_OR_RETURN(Timing timing, Prepare(object));
  std::vector<double> times(kRunsOfO3);
  for (double& time : times) {
    const absl::StatusOr<double> seconds = validator_.Time(*timing.executable);
    if (absl::IsAborted(seconds.status())) {
      return absl::InvalidArgumentError(
          absl::StrCat("at -O3, ", seconds.status().message(), kHintMark,
                       "Look for undefined behaviour in the benchmark."));
    }
    ASSIGN_OR_RETURN(time, seconds);
  }
  timing.seconds = internal::Median(times);
  return o3_timing_.emplace(std::move(timing));
}

absl::StatusOr<std::vector<double>> Harness::TimeRuns(const ObjectMaker& build, int warm_up_runs,
                                                      int timed_runs) {
  std::vector<double> times;
  ASSIGN_OR_RETURN(const std::string obstacle, validator_.WhyNotRunnable());
  if (!obstacle.empty()) return times;
  ASSIGN_OR_RETURN(const Executable executable, linker_.Link(build()));
  for (int run = -warm_up_runs; run < timed_runs; ++run) {
    ASSIGN_OR_RETURN(const double seconds, validator_.Time(executable));
    if (run >= 0) times.push_back(seconds);
  }
  return times;
}

absl::StatusOr<Timing> Harness::UpdateTiming(const ObjectMaker& build,
                                             std::optional<Timing>& latest) {
  ASSIGN_OR_RETURN(const std::string obstacle, validator_.WhyNotRunnable());
  if (!obstacle.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the benchmark cannot be timed: ", obstacle, kHintMark,
        "Timing needs a whole program that exits with 0 and prints the same each time. Give it "
        "what it needs with --source, --args, --stdin and --input, or Benchmark.from_files()."));
  }
  ASSIGN_OR_RETURN(const std::string object, build());
  const std::scoped_lock lock(mutex_);
  if (!latest) {
    ASSIGN_OR_RETURN(latest, TimeO3());
  }
  if (latest->object_hash == std::hash<std::string>()(object)) return *latest;

  ASSIGN_OR_RETURN(Timing challenger, Prepare(object));
  internal::Race race;
  while (!race.over()) {
    // Each goes first in every other round, in case going first or second is an advantage.
    const bool leads = race.rounds() % 2 == 0;
    ASSIGN_OR_RETURN(const double first,
                     validator_.Time(*(leads ? challenger : *latest).executable));
    ASSIGN_OR_RETURN(const double second,
                     validator_.Time(*(leads ? *latest : challenger).executable));
    race.AddRound(leads ? first : second, leads ? second : first);
  }
  if (race.decided()) {
    challenger.seconds = latest->seconds * race.challenger() / race.holder();
    latest = std::move(challenger);
  }
  latest->noise = race.noise() / race.holder();
  return *latest;
}

}  // namespace spotter::compiler
