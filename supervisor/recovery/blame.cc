#include "supervisor/recovery/blame.h"

namespace spotter::internal {

Blame AssignBlame(const ServiceError& death, const Attempt& attempt) {
  const ServiceError::Cause cause = death.cause();
  if (attempt.trace.found_death &&
      (cause == ServiceError::TIMED_OUT || cause == ServiceError::CANCELLED))
    return Blame::kGaveUp;
  if (!attempt.trace.sent || death.method().empty()) return Blame::kInnocent;

  // A retryable death usually came from outside the call. The exceptions are a shortage and a lost
  // connection, either of which the call itself may have caused.
  const bool shortage = cause == ServiceError::OUT_OF_MEMORY || cause == ServiceError::SYSTEM;
  const bool from_outside = death.retryable() && !shortage && cause != ServiceError::UNREACHABLE;
  // Replayed actions have all worked before, so only a shortage can be held against them.
  if (cause == ServiceError::CLOSED || (attempt.replaying && !shortage)) return Blame::kInnocent;
  if (attempt.independent && !attempt.replaying) {
    // An independent step is blamed at once. A signal such as SIGKILL may have come from outside,
    // so after one the step gets one retry.
    if (attempt.trace.was_alone && !from_outside && cause != ServiceError::SYSTEM)
      return Blame::kGuilty;
  } else if (from_outside) {
    return Blame::kInnocent;
  }
  // The call closed its connection and ran on. A second try would double its timeout.
  if (attempt.trace.out_of_time && attempt.trace.was_alone && cause == ServiceError::PROTOCOL)
    return Blame::kGuilty;

  // Stacks are not compared, since a fault that corrupts memory can end anywhere.
  const std::optional<ServiceError>& earlier = attempt.suspected_of;
  const bool repeated = earlier && earlier->cause() == cause &&
                        earlier->signal() == death.signal() &&
                        earlier->exit_code() == death.exit_code();
  return repeated ? Blame::kGuilty : Blame::kSuspect;
}

}  // namespace spotter::internal
