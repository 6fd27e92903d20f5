#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "supervisor/model/options.h"

namespace spotter {

// A step's reward is how much it improved one numeric observation.
struct RewardSpace {
  enum class Goal { kMinimize, kMaximize };

  std::string name;
  std::string observation;
  Goal goal = Goal::kMinimize;
  // If `scale_from` is set, each gain is divided by max(scale_from - scale_to, 1). They name
  // numeric observations that no action changes.
  std::string scale_from;
  std::string scale_to;
  // The observation's values compare only within one session of the service. A step whose session
  // had to be rebuilt, as after a crash, then earns 0.
  bool per_session = false;
};

// What Tune() should know of a service that drives a real compiler. The service must have the
// observations "command_line", "code_size" and "validation", as gcc-v0 and llvm-v0 do.
struct TuningRecipe {
  // How promising the actions are whose whole names match a regular expression.
  struct Prior {
    std::string pattern;
    // A search over passes picks each in proportion to its weight. A search over settings tries the
    // heaviest first, and skips those whose weight is 0.
    double weight = 1;
    // For a setting: how many times in a row to take the action.
    std::vector<int> counts = {1};
  };

  // The action space to search, unless the user names one.
  std::string action_space;
  // The action to beat, and what people call it.
  std::string baseline;
  std::string baseline_name;
  // The observation that holds the compiled result.
  std::string product;
  // The actions are settings, whose order hardly matters, and not passes.
  bool settings = false;
  // An action takes the first prior that matches it, or else the default weight and count.
  std::vector<Prior> priors;
  // For passes: sequences that have done well on other programs, the best first. Each is a list of
  // names with commas between. A name that the action space lacks is skipped.
  std::vector<std::string> openings;
  // What a person must do with the result of the printed command, if that is not obvious.
  std::string next_step;
};

// What changes when an environment optimises for speed in place of size.
struct SpeedGoal {
  // They join the spec's own parameters.
  std::map<std::string, std::string> parameters;
  // The name of the reward that Tune() is then to raise.
  std::string reward;
  TuningRecipe recipe;
};

// An observation that the host computes from one of the service's. It cannot be a reward.
struct DerivedObservation {
  // It takes the place of an observation that the service has under the same name.
  ObservationSpace space;
  // The name of the service's observation. If the service has none, this one is left out.
  std::string base;
  // It may be called on several threads at once. `benchmark` is the episode's, as the user gave it.
  std::function<absl::StatusOr<Event>(Event base, const Benchmark& benchmark,
                                      const ServiceOptions& options)>
      derive;
  // If this is set and fails as an environment is made, the observation is not listed, and asking
  // for it gives that error. So a program can read every observation that is listed.
  std::function<absl::Status()> check_available;
};

// All that Make() needs to know of one kind of environment.
struct EnvironmentSpec {
  // Needed only by Register().
  std::string id;
  std::string description;

  // Exactly one of these: a program to start, or the address of a running service.
  Program program;
  std::string address;

  // The default benchmark's URI. Empty means kDefaultBenchmark.
  std::string benchmark;
  // For a service whose benchmarks choose the device: the URI prefixes of its CPU and its CUDA
  // benchmarks. On a GPU, the default benchmark's `cpu_dataset` is replaced with `cuda_dataset`.
  std::string cpu_dataset;
  std::string cuda_dataset;

  // The default observation. Empty means the one that the service names, or else none.
  std::string observation_space;
  // A text observation that shows all that the actions have done, if there is one.
  std::string state_observation;

  // The first is the default. If there are none, a step earns the reward that the service gives,
  // or else one of CompilerGym's that the service can support.
  std::vector<RewardSpace> rewards;

  // Other names for actions.
  std::map<std::string, std::string> action_aliases;

  // The name of the installed compiler that the service drives, if any. `spotter doctor` then shows
  // its version, and the service must take the flag --compiler=WHICH.
  std::string compiler;
  // Whether the same actions always give the same default observation and reward.
  bool deterministic = true;
  std::optional<TuningRecipe> recipe;

  // The default action space. Empty means the service's first.
  std::string action_space;
  // Parameters that are sent at the start of every episode.
  std::map<std::string, std::string> parameters;
  // See OptimizeForSpeed().
  std::optional<SpeedGoal> speed;

  std::vector<DerivedObservation> derived_observations;
  // If it is set, it returns the benchmark to send to the service in place of the user's, or
  // nothing to send that as it is. It may be called on several threads at once.
  std::function<absl::StatusOr<std::optional<Benchmark>>(const Benchmark& benchmark,
                                                         const ServiceOptions& options)>
      prepare_benchmark;
};

}  // namespace spotter
