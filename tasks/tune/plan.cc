#include "tasks/tune/plan.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "supervisor/error/errors.h"

namespace spotter::tasks {
namespace {

constexpr int kMaxCount = 1'000'000;

}  // namespace

Plan Normalize(const Plan& plan) {
  Plan joined;
  for (const Repeat& repeat : plan) {
    if (!joined.empty() && joined.back().action == repeat.action) {
      joined.back().count += repeat.count;
    } else if (repeat.count > 0) {
      joined.push_back(repeat);
    }
  }
  return joined;
}

Plan Join(Plan first, const Plan& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::vector<Action> Expand(const Plan& plan) {
  std::vector<Action> actions;
  for (const Repeat& repeat : plan) actions.insert(actions.end(), repeat.count, repeat.action);
  return actions;
}

std::string FormatPlan(const Plan& plan, const std::vector<std::string>& names) {
  return absl::StrJoin(plan, ",", [&](std::string* out, const Repeat& repeat) {
    const auto parses_back = [&](const std::string& name) {
      return !name.empty() && std::ranges::count(names, name) == 1 &&
             std::ranges::all_of(name, [](char c) { return absl::ascii_isgraph(c) && c != ','; });
    };
    const bool named = repeat.action < std::ssize(names) && parses_back(names[repeat.action]);
    *out += named ? names[repeat.action] : absl::StrCat(repeat.action);
    if (repeat.count > 1) absl::StrAppend(out, "*", repeat.count);
  });
}

absl::StatusOr<ParsedAction> ParseAction(std::string_view item,
                                         const std::vector<std::string>& names) {
  int count = 1;
  if (!absl::c_linear_search(names, item)) item = absl::StripAsciiWhitespace(item);
  if (const size_t star = item.rfind('*');
      star != item.npos && !absl::c_linear_search(names, item)) {
    if (!absl::SimpleAtoi(item.substr(star + 1), &count) || count < 1 || count > kMaxCount) {
      return internal::UsageError(
          absl::StrCat("\"", item, "\" is not a repeated action"),
          absl::StrCat("Write ACTION*N, with N from 1 to ", kMaxCount, "."));
    }
    item = absl::StripAsciiWhitespace(item.substr(0, star));
  }
  int64_t index = 0;
  if (!absl::c_linear_search(names, item) && absl::SimpleAtoi(item, &index))
    return ParsedAction{index, count};
  return ParsedAction{std::string(item), count};
}

}  // namespace spotter::tasks
