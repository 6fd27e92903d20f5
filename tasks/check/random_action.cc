#include "tasks/check/random_action.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "proto/extras.h"

namespace spotter::tasks {
namespace {

namespace gym = ::compiler_gym;
using internal::DetailsOf;

// A range that is wider than this is taken to have no real bounds.
constexpr double kWidestRange = 1e9;
// How far from 0, or from its one bound, a number with no real bounds may lie.
constexpr int kUnboundedSpread = 100;
// How much longer than its shortest a text or a sequence may be.
constexpr int64_t kExtraLength = 16;
// The limit on the lengths of all the texts and sequences in one action.
constexpr int64_t kMaxItems = 1 << 20;

std::vector<std::string> SplitIntoCharacters(std::string_view utf8) {
  std::vector<std::string> characters;
  for (const char byte : utf8) {
    const bool continues = (byte & 0xC0) == 0x80 && !characters.empty();
    (continues ? characters.back() : characters.emplace_back()) += byte;
  }
  return characters;
}

// Draws one event, from a space of any depth.
class EventSampler {
 public:
  explicit EventSampler(std::mt19937_64& random) : random_(random) {}

  Event Draw(const gym::Space& space);
  // Whether some part of the space had no value to draw.
  bool failed() const { return failed_; }

 private:
  template <typename T>
  T Between(T low, T high) {
    if (!(low <= high)) {
      failed_ = true;
      return low;
    }
    const auto gap = [](T from, T to) {
      return static_cast<double>(to) - static_cast<double>(from);
    };
    if (gap(low, high) > kWidestRange) {
      const T centre = std::clamp(T{}, low, high);
      if (gap(low, centre) > kUnboundedSpread) low = static_cast<T>(centre - kUnboundedSpread);
      if (gap(centre, high) > kUnboundedSpread) high = static_cast<T>(centre + kUnboundedSpread);
    }
    if (low == high) return low;
    if constexpr (std::is_floating_point_v<T>) {
      return static_cast<T>(std::uniform_real_distribution<double>(low, high)(random_));
    } else {
      return static_cast<T>(std::uniform_int_distribution<int64_t>(low, high)(random_));
    }
  }

  template <typename Range>
  auto In(const Range& range) {
    using Limits = std::numeric_limits<decltype(range.min())>;
    return Between(range.has_min() ? range.min() : Limits::lowest(),
                   range.has_max() ? range.max() : Limits::max());
  }

  int64_t Length(const gym::Int64Range& range) {
    const int64_t longest = std::min(range.has_max() ? range.max() : kMaxItems, items_left_);
    // An empty action tests little.
    const int64_t shortest = std::max(range.min(), std::clamp<int64_t>(longest, 0, 1));
    if (shortest > longest) {
      failed_ = true;
      return 0;
    }
    const int64_t length = Between(shortest, std::min(longest, shortest + kExtraLength));
    items_left_ -= length;
    return length;
  }

  std::string Text(const gym::Int64Range& lengths, std::string_view charset = "") {
    const std::vector<std::string> characters =
        SplitIntoCharacters(charset.empty() ? "abcdefghijklmnopqrstuvwxyz0123456789" : charset);
    std::string text;
    for (int64_t n = Length(lengths); n > 0; --n) text += characters[random_() % characters.size()];
    return text;
  }

  // Gymnasium's OneOf travels as a pair: the index of a member, and a value of that member.
  void FillOneOf(const gym::ListSpace& pair, gym::ListEvent& list) {
    const gym::Space& members = pair.space(1);
    const int index = Between(0, members.space_union().space_size() - 1);
    if (failed_) return;
    *list.add_event() = Int64Event(index);
    *list.add_event() = Draw(members.space_union().space(index));
  }

  // Gymnasium's Graph travels as its nodes, its edges, and the two nodes that each edge joins.
  void FillGraph(const gym::ListSpace& parts, gym::ListEvent& list) {
    const int nodes = (*list.add_event() = Draw(parts.space(0))).event_list().event_size();
    const int edges = (*list.add_event() = Draw(parts.space(1))).event_list().event_size();
    gym::ListEvent& ends = *list.add_event()->mutable_event_list();
    for (int i = 0; i < edges; ++i)
      *ends.add_event() = Int64VectorEvent({Between(0, nodes - 1), Between(0, nodes - 1)});
  }

  void FillList(const gym::ListSpace& parts, std::string_view kind, gym::ListEvent& list) {
    if (kind == "OneOf" && parts.space_size() == 2) {
      FillOneOf(parts, list);
    } else if (kind == "Graph" && parts.space_size() == 3) {
      FillGraph(parts, list);
    } else {
      for (const gym::Space& part : parts.space()) *list.add_event() = Draw(part);
    }
  }

  template <typename Sequence, typename Tensor>
  void FillSequence(const Sequence& space, Tensor& tensor) {
    tensor.add_shape(Length(space.length_range()));
    for (uint64_t i = 0; i < tensor.shape(0); ++i) {
      if constexpr (std::is_same_v<Tensor, gym::StringTensor>) {
        tensor.add_value(Text({}));
      } else if constexpr (std::is_same_v<Sequence, gym::BytesSequenceSpace>) {
        tensor.mutable_value()->push_back(static_cast<char>(random_()));
      } else if constexpr (std::is_same_v<Sequence, gym::ByteSequenceSpace>) {
        const gym::Int64Range& range = space.scalar_range();
        const int64_t high = range.has_max() ? std::min<int64_t>(range.max(), 255) : 255;
        tensor.mutable_value()->push_back(
            static_cast<char>(Between(std::max<int64_t>(range.min(), 0), high)));
      } else {
        tensor.add_value(In(space.scalar_range()));
      }
    }
  }

