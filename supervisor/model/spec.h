#pragma once

#include <map>
#include <string>
#include <vector>

#include "supervisor/model/options.h"

namespace spotter {

// A step's reward is how much it improved one numeric observation.
struct RewardSpace {
  enum class Goal { kMinimize, kMaximize };

  std::string name;
  std::string observation;
  Goal goal = Goal::kMinimize;
  // If the first is set, the gain is divided by that observation less the second, or by 1 if that
  // is more. Both must be numbers that no action changes.
  std::string scale_from;
  std::string scale_to;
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
  // URI prefixes, for a service whose benchmarks choose the device. On a GPU, a default benchmark
  // under the first moves to the second.
  std::string cpu_dataset;
  std::string cuda_dataset;

  // The default observation. Empty means none.
  std::string observation_space;
  // A text observation that shows all that the actions have done, if there is one.
  std::string state_observation;

  // The first is the default. Empty means those of CompilerGym's that the service can support.
  std::vector<RewardSpace> rewards;

  // Other names for actions.
  std::map<std::string, std::string> action_aliases;
};

}  // namespace spotter
