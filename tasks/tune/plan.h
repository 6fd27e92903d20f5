// A sequence of discrete actions, and its form on the command line: "toggle_mode,up*63,3".

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "supervisor/env/environment.h"

namespace spotter::tasks {

// One action, taken `count` times.
struct Repeat {
  int64_t action = 0;
  int count = 1;

  bool operator==(const Repeat&) const = default;
};
using Plan = std::vector<Repeat>;

// Joins neighbours with the same action, and drops a count of 0.
Plan Normalize(const Plan& plan);

Plan Join(Plan first, const Plan& second);

std::vector<Action> Expand(const Plan& plan);

// `names` may be empty. An action whose name would not parse back is written as its index.
std::string FormatPlan(const Plan& plan, const std::vector<std::string>& names);

struct ParsedAction {
  Action action;
  int count;
};

// Parses one item of the list. An item that is an action's name is always read as that name. The
// environment checks that the action exists, since it can list the choices.
absl::StatusOr<ParsedAction> ParseAction(std::string_view item,
                                         const std::vector<std::string>& names);

}  // namespace spotter::tasks