  template <typename Box, typename Tensor>
  void FillBox(const Box& box, Tensor& tensor) {
    const auto& low = box.low().value();
    const auto& high = box.high().value();
    *tensor.mutable_shape() = box.low().shape();
    failed_ |= low.size() != high.size();
    for (int i = 0; i < std::ssize(low) && !failed_; ++i) {
      if constexpr (std::is_same_v<Tensor, gym::ByteTensor>) {
        // Some services declare bytes as signed, and their bounds then stand for any byte.
        const bool is_signed = static_cast<uint8_t>(low[i]) > static_cast<uint8_t>(high[i]);
        tensor.mutable_value()->push_back(
            static_cast<char>(is_signed ? random_() : Between<uint8_t>(low[i], high[i])));
      } else {
        tensor.add_value(Between(low[i], high[i]));
      }
    }
  }

  std::mt19937_64& random_;
  int64_t items_left_ = kMaxItems;
  bool failed_ = false;
};

Event EventSampler::Draw(const gym::Space& space) {
  Event event;
  switch (space.value_case()) {
    case gym::Space::kDiscrete:
      return Int64Event(Between<int64_t>(0, std::max<int64_t>(space.discrete().n(), 0) - 1));
    case gym::Space::kNamedDiscrete:
      return Int64Event(Between(0, space.named_discrete().name_size() - 1));
    case gym::Space::kInt64Value:
      return Int64Event(In(space.int64_value()));
    case gym::Space::kDoubleValue:
      return DoubleEvent(In(space.double_value()));
    case gym::Space::kStringValue:
      return StringEvent(Text(space.string_value().length_range(), DetailsOf(space).charset()));
    case gym::Space::kBooleanValue:
      event.set_boolean_value(In(space.boolean_value()));
      break;
    case gym::Space::kFloatValue:
      event.set_float_value(In(space.float_value()));
      break;
    case gym::Space::kBooleanSequence:
      FillSequence(space.boolean_sequence(), *event.mutable_boolean_tensor());
      break;
    case gym::Space::kByteSequence:
      FillSequence(space.byte_sequence(), *event.mutable_byte_tensor());
      break;
    case gym::Space::kBytesSequence:
      FillSequence(space.bytes_sequence(), *event.mutable_byte_tensor());
      break;
    case gym::Space::kInt64Sequence:
      FillSequence(space.int64_sequence(), *event.mutable_int64_tensor());
      break;
    case gym::Space::kFloatSequence:
      FillSequence(space.float_sequence(), *event.mutable_float_tensor());
      break;
    case gym::Space::kDoubleSequence:
      FillSequence(space.double_sequence(), *event.mutable_double_tensor());
      break;
    case gym::Space::kStringSequence:
      FillSequence(space.string_sequence(), *event.mutable_string_tensor());
      break;
    case gym::Space::kBooleanBox:
      FillBox(space.boolean_box(), *event.mutable_boolean_tensor());
      break;
    case gym::Space::kByteBox:
      FillBox(space.byte_box(), *event.mutable_byte_tensor());
      break;
    case gym::Space::kInt64Box:
      FillBox(space.int64_box(), *event.mutable_int64_tensor());
      break;
    case gym::Space::kFloatBox:
      FillBox(space.float_box(), *event.mutable_float_tensor());
      break;
    case gym::Space::kDoubleBox:
      FillBox(space.double_box(), *event.mutable_double_tensor());
      break;
    case gym::Space::kSpaceList:
      FillList(space.space_list(), DetailsOf(space).kind(), *event.mutable_event_list());
      break;
    case gym::Space::kSpaceSequence: {
      gym::ListEvent& list = *event.mutable_event_list();
      for (int64_t n = Length(space.space_sequence().length_range()); n > 0 && !failed_; --n)
        *list.add_event() = Draw(space.space_sequence().space());
      break;
    }
    case gym::Space::kSpaceDict: {
      // A Protobuf map's order varies between runs, and the seed alone must choose the action.
      std::map<std::string, const gym::Space*> sorted;
      for (const auto& [key, item] : space.space_dict().space()) sorted[key] = &item;
      auto& items = *event.mutable_event_dict()->mutable_event();
      for (const auto& [key, item] : sorted) items[key] = Draw(*item);
      break;
    }
    case gym::Space::kSpaceUnion: {
      const int member = Between(0, space.space_union().space_size() - 1);
      return failed_ ? event : Draw(space.space_union().space(member));
    }
    default:
      failed_ = true;
  }
  return event;
}

}  // namespace

std::optional<Event> RandomAction(const ActionSpace& space, std::mt19937_64& random) {
  if (const int64_t count = CountActions(space).value_or(0); count > 0)
    return Int64Event(static_cast<int64_t>(random() % count));
  EventSampler sampler(random);
  Event action = sampler.Draw(space.space());
  if (sampler.failed()) return std::nullopt;
  return action;
}

}  // namespace spotter::tasks
