#include "tools/spotter/search.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/status_macros.h"

namespace spotter::cli {
namespace {

constexpr int64_t kMaxBranches = 256;
// Noise alone wins all of 7 rounds, or 13 of 15, less than once in a hundred times.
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

// A lucky value would block every true gain below it.
absl::Status Search::Steady(Subject& subject, double& value) const {
  if (objective_.deterministic) return absl::OkStatus();
  ASSIGN_OR_RETURN(const double second, subject.Measure());
  ASSIGN_OR_RETURN(const double third, subject.Measure());
  value = Median({value, second, third});
  return absl::OkStatus();
}

absl::Status Search::MeasureBaseline() {
  ASSIGN_OR_RETURN(baseline_.value, PlayAndMeasure({}));
  RETURN_IF_ERROR(Steady(subject_, baseline_.value));
  ASSIGN_OR_RETURN(baseline_.state, subject_.State());
  seen_states_.insert(std::hash<std::string>()(baseline_.state));
  best_ = baseline_;
  branches_ = {Plan()};
  return absl::OkStatus();
}

absl::Status Search::TryCandidate(Subject& subject) {
  const Plan& parent =
      mutator_.Below(2) == 0 ? best_.plan : branches_[mutator_.Below(std::ssize(branches_))];
  Finding candidate{mutator_.Mutate(parent)};
  RETURN_IF_ERROR(subject.Play(candidate.plan));
  ASSIGN_OR_RETURN(candidate.state, subject.State());
  if (!candidate.state.empty() &&
      !seen_states_.insert(std::hash<std::string>()(candidate.state)).second) {
    if (candidate.state == best_.state && candidate.plan.size() < best_.plan.size())
      best_.plan = candidate.plan;
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(candidate.value, subject.Measure());
  if (std::ssize(branches_) < kMaxBranches) {
    branches_.push_back(candidate.plan);
  } else {
    // The empty plan stays first, so that the search can always start over.
    branches_[1 + mutator_.Below(kMaxBranches - 1)] = candidate.plan;
  }

  if (Beats(candidate.value, best_.value)) RETURN_IF_ERROR(Steady(subject, candidate.value));
  if (Beats(candidate.value, best_.value)) best_ = std::move(candidate);
  return absl::OkStatus();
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
  const auto in_time = [&] { return deadline.remaining() > absl::ZeroDuration(); };
  for (Plan before; before != best_.plan && in_time();) {
    before = best_.plan;
    for (int64_t length = std::ssize(best_.plan); length > 0;
         length = length > 8 ? length / 2 : length - 1) {
      for (int64_t at = 0; at + length <= std::ssize(best_.plan) && in_time();) {
        Plan plan = best_.plan;
        plan.erase(plan.begin() + at, plan.begin() + at + length);
        ASSIGN_OR_RETURN(const bool adopted, TryShorter(plan));
        if (!adopted) ++at;
      }
    }
    for (size_t at = 0; at < best_.plan.size(); ++at) {
      // Short counts one by one, for actions that cycle. Then ever smaller cuts.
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
    ASSIGN_OR_RETURN(before.emplace_back(), PlayAndMeasure({}));
    ASSIGN_OR_RETURN(after.emplace_back(), PlayAndMeasure(best_.plan));
    wins += Beats(after.back(), before.back());
  }
  baseline_.value = Median(before);
  best_.value = Median(after);
  if (best_.plan.empty() || wins < kShareToWin * rounds) best_ = baseline_;
  return absl::OkStatus();
}

}  // namespace spotter::cli
