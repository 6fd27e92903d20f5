#include "tasks/tune/pass_ordering.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <random>
#include <utility>

namespace spotter::tasks {
namespace {

class PassOrdering final : public Strategy {
 public:
  PassOrdering(std::vector<double> promise, uint64_t seed, std::vector<Plan> openings)
      : promise_(std::move(promise)), merit_(promise_), random_(seed) {
    // A plain opening is one that holds no whole pipeline.
    std::vector<Plan> with_pipeline;
    for (Plan& opening : openings) {
      const bool has_pipeline =
          std::ranges::any_of(opening, std::bind_front(&PassOrdering::IsPipeline, this));
      (has_pipeline ? with_pipeline : plain_openings_).push_back(std::move(opening));
    }
    // A program usually suits one kind of opening far better than the other, so the kinds
    // alternate.
    for (size_t rank = 0; rank < openings.size(); ++rank) {
      for (const std::vector<Plan>* kind : {&with_pipeline, &plain_openings_})
        if (rank < kind->size()) openings_.push_back((*kind)[rank]);
    }
  }

  std::optional<Proposal> Propose(const Scored& best) override {
    if (++proposals_ == 1) leader_ = explorer_ = best;
    // The best openings come first. The rest are spread out, since each costs several climbs.
    if (next_opening_ < std::ssize(openings_) &&
        (next_opening_ < kFirstOpenings || proposals_ % kProposalsPerOpening == 0))
      return Proposal{.more = openings_[next_opening_++], .tag = kOpening};
    // The first climb begins by appending a plain opening, which gains more than random passes do.
    if (proposals_ == kFirstOpenings + 1 && !plain_openings_.empty())
      return Proposal{explorer_, NextPlainOpening(), round_, /*best_prefix=*/true};

    if (++since_gain_ > patience()) return Restart();
    // An edit replays the whole plan, so it waits until appending has stopped helping.
    if (explorer_.plan.empty() || since_gain_ < kAppendsBeforeEdits || Below(4) > 0)
      return Proposal{explorer_, DrawSuffix(), round_, /*best_prefix=*/!explorer_.plan.empty()};
    return Proposal{.more = Edit(explorer_.plan), .tag = round_};
  }

  void Learn(const Proposal& proposal, std::optional<double> cost, const Scored&) override {
    if (!cost) return;
    Scored found{Join(proposal.base.plan, proposal.more), *cost};
    if (!proposal.base.plan.empty() && *cost < proposal.base.cost) {
      for (const Repeat& pass : proposal.more)
        merit_[pass.action] += promise_[pass.action] / static_cast<double>(proposal.more.size());
    }
    if (IsAsGood(found, leader_)) leader_ = found;
    // Another job may bring back a result from a climb that has since been given up.
    if (proposal.tag != round_ && proposal.tag != kOpening) return;
    if (found.cost < explorer_.cost) since_gain_ = 0;
    if (IsAsGood(found, explorer_)) explorer_ = std::move(found);
  }

  void GoBackTo(const Scored& sound) override {
    leader_ = explorer_ = sound;
    ++round_;
  }

 private:
  static constexpr int64_t kOpening = -1;
  static constexpr int64_t kFirstOpenings = 2;
  static constexpr int64_t kProposalsPerOpening = 20;
  static constexpr int64_t kFirstPatience = 8;
  static constexpr int64_t kAppendsBeforeEdits = 14;
  static constexpr int64_t kMostPatience = 64;

  static bool IsAsGood(const Scored& one, const Scored& other) {
    return one.cost < other.cost ||
           (one.cost == other.cost && one.plan.size() <= other.plan.size());
  }

  // A climb is given up after this many proposals with no gain. A short search needs variety more
  // than depth, so the first climbs get the fewest.
  int64_t patience() const { return std::min(kFirstPatience + 4 * round_, kMostPatience); }

  // An action with little promise is taken to be a whole pipeline, which costs as much as many
  // passes.
  bool IsPipeline(const Repeat& pass) const { return promise_[pass.action] < 1; }

  int64_t Below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

  Plan Draw(int64_t count) {
    std::discrete_distribution<int64_t> by_merit(merit_.begin(), merit_.end());
    Plan passes(count);
    for (Repeat& pass : passes) pass.action = by_merit(random_);
    return passes;
  }

  // Passes that follow each other in an opening often help each other.
  Plan DrawFromOpening(int64_t most) {
    if (openings_.empty()) return Draw(1 + Below(most));
    const Plan& opening = openings_[Below(std::ssize(openings_))];
    const auto first = opening.begin() + Below(std::ssize(opening));
    Plan slice(first, std::ranges::next(first, 1 + Below(most), opening.end()));
    std::erase_if(slice, [&](const Repeat& pass) { return IsPipeline(pass) && Below(4) > 0; });
    return slice.empty() ? Draw(1) : slice;
  }

  // The first call returns the second plain opening, because Propose() has tried the first one.
  const Plan& NextPlainOpening() {
    return plain_openings_[++plain_turns_ % plain_openings_.size()];
  }

  Plan DrawSuffix() {
    return Below(2) == 0 ? Draw(2 + Below(20))
                         : Join(Join(Draw(Below(3)), DrawFromOpening(16)), Draw(Below(6)));
  }

  // Inserts passes, removes some, or does both.
  Plan Edit(Plan plan) {
    const auto at = plan.begin() + Below(std::ssize(plan));
    const int64_t kind = Below(3);
    const auto after =
        plan.erase(at, std::ranges::next(at, kind == 0 ? 0 : 1 + Below(6), plan.end()));
    const Plan added = kind == 1 ? Plan() : Below(2) == 0 ? Draw(1 + Below(4)) : DrawFromOpening(6);
    plan.insert(after, added.begin(), added.end());
    return plan;
  }

  // Starts a new climb, usually from part of the leader and a new ending. It may start far behind.
  Proposal Restart() {
    ++round_;
    since_gain_ = 0;
    explorer_ = {.cost = std::numeric_limits<double>::max()};
    // Whole pipelines lead to much the same place, so every other climb starts without one.
    if (round_ % 2 == 1) {
      if (round_ % 4 == 3 || plain_openings_.empty()) return {.more = Draw(24), .tag = round_};
      return {.more = Join(Draw(round_ == 1 ? 0 : 4), NextPlainOpening()), .tag = round_};
    }
    Plan plan = leader_.plan;
    if (Below(2) == 0) plan.resize(Below(std::ssize(plan) + 1));
    plan = Join(std::move(plan), Draw(1 + Below(6)));
    if (!openings_.empty()) plan = Join(std::move(plan), openings_[Below(std::ssize(openings_))]);
    return {.more = std::move(plan), .tag = round_};
  }

  const std::vector<double> promise_;
  std::vector<double> merit_;
  std::vector<Plan> openings_;
  // Every plain opening is in `openings_` too.
  std::vector<Plan> plain_openings_;
  std::mt19937_64 random_;

  // The best plan of all, and the best of the present climb.
  Scored leader_;
  Scored explorer_;
  // The number of the present climb, which tags its proposals.
  int64_t round_ = 0;
  int64_t proposals_ = 0;
  int64_t since_gain_ = 0;
  int64_t next_opening_ = 0;
  size_t plain_turns_ = 0;
};

}  // namespace

std::unique_ptr<Strategy> NewPassOrdering(std::vector<double> promise, uint64_t seed,
                                          std::vector<Plan> openings) {
  return std::make_unique<PassOrdering>(std::move(promise), seed, std::move(openings));
}

}  // namespace spotter::tasks
