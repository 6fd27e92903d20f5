#include "tasks/replay/minimize.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/status_macros.h"

namespace spotter::tasks {
namespace {

constexpr int64_t kMaxItemsForPairs = 12;

std::vector<int> Without(std::vector<int> items, int64_t at, int64_t count) {
  items.erase(items.begin() + at, items.begin() + std::min(at + count, std::ssize(items)));
  return items;
}

}  // namespace

absl::Status Minimize(std::vector<int>& items, StillFails still_fails) {
  std::set<std::vector<int>> passed;
  const auto adopt = [&](std::vector<int> shorter) -> absl::StatusOr<bool> {
    if (passed.contains(shorter)) return false;
    ASSIGN_OR_RETURN(const bool fails, still_fails(shorter));
    if (fails) {
      items = std::move(shorter);
    } else {
      passed.insert(std::move(shorter));
    }
    return fails;
  };

  for (size_t before = 0; std::exchange(before, items.size()) != items.size();) {
    for (int64_t count = std::ssize(items); count > 0; count = count == 1 ? 0 : (count + 1) / 2) {
      for (int64_t at = 0; at < std::ssize(items);) {
        ASSIGN_OR_RETURN(const bool adopted, adopt(Without(items, at, count)));
        if (!adopted) at += count;
      }
    }
    // Two actions that undo each other can go only together.
    for (int64_t first = 0; std::ssize(items) <= kMaxItemsForPairs && first < std::ssize(items);
         ++first) {
      for (int64_t second = first + 1; second < std::ssize(items); ++second) {
        RETURN_IF_ERROR(adopt(Without(Without(items, second, 1), first, 1)).status());
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace spotter::tasks
