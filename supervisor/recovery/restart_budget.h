// Decides whether to restart a service, and after how long. Pure.

#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "supervisor/model/recovery.h"

namespace spotter::internal {

// Whether a start that failed this way could succeed by being repeated.
bool MayStartLater(const ServiceError& failure);

// The recent deaths of one environment's services. Times count from any fixed moment.
class RestartBudget {
 public:
  explicit RestartBudget(RestartPolicy policy) : policy_(std::move(policy)) {}

  // Counts a death against the budget. `id` identifies the death to Refund().
  void Charge(int64_t id, ServiceError death, absl::Duration now);
  void Refund(int64_t id);
  void Clear() { deaths_.clear(); }

  // Returns how long to wait before a restart for `cause`, or nullopt if that cause's budget is
  // spent. `random` is from 0 to 1.
  std::optional<absl::Duration> Backoff(ServiceError::Cause cause, absl::Duration now,
                                        double random) const;

  int LimitFor(ServiceError::Cause cause) const;

  // Returns the CRASH_LOOP error for the death `last`, with the latest deaths as its attempts.
  ServiceError GiveUp(const ServiceError& last) const;

 private:
  struct Death {
    int64_t id;
    absl::Duration time;
    ServiceError error;
  };

  RestartPolicy policy_;
  std::vector<Death> deaths_;
};

}  // namespace spotter::internal
