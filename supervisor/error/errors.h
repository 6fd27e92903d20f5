// Builds ServiceErrors and wraps them in statuses.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "supervisor/error/service_error.h"

namespace spotter::internal {

// A summary quotes at most this many bytes of a service's message, which leaves room for the rest.
inline constexpr size_t kMaxMessageInSummary = 240;

// Makes the summary one line of at most about 400 bytes. A longer one loses its middle.
void LimitSummary(ServiceError& error);

// Builds an error, and sets `retryable` from its cause.
ServiceError NewError(ServiceError::Phase phase, ServiceError::Cause cause,
                      std::string_view summary, std::string_view hint = "");

// The status's message is the rendered error, so that merely logging it loses nothing.
absl::Status ToStatus(ServiceError error);

// Like Render(), but leaves nothing out.
std::string RenderInFull(const ServiceError& error);

// The summary, less the program's name at its start.
std::string_view WithoutName(const ServiceError& error);

ServiceError::Cause CauseOf(const absl::Status& status);

absl::Status UsageError(std::string_view summary, std::string_view hint = "");

// "There is no `kind` named `name`", with the choices.
absl::Status UnknownChoice(std::string_view kind, std::string_view name,
                           const std::vector<std::string>& choices);

// What to do when the host has run out of something. "" for other error numbers.
std::string SystemHint(int error_number);
// Like SystemHint(), but for a shortage that a service has met.
std::string ShortageHint(int error_number);

// The hint for a host fault that is no shortage.
inline constexpr char kInterferenceHint[] =
    "Something outside the service took a file or a process from it. Try again. "
    "If the error stays, restore the program that it names, or set TMPDIR to a directory that no "
    "cleaner visits.";

// The host could not `attempt` ("create a socket"), for the reason in `error_number`.
absl::Status SystemError(ServiceError::Phase phase, std::string_view attempt, int error_number);

absl::Status CancelledError(ServiceError::Phase phase, std::string_view summary);

// The error for a call on a closed object. `what` is its kind, such as "environment".
absl::Status ClosedError(std::string_view what);

// The error for a call on a handle that a forked child inherited.
absl::Status InheritedError(std::string_view what = "handle");

// Makes this process's errors spell options and methods as Python does. Call it at start-up.
void UsePythonSpelling();

// An option as the user would type it: "--when-full wait", or in Python, when_full="wait".
std::string OptionName(std::string_view flag, std::string_view value = "");

// "Reset()", or in Python, "reset()".
std::string ResetName();

}  // namespace spotter::internal
