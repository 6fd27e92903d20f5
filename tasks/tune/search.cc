#include "tasks/tune/search.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/status_macros.h"

namespace spotter::tasks {
namespace {

constexpr size_t kLongPlan = 24;
// A timed winner is raced against the baseline, and must win 7 rounds of 7 or 13 of 15. A plan that
// is no faster does so less than once in a hundred times.
constexpr int kMinRounds = 7;
constexpr int kMaxRounds = 15;
constexpr double kShareToWin = 0.86;

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

}  // namespace

absl::StatusOr<double> Search::PlayAndMeasure(const Plan& plan) {
  RETURN_IF_ERROR(subject_.Play(plan));
  return subject_.Measure();
}

// One lucky measurement would otherwise hide every true gain that is smaller than its luck.
absl::Status Search::Steady(Subject& subject, double& value) const {
  if (objective_.deterministic) return absl::OkStatus();
  ASSIGN_OR_RETURN(const double second, subject.Measure());
  ASSIGN_OR_RETURN(const double third, subject.Measure());
  value = Median({value, second, third});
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
  const std::optional<Proposal> proposal = strategy_->Propose(ScoredBest());
  if (!proposal) return std::nullopt;
  const absl::StatusOr<std::optional<Finding>> outcome = Try(subject, *proposal);
  const std::optional<Finding> found = outcome.value_or(std::nullopt);
  strategy_->Learn(*proposal, found ? std::optional(CostOf(found->value)) : std::nullopt,
                   ScoredBest());
  if (found && (Beats(found->value, best_.value) ||
                (objective_.deterministic && found->value == best_.value &&
                 best_.plan != baseline_.plan && found->plan.size() < best_.plan.size()))) {
    best_ = *found;
  }
  return outcome.status();
}

absl::StatusOr<std::optional<Finding>> Search::Try(Subject& subject, const Proposal& proposal) {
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

absl::StatusOr<bool> Search::TryShorter(const Plan& plan) {
  Finding shorter{Normalize(plan), "", best_.value};
  absl::Status status = [&] {
    RETURN_IF_ERROR(subject_.Play(shorter.plan));
    ASSIGN_OR_RETURN(shorter.state, subject_.State());
    if (objective_.deterministic) {
      ASSIGN_OR_RETURN(shorter.value, subject_.Measure());
    }
    return absl::OkStatus();
  }();
  if (absl::IsCancelled(status)) return status;
  const bool as_good = objective_.deterministic
                           ? shorter.value == best_.value || Beats(shorter.value, best_.value)
                           : shorter.state == best_.state;
  if (!status.ok() || !as_good) return false;
  best_ = std::move(shorter);
  return true;
}

absl::Status Search::Shorten(const internal::Deadline& deadline) {
  if (!objective_.deterministic && best_.state.empty()) return absl::OkStatus();
  if (best_.plan == baseline_.plan) return absl::OkStatus();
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
        ASSIGN_OR_RETURN(const bool adopted, TryShorter(plan));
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
        RETURN_IF_ERROR(TryShorter(plan).status());
      }
    }
  }
  return absl::OkStatus();
}

absl::Status Search::Confirm(const internal::Deadline& deadline) {
  const int min_rounds = objective_.deterministic ? 1 : kMinRounds;
  const int max_rounds = objective_.deterministic ? 1 : kMaxRounds;
  std::vector<double> before;
  std::vector<double> after;
  int wins = 0;
  int rounds = 0;
  for (;
       rounds < min_rounds || (rounds < max_rounds && deadline.remaining() > absl::ZeroDuration());
       ++rounds) {
    ASSIGN_OR_RETURN(before.emplace_back(),
                     objective_.deterministic ? baseline_.value : PlayAndMeasure(baseline_.plan));
    ASSIGN_OR_RETURN(after.emplace_back(), PlayAndMeasure(best_.plan));
    wins += Beats(after.back(), before.back());
  }
  baseline_.value = Median(before);
  best_.value = Median(after);
  if (best_.plan == baseline_.plan || wins < kShareToWin * rounds) best_ = baseline_;
  return absl::OkStatus();
}

}  // namespace spotter::tasks
