#include "tasks/tune/mutate.h"

#include <algorithm>

namespace spotter::tasks {
namespace {

constexpr size_t kMaxRepeats = 64;
constexpr int kMaxMutatedCount = 1024;
// A few actions are the buttons of a dial, which take many presses. Many are passes, which do not.
constexpr int64_t kFewActions = 16;

}  // namespace

int Mutator::RandomCount() {
  if (action_count_ > kFewActions || Below(3) > 0) return 1;
  return 2 + static_cast<int>(Below(int64_t{1} << Below(10)));
}

void Mutator::Insert(Plan& plan, int64_t position, int64_t length) {
  for (int64_t i = position; i < position + length; ++i) {
    int64_t action = Below(action_count_);
    // The same action again would only lengthen its neighbour.
    if (i > 0 && action_count_ > 1 && action == plan[i - 1].action) {
      action = (action + 1 + Below(action_count_ - 1)) % action_count_;
    }
    plan.insert(plan.begin() + i, {action, RandomCount()});
  }
}

Plan Mutator::Mutate(Plan plan) {
  do {
    const int64_t size = std::ssize(plan);
    const int64_t at = size > 0 ? Below(size) : 0;
    switch (size > 0 ? Below(6) : 0) {
      case 0:
      case 1:
        Insert(plan, size, 1 + Below(16));
        break;
      case 2:
        Insert(plan, at, 1 + Below(3));
        break;
      case 3:
        plan.erase(plan.begin() + at, plan.begin() + std::min(size, at + 1 + Below(3)));
        break;
      case 4:
        plan[at].count = RandomCount();
        break;
      default:
        // Dials often gain only when they turn together.
        for (Repeat& repeat : plan) {
          if (repeat.count > 3 && Below(2) == 0)
            repeat.count = repeat.count * static_cast<int>(2 + Below(8)) / 4;
        }
    }
  } while (Below(3) == 0);

  plan = Normalize(plan);
  plan.resize(std::min(plan.size(), kMaxRepeats));
  for (Repeat& repeat : plan) repeat.count = std::min(repeat.count, kMaxMutatedCount);
  return plan;
}

}  // namespace spotter::tasks
