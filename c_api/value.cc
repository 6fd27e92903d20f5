#include "c_api/value.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "supervisor/error/errors.h"

namespace spotter::c_api {
namespace {

const Event& EventOf(const spotter_value* value) {
  return value ? *reinterpret_cast<const Event*>(value) : Event::default_instance();
}

template <typename Number, typename Elements>
size_t CopyElements(const Elements& elements, Number* numbers, size_t capacity) {
  const auto count = static_cast<size_t>(elements.size());
  if (numbers) {
    std::transform(elements.begin(), elements.begin() + std::min(count, capacity), numbers,
                   [](auto element) { return static_cast<Number>(element); });
  }
  return count;
}

template <typename Number>
size_t CopyIntegers(const Event& event, Number* numbers, size_t capacity) {
  const std::string& bytes = event.byte_tensor().value();
  switch (event.value_case()) {
    case Event::kBooleanValue:
      return CopyElements(std::initializer_list<bool>{event.boolean_value()}, numbers, capacity);
    case Event::kInt64Value:
      return CopyElements(std::initializer_list<int64_t>{event.int64_value()}, numbers, capacity);
    case Event::kBooleanTensor:
      return CopyElements(event.boolean_tensor().value(), numbers, capacity);
    case Event::kByteTensor:
      return CopyElements(std::span(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()),
                          numbers, capacity);
    case Event::kInt64Tensor:
      return CopyElements(event.int64_tensor().value(), numbers, capacity);
    default:
      return 0;
  }
}

template <typename Element>
absl::StatusOr<Element> ToElement(double number) {
  using Limits = std::numeric_limits<Element>;
  bool fits = true;
  if constexpr (Limits::is_integer) {
    // The upper bound is exclusive, because a double cannot hold the largest int64_t.
    fits = number == std::trunc(number) && number >= static_cast<double>(Limits::min()) &&
           number < std::ldexp(1.0, Limits::digits);
  } else {
    fits = !std::isfinite(number) || std::abs(number) <= Limits::max();
  }
  if (fits) return static_cast<Element>(number);
  return internal::UsageError(
      absl::StrCat("the type of the action space's elements cannot hold ", number));
}

absl::Status CheckCount(std::span<const double> numbers, size_t wanted) {
  if (numbers.size() == wanted) return absl::OkStatus();
  return internal::UsageError(
      absl::StrCat("the action has ", numbers.size(), " elements, and its space has ", wanted));
}

template <typename Element>
absl::StatusOr<Element> ToScalar(std::span<const double> numbers) {
  RETURN_IF_ERROR(CheckCount(numbers, 1));
  return ToElement<Element>(numbers[0]);
}

// `bound` is one bound of the box, and gives the tensor its shape.
template <typename Element, typename Tensor>
absl::Status FillTensor(std::span<const double> numbers, const Tensor& bound, Tensor& tensor) {
  RETURN_IF_ERROR(CheckCount(numbers, bound.value().size()));
  tensor = bound;
  auto place = tensor.mutable_value()->begin();
  for (const double number : numbers) {
    ASSIGN_OR_RETURN(const Element element, ToElement<Element>(number));
    *place++ = static_cast<std::remove_reference_t<decltype(*place)>>(element);
  }
  return absl::OkStatus();
}

absl::Status FillAction(std::span<const double> numbers, const compiler_gym::Space& space,
                        Event& action) {
  using Space = compiler_gym::Space;
  switch (space.value_case()) {
    case Space::kBooleanBox:
      return FillTensor<bool>(numbers, space.boolean_box().low(), *action.mutable_boolean_tensor());
    case Space::kByteBox:
      return FillTensor<uint8_t>(numbers, space.byte_box().low(), *action.mutable_byte_tensor());
    case Space::kInt64Box:
      return FillTensor<int64_t>(numbers, space.int64_box().low(), *action.mutable_int64_tensor());
    case Space::kFloatBox:
      return FillTensor<float>(numbers, space.float_box().low(), *action.mutable_float_tensor());
    case Space::kDoubleBox:
      return FillTensor<double>(numbers, space.double_box().low(), *action.mutable_double_tensor());
    case Space::kBooleanValue: {
      ASSIGN_OR_RETURN(const bool number, ToScalar<bool>(numbers));
      action.set_boolean_value(number);
      return absl::OkStatus();
    }
    case Space::kInt64Value: {
      ASSIGN_OR_RETURN(const int64_t number, ToScalar<int64_t>(numbers));
      action.set_int64_value(number);
      return absl::OkStatus();
    }
    case Space::kFloatValue: {
      ASSIGN_OR_RETURN(const float number, ToScalar<float>(numbers));
      action.set_float_value(number);
      return absl::OkStatus();
    }
    case Space::kDoubleValue: {
      ASSIGN_OR_RETURN(const double number, ToScalar<double>(numbers));
      action.set_double_value(number);
      return absl::OkStatus();
    }
    default:
      return internal::UsageError("the action space is neither a box nor a range of numbers",
                                  "Use spotter_step() or spotter_step_text().");
  }
}

}  // namespace

void MakeReadable(Event& event) {
  if (event.has_any_value()) {
    compiler_gym::Opaque opaque;
    if (!event.any_value().UnpackTo(&opaque)) opaque.set_data(event.any_value().value());
    event.set_string_value(std::move(*opaque.mutable_data()));
  } else if (event.has_string_tensor()) {
    compiler_gym::ListEvent list;
    for (std::string& text : *event.mutable_string_tensor()->mutable_value())
      list.add_event()->set_string_value(std::move(text));
    *event.mutable_event_list() = std::move(list);
  } else if (event.has_event_list()) {
    for (Event& item : *event.mutable_event_list()->mutable_event()) MakeReadable(item);
  } else if (event.has_event_dict()) {
    for (auto& [key, item] : *event.mutable_event_dict()->mutable_event()) MakeReadable(item);
  }
}

const spotter_value* HandleOf(const Event& event) {
  if (event.value_case() == Event::VALUE_NOT_SET) return nullptr;
  return reinterpret_cast<const spotter_value*>(&event);
}

absl::StatusOr<Event> NumbersToAction(std::span<const double> numbers,
                                      const compiler_gym::Space& space) {
  Event action;
  RETURN_IF_ERROR(FillAction(numbers, space, action));
  return action;
}

}  // namespace spotter::c_api

