// Builds and reads the protocol's spaces and events. Pure functions.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/compiler_gym.pb.h"

namespace spotter {

using compiler_gym::ActionSpace;
using compiler_gym::Benchmark;
using compiler_gym::Event;
using compiler_gym::ObservationSpace;

// The benchmark that a service is given when nobody has named one. It has no program.
inline constexpr char kDefaultBenchmark[] = "benchmark://default-v0/1048576";

Event Int64Event(int64_t value);
Event DoubleEvent(double value);
Event StringEvent(std::string value);
Event Int64VectorEvent(const std::vector<int64_t>& values);

// The value of a boolean, integer or floating-point event.
std::optional<double> AsNumber(const Event& event);

// A space whose actions are indices into `actions`.
ActionSpace NamedActions(std::string_view name, const std::vector<std::string>& actions);

// How many actions a discrete space has. Empty for any other kind of space.
std::optional<int64_t> CountActions(const ActionSpace& space);

// The names of a space's actions, by index. Empty if it does not name them.
std::vector<std::string> ActionNames(const ActionSpace& space);

struct ObservationTraits {
  // Whether the same actions always give the same value.
  bool deterministic = true;
  bool platform_dependent = false;
};

ObservationSpace Int64Observation(std::string_view name, ObservationTraits traits = {});
ObservationSpace DoubleObservation(std::string_view name, ObservationTraits traits = {});
ObservationSpace StringObservation(std::string_view name, ObservationTraits traits = {});
// Vectors of `size` integers, each from `low` to `high`.
ObservationSpace Int64VectorObservation(std::string_view name, int size, int64_t low, int64_t high,
                                        ObservationTraits traits = {});

}  // namespace spotter
