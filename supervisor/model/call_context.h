// What one call was doing when it failed. Pure.

#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "supervisor/model/journal.h"

namespace spotter::internal {

struct CallContext {
  // The session's history, ending with the call's own actions or parameters.
  std::optional<Journal> journal;
  // How many of the journal's actions belong to this call.
  int own_actions = 0;
  std::vector<int> observations;
  // The error of the same call's last attempt, whose report need not be stored twice.
  const ServiceError* earlier = nullptr;
};

// Describes `request`, made on a session with the history `before`. A request that was not `sent`
// is left out of the history.
template <typename Request>
CallContext DescribeCall(Journal before, const Request& request, bool sent) {
  CallContext context{std::move(before)};
  if (!sent) return context;
  if constexpr (requires { context.journal->Add(request); }) context.journal->Add(request);
  if constexpr (requires { request.action_size(); }) context.own_actions = request.action_size();
  if constexpr (requires { request.observation_space(); }) {
    context.observations.assign(request.observation_space().begin(),
                                request.observation_space().end());
  }
  return context;
}

// Adds the benchmark and the actions to the error's fields and to its summary.
void AddContext(const CallContext& context, ServiceError& error);

}  // namespace spotter::internal
