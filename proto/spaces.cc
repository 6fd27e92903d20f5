#include "proto/spaces.h"

#include <utility>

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

}  // namespace spotter
