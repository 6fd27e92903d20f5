#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "proto/spaces.h"

namespace spotter {

// All that leads to one point of an episode. Environment::Snapshot() takes one, and Restore()
// brings any environment of the same kind to that point. Plain data.
struct EpisodeSnapshot {
  struct TakenAction {
    Event event;
    // If it is not empty, the name is replayed: indices differ between versions of a compiler.
    std::string name;
  };
  // The actions of one Multistep(), or a parameter.
  using Call = std::variant<std::vector<TakenAction>, compiler_gym::SessionParameter>;

  // If it is null, Restore() goes on from the present episode, and reads only `calls` and
  // `fingerprints`.
  std::shared_ptr<const Benchmark> benchmark;
  std::string action_space;
  // An empty name selects no observation, or no reward.
  std::string observation_space;
  std::string reward_space;
  // The parameters that were sent with ParameterScope::kEveryEpisode.
  std::vector<compiler_gym::SessionParameter> kept_parameters;
  // False before the first Reset().
  bool in_episode = true;

  std::vector<Call> calls;
  // How many of the first calls are kept parameters that Reset() sent. No reward counts their
  // effect.
  size_t parameters_at_reset = 0;
  // A hash of each observation that was taken of the last state, by name. The key "" holds the hash
  // of the service's state digest. Hashes compare only within one version of Spotter.
  std::map<std::string, uint64_t> fingerprints;
  // By reward: the value that its next gain counts from.
  std::map<std::string, double> reward_readings;

  // What the episode was started with, if the service takes a seed.
  std::optional<uint64_t> seed;
  EventMap options;
  // The state of the generator from which later episodes draw their seeds.
  std::optional<uint64_t> seed_generator;
  // No reward space was chosen, so a reward from the service comes before `reward_space`.
  bool default_reward = false;
};

}  // namespace spotter
