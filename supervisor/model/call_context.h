// What one call was doing when it failed. Pure.

#pragma once

#include <optional>
#include <vector>

#include "proto/activity.h"
#include "supervisor/model/journal.h"

namespace spotter::internal {

struct CallContext {
  // The session's history, ending with the call's own actions or parameters.
  std::optional<Journal> journal;
  // How many of the journal's actions belong to this call.
  int own_actions = 0;
  std::vector<int> observations;
  // The id of the call's session, if it has one.
  std::optional<int64_t> session;
  // The error of the same call's last attempt, whose report need not be stored twice.
  const ServiceError* earlier = nullptr;
  // The call's own timeout, if it had one.
  std::optional<absl::Duration> timeout;
};

// Describes `request`, made on a session with the history `before`. A request that was not `sent`
// is left out of the history.
template <typename Request>
CallContext DescribeCall(const Journal& before, const Request& request, bool sent) {
  CallContext context{before.independent_steps() ? before.WithoutActions() : before};
  if (!sent) return context;
  if constexpr (requires { context.journal->Add(request); }) context.journal->Add(request);
  if constexpr (requires { request.session_id(); }) context.session = request.session_id();
  if constexpr (requires { request.action_size(); }) context.own_actions = request.action_size();
  if constexpr (requires { request.observation_space(); }) {
    context.observations.assign(request.observation_space().begin(),
                                request.observation_space().end());
  }
  return context;
}

// Adds the benchmark and the actions to the error's fields. Adds to its summary the action or the
// observation that was running, as closely as the session's last `activity` tells. `spaces` names
// the observations.
void AddContext(const CallContext& context, ServiceError& error,
                const compiler_gym::GetSpacesReply& spaces = {}, const Activity& activity = {});

}  // namespace spotter::internal
