#include "tasks/tune/strategies.h"

#include <algorithm>
#include <deque>
#include <limits>
#include <map>
#include <random>
#include <utility>

namespace spotter::tasks {
namespace {

class Climb final : public Strategy {
 public:
  Climb(int64_t action_count, uint64_t seed) : action_count_(action_count), random_(seed) {}

  std::optional<Proposal> Propose(const Scored& best) override {
    const Plan& parent = Below(2) == 0 ? best.plan : branches_[Below(std::ssize(branches_))];
    return Proposal{.more = Mutate(parent)};
  }

  void Learn(const Proposal& proposal, std::optional<double> cost, const Scored&) override {
    if (!cost) return;
    if (std::ssize(branches_) < kMaxBranches) {
      branches_.push_back(proposal.more);
    } else {
      // The empty plan stays first, so that the search can always start over.
      branches_[1 + Below(kMaxBranches - 1)] = proposal.more;
    }
  }

 private:
  static constexpr int64_t kMaxBranches = 256;
  static constexpr size_t kMaxRepeats = 64;
  static constexpr int kMaxMutatedCount = 1024;
  // A small action space usually adjusts numbers, so its actions are worth repeating many times. A
  // large one usually holds compiler passes, which are not.
  static constexpr int64_t kFewActions = 16;

  int64_t Below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

  int RandomCount() {
    if (action_count_ > kFewActions || Below(3) > 0) return 1;
    return 2 + static_cast<int>(Below(int64_t{1} << Below(10)));
  }

  void Insert(Plan& plan, int64_t position, int64_t length) {
    for (int64_t i = position; i < position + length; ++i) {
      int64_t action = Below(action_count_);
      // Repeating the previous action would only raise that action's count.
      if (i > 0 && action_count_ > 1 && action == plan[i - 1].action) {
        action = (action + 1 + Below(action_count_ - 1)) % action_count_;
      }
      plan.insert(plan.begin() + i, {action, RandomCount()});
    }
  }

  // Returns a random neighbour of `plan`, knowing nothing of what its actions mean.
  Plan Mutate(Plan plan) {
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
          // Several counts are scaled at once, since numbers often help only when they change
          // together.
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

  const int64_t action_count_;
  std::mt19937_64 random_;
  // A sample of the plans that reached new states.
  std::vector<Plan> branches_ = {Plan()};
};

class Greedy final : public Strategy {
 public:
  explicit Greedy(int64_t action_count) : action_count_(action_count), next_(action_count) {}

  std::optional<Proposal> Propose(const Scored& best) override {
    if (next_ == action_count_) {
      if (best.cost >= base_.cost) return std::nullopt;
      base_ = best;
      next_ = 0;
    }
    return Proposal{base_, {{next_++}}};
  }

 private:
  const int64_t action_count_;
  int64_t next_;
  Scored base_{.cost = std::numeric_limits<double>::infinity()};
};

class Random final : public Strategy {
 public:
  Random(Plan start, int64_t action_count, uint64_t seed)
      : start_(std::move(start)), action_count_(action_count), random_(seed) {}

  std::optional<Proposal> Propose(const Scored&) override {
    Plan more(1 + random_() % kLongest);
    for (Repeat& repeat : more) repeat.action = static_cast<int64_t>(random_() % action_count_);
    return Proposal{{start_}, std::move(more)};
  }

 private:
  static constexpr size_t kLongest = 64;

  const Plan start_;
  const int64_t action_count_;
  std::mt19937_64 random_;
};

class GroupTesting final : public Strategy {
 public:
  GroupTesting(std::vector<Plan> families, uint64_t seed)
      : families_(std::move(families)), random_(seed) {}

  std::optional<Proposal> Propose(const Scored& best) override {
    // A setting that had no effect may have one now that other settings have been added.
    if (tests_.empty()) DealGroups();
    if (tests_.empty()) return std::nullopt;
    const Test& test = out_[++last_tag_] = std::move(tests_.front());
    tests_.pop_front();
    return Proposal{best, test.settings, last_tag_};
  }

  void Learn(const Proposal& proposal, std::optional<double> cost, const Scored& best) override {
    const Test test = std::move(out_.extract(proposal.tag).mapped());
    const double harm = cost ? *cost - proposal.base.cost : kUnknown;
    // Effects nearly add up, so the effect of the other half is known without a test.
    if (!test.other_half.empty()) Follow(test.other_half, test.harm_of_both - harm);
    // A gain is tested again if another job has changed the best plan in the meantime.
    if (harm >= 0 || proposal.base.plan != best.plan || !cost) Follow(test.settings, harm);
  }

 private:
  static constexpr size_t kGroupSize = 6;
  // An unknown harm is NaN, so that any harm computed from it is unknown too.
  static constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();

  struct Test {
    Plan settings;
    Plan other_half;
    double harm_of_both = 0;
  };

  void DealGroups() {
    for (Plan& family : families_) {
      std::ranges::shuffle(family, random_);
      for (auto next = family.begin(); next != family.end();) {
        const auto end = std::ranges::next(next, kGroupSize, family.end());
        tests_.push_back({Plan(std::exchange(next, end), end)});
      }
    }
  }

  void Follow(const Plan& settings, double harm) {
    if (harm < 0) {
      tests_.push_front({settings});
    } else if (harm != 0 && settings.size() > 1) {
      const auto middle = settings.begin() + std::ssize(settings) / 2;
      tests_.push_front({Plan(settings.begin(), middle), Plan(middle, settings.end()), harm});
    }
  }

  std::vector<Plan> families_;
  std::mt19937_64 random_;
  std::deque<Test> tests_;
  std::map<int64_t, Test> out_;
  int64_t last_tag_ = 0;
};

}  // namespace

std::unique_ptr<Strategy> NewClimb(int64_t action_count, uint64_t seed) {
  return std::make_unique<Climb>(action_count, seed);
}

std::unique_ptr<Strategy> NewGreedy(int64_t action_count) {
  return std::make_unique<Greedy>(action_count);
}

std::unique_ptr<Strategy> NewRandom(Plan start, int64_t action_count, uint64_t seed) {
  return std::make_unique<Random>(std::move(start), action_count, seed);
}

std::unique_ptr<Strategy> NewGroupTesting(std::vector<Plan> families, uint64_t seed) {
  return std::make_unique<GroupTesting>(std::move(families), seed);
}

}  // namespace spotter::tasks
