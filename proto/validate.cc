#include "proto/validate.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace spotter::internal {
namespace {

using compiler_gym::Event;
using compiler_gym::Space;

template <typename Tensor>
std::string Shape(const Tensor& tensor) {
  return tensor.shape_size() > 8 ? "[…]"
                                 : absl::StrCat("[", absl::StrJoin(tensor.shape(), ", "), "]");
}

template <typename Tensor>
std::string CheckShape(const Tensor& tensor) {
  uint64_t product = 1;
  bool overflow = false;
  for (const uint64_t size : tensor.shape())
    overflow |= __builtin_mul_overflow(product, size, &product);
  const auto count = static_cast<uint64_t>(tensor.value().size());
  if (tensor.shape().empty() || (!overflow && product == count)) return "";
  return absl::StrCat("a tensor of shape ", Shape(tensor), " with ", count, " values");
}

template <typename Value, typename Range>
std::string CheckRange(Value value, const Range& range, std::string_view what = "the value") {
  if ((!range.has_min() || value >= range.min()) && (!range.has_max() || value <= range.max()))
    return "";
  return absl::StrCat(what, " ", +value, " is out of range");
}

template <typename Tensor, typename Sequence>
std::string CheckSequence(const Tensor& tensor, const Sequence& space) {
  std::string fault = CheckRange(std::ssize(tensor.value()), space.length_range(), "the length");
  // Byte values are not checked: CompilerGym reads them as signed, but may declare them unsigned.
  if constexpr (requires {
                  space.scalar_range();
                  tensor.value_size();
                }) {
    for (const auto value : tensor.value()) {
      if (fault.empty()) fault = CheckRange(value, space.scalar_range());
    }
  }
  return fault;
}

template <typename Tensor, typename Box>
std::string CheckBox(const Tensor& tensor, const Box& box) {
  const auto size = std::ssize(tensor.value());
  if (!std::ranges::equal(tensor.shape(), box.low().shape()) ||
      size != std::ssize(box.low().value()) || size != std::ssize(box.high().value())) {
    return absl::StrCat("its shape is ", Shape(tensor), ", and the space's is ", Shape(box.low()));
  }
  if constexpr (requires { tensor.value_size(); }) {
    for (int i = 0; i < size; ++i) {
      if (!(tensor.value(i) >= box.low().value(i) && tensor.value(i) <= box.high().value(i))) {
        return absl::StrCat("element ", i, ", ", +tensor.value(i), ", is out of range");
      }
    }
  }
  return "";
}

std::string CheckIndex(int64_t index, int64_t count) {
  return index >= 0 && index < count ? "" : absl::StrCat("the index ", index, " is out of range");
}

std::string CheckList(const compiler_gym::ListEvent& list, const Space& space) {
  std::string fault;
  if (space.has_space_sequence()) {
    fault = CheckRange(list.event_size(), space.space_sequence().length_range(), "the length");
  } else if (list.event_size() != space.space_list().space_size()) {
    return "the list has the wrong length";
  }
  for (int i = 0; i < list.event_size() && fault.empty(); ++i) {
    fault =
        FindSpaceViolation(list.event(i), space.has_space_list() ? space.space_list().space(i)
                                                                 : space.space_sequence().space());
  }
  return fault;
}

std::string CheckDict(const compiler_gym::DictEvent& dict, const compiler_gym::DictSpace& space) {
  if (dict.event_size() != space.space_size()) return "the dictionary has the wrong keys";
  for (const auto& [key, item] : dict.event()) {
    if (!space.space().contains(key)) return "the dictionary has the wrong keys";
    if (std::string fault = FindSpaceViolation(item, space.space().at(key)); !fault.empty())
      return fault;
  }
  return "";
}

}  // namespace

std::string FindMalformedTensor(const Event& event) {
  if (event.has_boolean_tensor()) return CheckShape(event.boolean_tensor());
  if (event.has_byte_tensor()) return CheckShape(event.byte_tensor());
  if (event.has_int64_tensor()) return CheckShape(event.int64_tensor());
  if (event.has_float_tensor()) return CheckShape(event.float_tensor());
  if (event.has_double_tensor()) return CheckShape(event.double_tensor());
  if (event.has_string_tensor()) return CheckShape(event.string_tensor());
  for (const Event& item : event.event_list().event()) {
    if (std::string fault = FindMalformedTensor(item); !fault.empty()) return fault;
  }
  for (const auto& [key, item] : event.event_dict().event()) {
    if (std::string fault = FindMalformedTensor(item); !fault.empty()) return fault;
  }
  return "";
}

std::string FindSpaceViolation(const Event& event, const Space& space) {
  // An Any cannot be checked, because only the two peers know what it means.
  if (space.has_any_value() || event.has_any_value()) return "";
  if (space.has_space_union()) {
    const auto fits = [&](const Space& member) {
      return FindSpaceViolation(event, member).empty();
    };
    return std::ranges::any_of(space.space_union().space(), fits)
               ? ""
               : "it fits no member of the union";
  }
  if (event.has_event_list() && (space.has_space_list() || space.has_space_sequence()))
    return CheckList(event.event_list(), space);
  if (event.has_event_dict() && space.has_space_dict())
    return CheckDict(event.event_dict(), space.space_dict());
  if (event.has_int64_value() && space.has_discrete())
    return CheckIndex(event.int64_value(), space.discrete().n());
  if (event.has_int64_value() && space.has_named_discrete())
    return CheckIndex(event.int64_value(), space.named_discrete().name_size());
  if (event.has_string_value() && space.has_string_value()) {
    // A length counts characters, as Python's does, and so skips UTF-8's continuation bytes.
    const int64_t length = std::ranges::count_if(event.string_value(),
                                                 [](char byte) { return (byte & 0xc0) != 0x80; });
    return CheckRange(length, space.string_value().length_range(), "the length");
  }
#define SPOTTER_MATCH(event_field, space_field, check)        \
  if (event.has_##event_field() && space.has_##space_field()) \
  return check(event.event_field(), space.space_field())
  SPOTTER_MATCH(boolean_value, boolean_value, CheckRange);
  SPOTTER_MATCH(int64_value, int64_value, CheckRange);
  SPOTTER_MATCH(float_value, float_value, CheckRange);
  SPOTTER_MATCH(double_value, double_value, CheckRange);
  SPOTTER_MATCH(boolean_tensor, boolean_sequence, CheckSequence);
  SPOTTER_MATCH(byte_tensor, byte_sequence, CheckSequence);
  SPOTTER_MATCH(int64_tensor, int64_sequence, CheckSequence);
  SPOTTER_MATCH(float_tensor, float_sequence, CheckSequence);
  SPOTTER_MATCH(double_tensor, double_sequence, CheckSequence);
  SPOTTER_MATCH(string_tensor, string_sequence, CheckSequence);
  SPOTTER_MATCH(byte_tensor, bytes_sequence, CheckSequence);
  SPOTTER_MATCH(boolean_tensor, boolean_box, CheckBox);
  SPOTTER_MATCH(byte_tensor, byte_box, CheckBox);
  SPOTTER_MATCH(int64_tensor, int64_box, CheckBox);
  SPOTTER_MATCH(float_tensor, float_box, CheckBox);
  SPOTTER_MATCH(double_tensor, double_box, CheckBox);
#undef SPOTTER_MATCH
  return "it is of another type than its space";
}

}  // namespace spotter::internal
