#include "tasks/tune/search.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/race.h"
#include "base/status_macros.h"

namespace spotter::tasks {
namespace {

constexpr size_t kLongPlan = 24;
// How many of the service's own races a winner must win afresh.
constexpr int kConfirmingRaces = 2;

}  // namespace

absl::StatusOr<double> Search::PlayAndMeasure(const Plan& plan) {
  RETURN_IF_ERROR(subject_.Play(plan));
  return subject_.Measure();
}

// One lucky measurement would otherwise hide every true gain that is smaller than its luck.
absl::Status Search::Steady(Subject& subject, double& value) const {
  if (objective_.deterministic || objective_.raced) return absl::OkStatus();
  ASSIGN_OR_RETURN(const double second, subject.Measure());
  ASSIGN_OR_RETURN(const double third, subject.Measure());
  value = internal::Median({value, second, third});
  return absl::OkStatus();
}

absl::Status Search::MeasureBaseline() {
  ASSIGN_OR_RETURN(baseline_.value, PlayAndMeasure(baseline_.plan));
  RETURN_IF_ERROR(Steady(subject_, baseline_.value));
  ASSIGN_OR_RETURN(baseline_.state, subject_.State());
  seen_states_.insert(std::hash<std::string>()(baseline_.state));
  best_ = baseline_;
  return absl::OkStatus();
}

std::optional<absl::Status> Search::TryCandidate(Subject& subject) {
  std::optional<Proposal> proposal = strategy_->Propose(ScoredBest());
  if (!proposal) return std::nullopt;
  const absl::StatusOr<std::optional<Finding>> outcome = Try(subject, *proposal);
  const std::optional<Finding> found = outcome.value_or(std::nullopt);
  strategy_->Learn(*proposal, found ? std::optional(CostOf(found->value)) : std::nullopt,
                   ScoredBest());
  if (found && (Beats(found->value, best_.value) ||
                (objective_.deterministic && found->value == best_.value &&
                 best_.plan != baseline_.plan && found->plan.size() < best_.plan.size()))) {
    best_ = *found;
    subject.Keep();
  }
  return outcome.status();
}

absl::StatusOr<bool> Search::KeepBestPrefix(Subject& subject, Proposal& proposal) const {
  RETURN_IF_ERROR(subject.Extend(proposal.base.plan, {}));
  Plan effective;
  size_t best_length = 0;
  double best_cost = proposal.base.cost;
  for (const Repeat& action : proposal.more) {
    ASSIGN_OR_RETURN(const bool had_effect, subject.Step(action));
    if (!had_effect) continue;
    effective.push_back(action);
    ASSIGN_OR_RETURN(const double value, subject.Measure());
    if (CostOf(value) >= best_cost) continue;
    best_cost = CostOf(value);
    best_length = effective.size();
  }
  effective.resize(best_length);
  proposal.more = std::move(effective);
  return best_length > 0;
}

absl::StatusOr<std::optional<Finding>> Search::Try(Subject& subject, Proposal& proposal) {
  if (proposal.best_prefix && objective_.cheap) {
    ASSIGN_OR_RETURN(const bool gains, KeepBestPrefix(subject, proposal));
    if (!gains) return std::nullopt;
  }
  Finding candidate{Join(proposal.base.plan, proposal.more)};
  RETURN_IF_ERROR(proposal.base.plan.empty() ? subject.Play(proposal.more)
                                             : subject.Extend(proposal.base.plan, proposal.more));
  ASSIGN_OR_RETURN(candidate.state, subject.State());
  if (!candidate.state.empty() &&
      !seen_states_.insert(std::hash<std::string>()(candidate.state)).second) {
    if (candidate.state == best_.state && candidate.plan.size() < best_.plan.size())
      best_.plan = candidate.plan;
    return std::nullopt;
  }
  ASSIGN_OR_RETURN(candidate.value, subject.Measure());
  if (Beats(candidate.value, best_.value)) RETURN_IF_ERROR(Steady(subject, candidate.value));
  return candidate;
}

absl::StatusOr<bool> Search::TryShorter(const Plan& plan, const std::string& exact_state) {
  Finding shorter{Normalize(plan), "", best_.value};
  absl::StatusOr<bool> as_good = [&]() -> absl::StatusOr<bool> {
    RETURN_IF_ERROR(subject_.Play(shorter.plan));
    ASSIGN_OR_RETURN(shorter.state, subject_.State());
    if (!objective_.deterministic) {
      ASSIGN_OR_RETURN(const std::string reached, subject_.ExactState());
      return reached == exact_state;
    }
    ASSIGN_OR_RETURN(shorter.value, subject_.Measure());
    return !Beats(best_.value, shorter.value);
  }();
  if (absl::IsCancelled(as_good.status())) return as_good;
  if (!as_good.value_or(false)) return false;
  best_ = std::move(shorter);
  subject_.Keep();
  return true;
}

absl::Status Search::Shorten(const internal::Deadline& deadline) {
  if (best_.plan == baseline_.plan) return absl::OkStatus();
  std::string exact_state;
  if (!objective_.deterministic) {
    RETURN_IF_ERROR(subject_.Play(best_.plan));
    ASSIGN_OR_RETURN(exact_state, subject_.ExactState());
    if (exact_state.empty()) return absl::OkStatus();
  }
  // A cycle of actions can be dropped only as a whole, so short runs of every length are tried. In
  // a long plan that would take too long.
  const auto next_length = [&](int64_t length) {
    return length > 8 || (length > 2 && best_.plan.size() > kLongPlan) ? length / 2 : length - 1;
  };
  const auto in_time = [&] { return deadline.remaining() > absl::ZeroDuration(); };
  for (Plan before; before != best_.plan && in_time();) {
    before = best_.plan;
    for (int64_t length = std::ssize(best_.plan); length > 0; length = next_length(length)) {
      for (int64_t at = objective_.keep_baseline ? std::ssize(baseline_.plan) : 0;
           at + length <= std::ssize(best_.plan) && in_time();) {
        Plan plan = best_.plan;
        plan.erase(plan.begin() + at, plan.begin() + at + length);
        ASSIGN_OR_RETURN(const bool adopted, TryShorter(plan, exact_state));
        if (!adopted) at += best_.plan.size() > kLongPlan ? length : 1;
      }
    }
    for (size_t at = 0; at < best_.plan.size(); ++at) {
      // Small counts are tried one by one, for actions that cycle. Larger counts are found by
      // bisection.
      for (int count = 1; count < best_.plan[at].count && in_time();
           count += count < 4 ? 1 : (best_.plan[at].count - count + 1) / 2) {
        Plan plan = best_.plan;
        plan[at].count = count;
        RETURN_IF_ERROR(TryShorter(plan, exact_state).status());
      }
    }
  }
  return absl::OkStatus();
}

absl::Status Search::Confirm(const internal::Deadline& deadline) {
  internal::Race race;
  bool won_every_round = true;
  const auto is_over = [&] {
    if (objective_.deterministic) return race.rounds() == 1;
    if (objective_.raced) return race.rounds() == kConfirmingRaces || !won_every_round;
    return race.over() || (race.rounds() >= internal::Race::kFewestRounds &&
                           deadline.remaining() <= absl::ZeroDuration());
  };
  while (!is_over()) {
    ASSIGN_OR_RETURN(const double before,
                     objective_.deterministic ? baseline_.value : PlayAndMeasure(baseline_.plan));
    ASSIGN_OR_RETURN(const double after, PlayAndMeasure(best_.plan));
    race.AddRound(CostOf(after), CostOf(before));
    won_every_round = won_every_round && Beats(after, before);
  }
  // CostOf() is its own inverse.
  baseline_.value = CostOf(race.holder());
  best_.value = CostOf(race.challenger());
  const bool won = objective_.deterministic || objective_.raced
                       ? won_every_round
                       : race.decided() && Beats(best_.value, baseline_.value);
  if (best_.plan == baseline_.plan || !won) best_ = baseline_;
  return absl::OkStatus();
}

void Search::GoBackTo(const Finding& sound) {
  best_ = sound;
  strategy_->GoBackTo(ScoredBest());
}

}  // namespace spotter::tasks