const char* spotter_value_text(const spotter_value* value, size_t* size) {
  const spotter::Event& event = spotter::c_api::EventOf(value);
  const std::string* text = nullptr;
  if (event.has_string_value()) text = &event.string_value();
  if (event.has_byte_tensor()) text = &event.byte_tensor().value();
  if (size) *size = text ? text->size() : 0;
  return text ? text->c_str() : nullptr;
}

size_t spotter_value_doubles(const spotter_value* value, double* numbers, size_t capacity) {
  using spotter::c_api::CopyElements;
  const spotter::Event& event = spotter::c_api::EventOf(value);
  if (event.has_float_tensor())
    return CopyElements(event.float_tensor().value(), numbers, capacity);
  if (event.has_double_tensor())
    return CopyElements(event.double_tensor().value(), numbers, capacity);
  if (const std::optional<double> number = spotter::AsNumber(event))
    return CopyElements(std::span(&*number, 1), numbers, capacity);
  return spotter::c_api::CopyIntegers(event, numbers, capacity);
}

size_t spotter_value_integers(const spotter_value* value, int64_t* numbers, size_t capacity) {
  return spotter::c_api::CopyIntegers(spotter::c_api::EventOf(value), numbers, capacity);
}

size_t spotter_value_shape(const spotter_value* value, int64_t* dimensions, size_t capacity) {
  const spotter::Event& event = spotter::c_api::EventOf(value);
  // The event holds at most one of these tensors, and the others read as empty.
  for (const auto* shape : {&event.boolean_tensor().shape(), &event.byte_tensor().shape(),
                            &event.int64_tensor().shape(), &event.float_tensor().shape(),
                            &event.double_tensor().shape()}) {
    if (!shape->empty()) return spotter::c_api::CopyElements(*shape, dimensions, capacity);
  }
  return 0;
}

const spotter_value* spotter_value_item(const spotter_value* value, size_t index) {
  const auto& items = spotter::c_api::EventOf(value).event_list().event();
  if (std::cmp_greater_equal(index, items.size())) return nullptr;
  return spotter::c_api::HandleOf(items[static_cast<int>(index)]);
}

const spotter_value* spotter_value_entry(const spotter_value* value, const char* key) {
  if (!key) return nullptr;
  const auto& entries = spotter::c_api::EventOf(value).event_dict().event();
  const auto found = entries.find(std::string_view(key));
  return found == entries.end() ? nullptr : spotter::c_api::HandleOf(found->second);
}
