#include "supervisor/model/action_table.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "proto/extras.h"
#include "proto/validate.h"

namespace spotter::internal {
namespace {

// Writes a value as a person would.
std::string PlainText(const Event& event) {
  const auto list = [](const auto& tensor) {
    return absl::StrCat("[", absl::StrJoin(tensor.value(), ", "), "]");
  };
  std::vector<std::string> parts;
  switch (event.value_case()) {
    case Event::kStringValue:
      return ValidUtf8(event.string_value());
    case Event::kInt64Value:
      return absl::StrCat(event.int64_value());
    case Event::kBooleanValue:
      return event.boolean_value() ? "true" : "false";
    case Event::kFloatValue:
    case Event::kDoubleValue:
      return absl::StrCat(AsNumber(event).value_or(0));
    case Event::kBooleanTensor:
      return list(event.boolean_tensor());
    case Event::kInt64Tensor:
      return list(event.int64_tensor());
    case Event::kFloatTensor:
      return list(event.float_tensor());
    case Event::kDoubleTensor:
      return list(event.double_tensor());
    case Event::kStringTensor:
      return ValidUtf8(list(event.string_tensor()));
    case Event::kByteTensor:
      return absl::StrCat(event.byte_tensor().value().size(), " bytes");
    case Event::kEventList:
      for (const Event& item : event.event_list().event()) parts.push_back(PlainText(item));
      return absl::StrCat("(", absl::StrJoin(parts, ", "), ")");
    case Event::kEventDict:
      for (const auto& [key, item] : event.event_dict().event())
        parts.push_back(absl::StrCat(ValidUtf8(key), ": ", PlainText(item)));
      std::ranges::sort(parts);
      return absl::StrCat("{", absl::StrJoin(parts, ", "), "}");
    default:
      return "an opaque value";
  }
}

}  // namespace

ActionTable::ActionTable(ActionSpace space)
    : space_(std::move(space)), count_(CountActions(space_)), names_(ActionNames(space_)) {}

absl::StatusOr<Event> ActionTable::Resolve(const Action& action) const {
  if (const auto* name = std::get_if<std::string>(&action.value)) {
    if (space_.space().has_string_value()) {
      if (ValidUtf8(*name) != *name) return UsageError("a text action must be UTF-8");
      return StringEvent(*name);
    }
    // CompilerGym names its actions as flags, so a leading dash may be left over or missing.
    for (const std::string& spelling :
         {*name, name->starts_with('-') ? name->substr(1) : "-" + *name}) {
      if (const auto found = std::ranges::find(names_, spelling); found != names_.end())
        return Int64Event(found - names_.begin());
      if (IsUnlisted(spelling)) return StringEvent(spelling);
    }
    return UnknownChoice("action", *name, names_);
  }
  const auto& event = std::get<Event>(action.value);
  if (event.has_string_value() && IsUnlisted(event.string_value())) return event;
  if (const std::string fault = FindMalformedTensor(event); !fault.empty())
    return UsageError("the action is " + fault);
  if (count_ &&
      !(event.has_int64_value() && event.int64_value() >= 0 && event.int64_value() < *count_)) {
    return UsageError(
        absl::StrCat("there is no action ", NameOf(event)),
        absl::StrCat("Choose an index from 0 to ", *count_ - 1,
                     names_.empty() ? "." : ", or a name: ", absl::StrJoin(names_, ", ")));
  }
  return event;
}

bool ActionTable::IsUnlisted(std::string_view name) const {
  return std::ranges::count(UnlistedActionsOf(space_), name) > 0;
}

std::string ActionTable::NameOf(const Event& action) const {
  if (!action.has_int64_value()) return PlainText(action);
  const int64_t index = action.int64_value();
  return index >= 0 && index < std::ssize(names_) ? names_[index] : absl::StrCat(index);
}

std::string ActionTable::UniqueName(const Event& action) const {
  if (action.has_string_value() && IsUnlisted(action.string_value())) return action.string_value();
  if (!action.has_int64_value()) return "";
  const auto found = std::ranges::find(names_, NameOf(action));
  return found != names_.end() && found - names_.begin() == action.int64_value() ? *found : "";
}

}  // namespace spotter::internal
