#include "tasks/tune/search.h"

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

#include "tasks/replay/minimize.h"
#include "tasks/tune/pass_ordering.h"
#include "tests/support/assertions.h"

namespace spotter::test {
namespace {

using tasks::Plan;

// Scores a plan by how often it takes action 0, up to 5, times `weight`, plus noise.
class Dial final : public tasks::Subject {
 public:
  Dial(double weight, double noise) : weight_(weight), noise_(-noise, noise) {}

  absl::Status Play(const Plan& plan) override {
    turns_ = 0;
    for (const tasks::Repeat& repeat : plan) turns_ += repeat.action == 0 ? repeat.count : 0;
    return absl::OkStatus();
  }
  absl::StatusOr<bool> Step(const tasks::Repeat& action) override {
    turns_ += action.action == 0 ? action.count : 0;
    return action.action == 0;
  }
  absl::StatusOr<std::string> State() override { return std::to_string(turns_); }
  absl::StatusOr<double> Measure() override {
    return 100 + weight_ * std::min(turns_, 5) + noise_(random_);
  }

 private:
  double weight_;
  std::uniform_real_distribution<double> noise_;
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed)
  int turns_ = 0;
};

tasks::Search Searched(Dial& dial, tasks::Objective objective) {
  tasks::Search search(dial, objective, tasks::NewClimb(3, 1));
  Must(search.MeasureBaseline());
  for (int i = 0; i < 500; ++i) Must(Must(search.TryCandidate(dial)));
  return search;
}

const internal::Deadline& Forever() {
  static const internal::Deadline deadline(absl::InfiniteDuration());
  return deadline;
}

TEST(SearchTest, FindsTheBestAndItsShortestPlan) {
  Dial dial(-1, 0);
  tasks::Search search = Searched(dial, {.maximize = false, .deterministic = true});
  Must(search.Shorten(Forever()));
  Must(search.Confirm(Forever()));
  EXPECT_EQ(search.best().plan, (Plan{{0, 5}}));
  EXPECT_EQ(search.best().value, 95);
}

// Of 60 settings, two save 5 each, and every seventh costs 20.
class Settings final : public tasks::Subject {
 public:
  absl::Status Play(const Plan& plan) override {
    chosen_.clear();
    for (const tasks::Repeat& repeat : plan) chosen_.insert(repeat.action);
    return absl::OkStatus();
  }
  absl::StatusOr<bool> Step(const tasks::Repeat& action) override {
    return chosen_.insert(action.action).second;
  }
  absl::StatusOr<std::string> State() override { return ""; }
  absl::StatusOr<double> Measure() override {
    double cost = 100;
    for (const int64_t setting : chosen_)
      cost += setting == 9 || setting == 33 ? -5 : setting % 7 == 0 ? 20 : 0;
    return cost;
  }

 private:
  std::set<int64_t> chosen_;
};

TEST(SearchTest, EveryStrategyFindsGainsAmongHarms) {
  Plan all;
  for (int64_t setting = 0; setting < 60; ++setting) all.push_back({setting});
  const auto searched = [](std::unique_ptr<tasks::Strategy> strategy, int steps) {
    Settings settings;
    tasks::Search search(settings, {.deterministic = true, .cheap = true}, std::move(strategy));
    Must(search.MeasureBaseline());
    while (steps-- > 0 && search.TryCandidate(settings)) continue;
    Must(search.Shorten(Forever()));
    return search.best();
  };
  for (const tasks::Finding& best :
       {searched(tasks::NewGroupTesting({all}, 1), 60), searched(tasks::NewGreedy(60), INT32_MAX),
        searched(tasks::NewPassOrdering(std::vector<double>(60, 1), 1), 2000),
        searched(tasks::NewRandom({}, 60, 1), 20'000)}) {
    EXPECT_EQ(best.value, 90);
    EXPECT_THAT(best.plan, ::testing::UnorderedElementsAre(tasks::Repeat{9}, tasks::Repeat{33}));
  }
}

TEST(SearchTest, OneOpeningOfEachKindComesFirstAndThenAnEnding) {
  // Action 0 has little promise, and so is a whole pipeline.
  const std::vector<Plan> openings = {{{0}, {1}}, {{0}, {2}}, {{1}, {2}}, {{2}, {1}}};
  const std::unique_ptr<tasks::Strategy> strategy =
      tasks::NewPassOrdering({0.2, 1, 1}, 1, openings);
  const tasks::Scored baseline{{{0}}, 100};
  for (const auto& [opening, cost] : {std::pair(0, 90), {2, 95}}) {
    const tasks::Proposal proposal = Must(strategy->Propose(baseline));
    EXPECT_EQ(proposal.more, openings[opening]);
    strategy->Learn(proposal, cost, baseline);
  }
  const tasks::Proposal ending = Must(strategy->Propose(baseline));
  EXPECT_EQ(ending.base.plan, openings[0]);
  EXPECT_EQ(ending.more, openings[3]);
}

TEST(SearchTest, NoiseIsNotReportedAsGain) {
  Dial dial(0, 10);
  int fooled = 0;
  for (int i = 0; i < 20; ++i) {
    tasks::Search search = Searched(dial, {.maximize = true});
    fooled += search.best().value > search.baseline().value;
    Must(search.Confirm(Forever()));
    EXPECT_THAT(search.best().plan, IsEmpty());
    EXPECT_EQ(search.best().value, search.baseline().value);
  }
  EXPECT_GT(fooled, 10);
}

TEST(SearchTest, RealGainSurvivesNoise) {
  Dial dial(10, 10);
  tasks::Search search = Searched(dial, {.maximize = true});
  Must(search.Confirm(Forever()));
  EXPECT_NEAR(search.best().value - search.baseline().value, 50, 10);
}

TEST(PlanTest, NamesThatWouldNotParseBackBecomeIndices) {
  EXPECT_EQ(tasks::FormatPlan({{0, 3}, {1, 1}, {2, 1}}, {"up", "a,b", "x y"}), "up*3,1,2");
}

TEST(PlanTest, ANameBeatsAnIndexAndARepeat) {
  const std::vector<std::string> names = {"1", "a*2"};
  EXPECT_EQ(std::get<std::string>(Must(tasks::ParseAction("1", names)).action.value), "1");
  EXPECT_EQ(Must(tasks::ParseAction("a*2", names)).count, 1);
  EXPECT_EQ(Must(tasks::ParseAction(" a*2*3 ", names)).count, 3);
  EXPECT_EQ(std::get<Event>(Must(tasks::ParseAction("0", names)).action.value).int64_value(), 0);
  EXPECT_EQ(ErrorOf(tasks::ParseAction("a*0", names)).cause(), ServiceError::USAGE);
}

TEST(MinimizeTest, DropsActionsThatCanGoOnlyTogether) {
  // Item 40 fails unless an odd number of the toggles, 7 and 31, came before it.
  std::vector<int> items(50);
  std::iota(items.begin(), items.end(), 0);
  Must(tasks::Minimize(items, [](const std::vector<int>& kept) -> absl::StatusOr<bool> {
    return std::ranges::count(kept, 40) == 1 &&
           std::ranges::count(kept, 7) == std::ranges::count(kept, 31);
  }));
  EXPECT_THAT(items, ElementsAre(40));
}

}  // namespace
}  // namespace spotter::test
