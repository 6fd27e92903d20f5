#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "service/compiler/validator.h"

namespace spotter::compiler {

// One build, and how long it is taken to run.
struct Timing {
  size_t object_hash = 0;
  std::shared_ptr<const Executable> executable;
  double seconds = 0;
  // The noise of the race that `seconds` came from, as a share of the time.
  double noise = 0;
};

// Links, validates and times the builds of one benchmark. Thread-safe.
class Harness {
 public:
  // `driver` is gcc or clang. `sources` must outlive this object and its timings. `at_o3` makes the
  // build that the first timing of an episode is compared with.
  Harness(std::string driver, const SourceSet& sources, ObjectMaker unoptimised, ObjectMaker at_o3)
      : linker_(std::move(driver), sources),
        validator_(linker_, std::move(unoptimised)),
        at_o3_(std::move(at_o3)) {}

  Linker& linker() { return linker_; }
  Validator& validator() { return validator_; }

  // Returns the seconds of each timed run, or none if the benchmark cannot run.
  absl::StatusOr<std::vector<double>> TimeRuns(const ObjectMaker& build, int warm_up_runs,
                                               int timed_runs);

  // Races `build` against `latest`, or against the -O3 build if that is empty, and returns
  // `latest`. If `build` is faster or slower by more than the noise, it replaces `latest`, with the
  // seconds scaled by their ratio. Otherwise the seconds stay as they were, so that noise is never
  // a gain and small gains can still add up.
  absl::StatusOr<Timing> UpdateTiming(const ObjectMaker& build, std::optional<Timing>& latest);

 private:
  absl::StatusOr<Timing> Prepare(const std::string& object);
  absl::StatusOr<Timing> TimeO3();

  Linker linker_;
  Validator validator_;
  const ObjectMaker at_o3_;

  // The mutex is held for a whole race, since two at once would disturb each other.
  std::mutex mutex_;
  std::optional<Timing> o3_timing_;
};

}  // namespace spotter::compiler
