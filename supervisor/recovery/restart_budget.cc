#include "supervisor/recovery/restart_budget.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "supervisor/error/errors.h"

namespace spotter::internal {
namespace {

constexpr int kAttemptsShown = 3;

// A death that the caller caused is not charged: the caller was told of it, and chose to go on.
bool IsCallersDoing(const ServiceError& death) {
  return death.cause() == ServiceError::CANCELLED || death.cause() == ServiceError::CLOSED ||
         (death.cause() == ServiceError::TIMED_OUT && death.phase() == ServiceError::CALL);
}

}  // namespace

bool MayStartLater(const ServiceError& failure) {
  switch (failure.cause()) {
    // A killed service fails in START, and a killed keeper in SPAWN. Both are retried.
    case ServiceError::KILLED:
      return true;
    // The caller hears at once of something that the machine lacks. Retries would spend the budget,
    // and calls would then go on failing after the machine had been put right.
    case ServiceError::PROGRAM_NOT_FOUND:
    case ServiceError::NOT_EXECUTABLE:
    case ServiceError::BAD_INTERPRETER:
    case ServiceError::MISSING_LIBRARY:
    case ServiceError::SYSTEM:
    case ServiceError::CANCELLED:
      return false;
    default:
      return failure.phase() == ServiceError::START;
  }
}

void RestartBudget::Charge(int64_t id, ServiceError death, absl::Duration now) {
  std::erase_if(deaths_, [&](const Death& old) { return now - old.time >= policy_.window; });
  // A fault of the machine is not charged either, so that calls work again as soon as it has
  // passed.
  if (!IsCallersDoing(death) && death.cause() != ServiceError::SYSTEM)
    deaths_.push_back({id, now, std::move(death)});
}

void RestartBudget::Refund(int64_t id) {
  std::erase_if(deaths_, [&](const Death& death) { return death.id == id; });
}

std::optional<absl::Duration> RestartBudget::Backoff(ServiceError::Cause cause, absl::Duration now,
                                                     double random) const {
  const int64_t recent = std::ranges::count_if(deaths_, [&](const Death& death) {
    return death.error.cause() == cause && now - death.time < policy_.window;
  });
  if (recent > LimitFor(cause)) return std::nullopt;
  if (recent <= 1) return absl::ZeroDuration();
  const double growth = std::ldexp(1, static_cast<int>(std::min<int64_t>(recent - 2, 60)));
  return std::min(policy_.first_backoff * growth, policy_.max_backoff) * (1 - random / 2);
}

int RestartBudget::LimitFor(ServiceError::Cause cause) const {
  const auto found = policy_.max_restarts_by_cause.find(cause);
  return found == policy_.max_restarts_by_cause.end() ? policy_.max_restarts : found->second;
}

ServiceError RestartBudget::GiveUp(const ServiceError& last) const {
  ServiceError error = last;
  error.set_cause(ServiceError::CRASH_LOOP);
  error.clear_status_code();
  error.set_retryable(true);
  error.set_summary(
      absl::StrCat("gave up after ", LimitFor(last.cause()), " restarts: ", last.summary()));
  error.set_hint(
      absl::StrCat(last.hint(), last.hint().empty() ? "" : "\n",
                   "The episode is kept, and calls can restart the service again after at most ",
                   policy_.window, ". ", ResetName(), " does so at once."));
  error.clear_attempts();
  for (const Death& death : std::views::reverse(deaths_)) {
    if (error.attempts_size() < kAttemptsShown) *error.add_attempts() = death.error;
  }
  return error;
}

}  // namespace spotter::internal
