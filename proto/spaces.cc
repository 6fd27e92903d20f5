#include "proto/spaces.h"

#include <functional>
#include <numeric>
#include <utility>

#include "proto/extras.h"

namespace spotter {
namespace {

ObservationSpace NewObservation(std::string_view name, ObservationTraits traits, Event fallback) {
  ObservationSpace space;
  space.set_name(name);
  space.set_deterministic(traits.deterministic);
  space.set_platform_dependent(traits.platform_dependent);
  *space.mutable_default_observation() = std::move(fallback);
  return space;
}

template <typename Value, typename Box>
void FillBox(Box* box, const std::vector<uint64_t>& shape, double low, double high) {
  const uint64_t size = std::reduce(shape.begin(), shape.end(), uint64_t{1}, std::multiplies());
  for (const auto& [tensor, bound] :
       {std::pair(box->mutable_low(), low), {box->mutable_high(), high}}) {
    tensor->mutable_shape()->Assign(shape.begin(), shape.end());
    const std::vector<Value> values(size, static_cast<Value>(bound));
    *tensor->mutable_value() = {values.begin(), values.end()};
  }
}

compiler_gym::Space WithDetails(compiler_gym::Space space, const char* kind,
                                const char* dtype = "") {
  extras::SpaceDetails details;
  details.set_kind(kind);
  details.set_dtype(dtype);
  internal::Attach(space, details);
  return space;
}

}  // namespace

Event Int64Event(int64_t value) {
  Event event;
  event.set_int64_value(value);
  return event;
}

Event DoubleEvent(double value) {
  Event event;
  event.set_double_value(value);
  return event;
}

Event StringEvent(std::string value) {
  Event event;
  event.set_string_value(std::move(value));
  return event;
}

Event Int64VectorEvent(const std::vector<int64_t>& values) {
  Event event;
  event.mutable_int64_tensor()->add_shape(values.size());
  event.mutable_int64_tensor()->mutable_value()->Assign(values.begin(), values.end());
  return event;
}

std::optional<double> AsNumber(const Event& event) {
  if (event.has_boolean_value()) return event.boolean_value();
  if (event.has_int64_value()) return static_cast<double>(event.int64_value());
  if (event.has_float_value()) return event.float_value();
  if (event.has_double_value()) return event.double_value();
  return std::nullopt;
}

ActionSpace NamedActions(std::string_view name, const std::vector<std::string>& actions) {
  ActionSpace space;
  space.set_name(name);
  space.mutable_space()->mutable_named_discrete()->mutable_name()->Assign(actions.begin(),
                                                                          actions.end());
  return space;
}

std::optional<int64_t> CountActions(const ActionSpace& space) {
  if (space.space().has_discrete()) return space.space().discrete().n();
  if (space.space().has_named_discrete()) return space.space().named_discrete().name_size();
  if (space.space().any_value().Is<compiler_gym::CommandlineSpace>()) {
    return std::ssize(ActionNames(space));
  }
  return std::nullopt;
}

std::vector<std::string> ActionNames(const ActionSpace& space) {
  compiler_gym::CommandlineSpace flags;
  const auto& names = space.space().any_value().UnpackTo(&flags)
                          ? flags.name()
                          : space.space().named_discrete().name();
  return {names.begin(), names.end()};
}

ObservationSpace Int64Observation(std::string_view name, ObservationTraits traits) {
  ObservationSpace space = NewObservation(name, traits, Int64Event(0));
  space.mutable_space()->mutable_int64_value();
  return space;
}

ObservationSpace DoubleObservation(std::string_view name, ObservationTraits traits) {
  ObservationSpace space = NewObservation(name, traits, DoubleEvent(0));
  space.mutable_space()->mutable_double_value();
  return space;
}

ObservationSpace StringObservation(std::string_view name, ObservationTraits traits) {
  ObservationSpace space = NewObservation(name, traits, StringEvent(""));
  space.mutable_space()->mutable_string_value()->mutable_length_range()->set_min(0);
  return space;
}

ObservationSpace Int64VectorObservation(std::string_view name, int size, int64_t low, int64_t high,
                                        ObservationTraits traits) {
  const Event lowest = Int64VectorEvent(std::vector(size, low));
  ObservationSpace space = NewObservation(name, traits, lowest);
  compiler_gym::Int64Box* box = space.mutable_space()->mutable_int64_box();
  *box->mutable_low() = lowest.int64_tensor();
  *box->mutable_high() = Int64VectorEvent(std::vector(size, high)).int64_tensor();
  return space;
}

ActionSpace MakeActionSpace(std::string_view name, compiler_gym::Space space) {
  ActionSpace actions;
  actions.set_name(name);
  *actions.mutable_space() = std::move(space);
  return actions;
}

ObservationSpace MakeObservationSpace(std::string_view name, compiler_gym::Space space,
                                      ObservationTraits traits) {
  ObservationSpace observation = NewObservation(name, traits, Event());
  observation.clear_default_observation();
  *observation.mutable_space() = std::move(space);
  return observation;
}

compiler_gym::Space MakeBox(const std::vector<uint64_t>& shape, double low, double high,
                            Dtype dtype) {
  // These names are in the order of Dtype's values.
  constexpr const char* kNames[] = {"int8",   "int16",  "int32",   "int64",   "uint8",
                                    "uint16", "uint32", "float16", "float32", "float64"};
  compiler_gym::Space space;
  if (dtype == Dtype::kUint8) {
    FillBox<uint8_t>(space.mutable_byte_box(), shape, low, high);
  } else if (dtype == Dtype::kFloat32) {
    FillBox<float>(space.mutable_float_box(), shape, low, high);
  } else if (dtype == Dtype::kFloat16 || dtype == Dtype::kFloat64) {
    FillBox<double>(space.mutable_double_box(), shape, low, high);
  } else {
    FillBox<int64_t>(space.mutable_int64_box(), shape, low, high);
  }
  return WithDetails(std::move(space), "", kNames[static_cast<int>(dtype)]);
}

compiler_gym::Space MakeDiscrete(int64_t count, int64_t start) {
  compiler_gym::Space space;
  if (start == 0) {
    space.mutable_discrete()->set_n(count);
    return space;
  }
  space.mutable_int64_value()->set_min(start);
  space.mutable_int64_value()->set_max(start + count - 1);
  return WithDetails(std::move(space), "Discrete");
}

compiler_gym::Space MakeMultiDiscrete(const std::vector<int64_t>& counts) {
  compiler_gym::Space space;
  FillBox<int64_t>(space.mutable_int64_box(), {counts.size()}, 0, 0);
  for (int i = 0; i < std::ssize(counts); ++i)
    space.mutable_int64_box()->mutable_high()->set_value(i, counts[i] - 1);
  return WithDetails(std::move(space), "MultiDiscrete");
}

compiler_gym::Space MakeMultiBinary(int size) {
  compiler_gym::Space space;
  FillBox<int64_t>(space.mutable_int64_box(), {static_cast<uint64_t>(size)}, 0, 1);
  return WithDetails(std::move(space), "MultiBinary");
}

compiler_gym::Space MakeText() { return StringObservation("").space(); }

}  // namespace spotter
