// Checks a user's actions against an action space. Pure; every error is USAGE.

#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "supervisor/error/errors.h"
#include "supervisor/model/step.h"

namespace spotter::internal {

// Returns the index of the item with this name. The error lists the names of all the items.
template <typename Items, typename NameOf>
absl::StatusOr<int> IndexOf(std::string_view kind, std::string_view name, const Items& items,
                            NameOf name_of) {
  const auto found = std::ranges::find(items, name, name_of);
  if (found != items.end()) return static_cast<int>(found - items.begin());
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const auto& item : items) names.emplace_back(std::invoke(name_of, item));
  return UnknownChoice(kind, name, names);
}

// An action space, ready for quick look-ups.
class ActionTable {
 public:
  explicit ActionTable(ActionSpace space);

  const ActionSpace& space() const { return space_; }
  absl::StatusOr<Event> Resolve(const Action& action) const;
  std::string NameOf(const Event& action) const;
  // The name that resolves to this action, or "" if there is none.
  std::string UniqueName(const Event& action) const;

 private:
  bool IsUnlisted(std::string_view name) const;

  ActionSpace space_;
  std::optional<int64_t> count_;
  std::vector<std::string> names_;
};

}  // namespace spotter::internal
