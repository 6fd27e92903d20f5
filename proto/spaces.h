// Builds and reads the protocol's spaces and events. Pure functions.

#pragma once

#include <cstdint>
#include <map>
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

// The `options` of a reset, or the `info` of a step.
using EventMap = std::map<std::string, Event>;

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

// The functions below build any of Gymnasium's numeric spaces, and text. Spotter's client sees
// exactly that space, and CompilerGym's sees one that holds it.

ActionSpace MakeActionSpace(std::string_view name, compiler_gym::Space space);
ObservationSpace MakeObservationSpace(std::string_view name, compiler_gym::Space space,
                                      ObservationTraits traits = {});

// The values of a box travel as a byte_tensor for kUint8, a float_tensor for kFloat32, a
// double_tensor for the other floating-point types, and an int64_tensor for the other integers.
enum class Dtype {
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kFloat16,
  kFloat32,
  kFloat64
};

// `low` and `high` must be values of `dtype`, so only a floating-point box can be unbounded.
compiler_gym::Space MakeBox(const std::vector<uint64_t>& shape, double low, double high,
                            Dtype dtype = Dtype::kFloat32);
// The `count` integers from `start`. A value is an int64_value.
compiler_gym::Space MakeDiscrete(int64_t count, int64_t start = 0);
// A value of either of these two spaces is an int64_tensor of one dimension.
compiler_gym::Space MakeMultiDiscrete(const std::vector<int64_t>& counts);
compiler_gym::Space MakeMultiBinary(int size);
compiler_gym::Space MakeText();

}  // namespace spotter
