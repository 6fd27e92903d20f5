#include "supervisor/error/errors.h"

#include <sys/resource.h>

#include <algorithm>
#include <cerrno>

#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/io.h"
#include "base/text.h"

namespace spotter {
namespace {

constexpr std::string_view kPayloadUrl = "type.googleapis.com/spotter.ServiceError";

constinit bool python_spelling = false;

absl::StatusCode CodeOf(const ServiceError& error) {
  using Code = absl::StatusCode;
  if (error.status_code() != 0) return static_cast<Code>(error.status_code());
  switch (error.cause()) {
    case ServiceError::USAGE:
      return Code::kInvalidArgument;
    case ServiceError::PROGRAM_NOT_FOUND:
      return Code::kNotFound;
    case ServiceError::NOT_EXECUTABLE:
    case ServiceError::BAD_INTERPRETER:
    case ServiceError::MISSING_LIBRARY:
    case ServiceError::CUDA_UNAVAILABLE:
    case ServiceError::DISPLAY_UNAVAILABLE:
    case ServiceError::CLOSED:
      return Code::kFailedPrecondition;
    case ServiceError::TIMED_OUT:
      return Code::kDeadlineExceeded;
    case ServiceError::CANCELLED:
      return Code::kCancelled;
    case ServiceError::PROTOCOL:
      return Code::kDataLoss;
    case ServiceError::OUT_OF_MEMORY:
    case ServiceError::NO_CAPACITY:
    case ServiceError::SYSTEM:
      return Code::kResourceExhausted;
    default:
      return Code::kUnavailable;
  }
}

}  // namespace

ServiceError GetServiceError(const absl::Status& status) {
  ServiceError error;
  const std::optional<absl::Cord> payload = status.GetPayload(kPayloadUrl);
  if (!payload || !error.ParseFromString(*payload)) {
    error.set_summary(internal::ValidUtf8(status.message()));
  }
  return error;
}

namespace internal {

ServiceError NewError(ServiceError::Phase phase, ServiceError::Cause cause,
                      std::string_view summary, std::string_view hint) {
  ServiceError error;
  error.set_phase(phase);
  error.set_cause(cause);
  error.set_summary(ValidUtf8(summary));
  error.set_hint(ValidUtf8(hint));
  error.set_retryable(cause == ServiceError::KILLED || cause == ServiceError::TIMED_OUT ||
                      cause == ServiceError::CANCELLED || cause == ServiceError::UNREACHABLE ||
                      cause == ServiceError::SYSTEM || cause == ServiceError::OUT_OF_MEMORY);
  return error;
}

void LimitSummary(ServiceError& error) {
  constexpr size_t kMaxBytes = 400;
  std::string& summary = *error.mutable_summary();
  std::ranges::replace(summary, '\n', ' ');
  // A summary that has been limited already must stay as it is.
  if (summary.size() > kMaxBytes + sizeof("…")) summary = AbbreviateMiddle(summary, kMaxBytes);
}

absl::Status ToStatus(ServiceError error) {
  LimitSummary(error);
  absl::Status status(CodeOf(error), absl::StripTrailingAsciiWhitespace(Render(error)));
  status.SetPayload(kPayloadUrl, error.SerializeAsCord());
  return status;
}

std::string_view WithoutName(const ServiceError& error) {
  const std::string_view program = error.command().empty() ? std::string_view() : error.command(0);
  return absl::StripPrefix(error.summary(), program.substr(program.rfind('/') + 1));
}

ServiceError::Cause CauseOf(const absl::Status& status) { return GetServiceError(status).cause(); }

absl::Status UsageError(std::string_view summary, std::string_view hint) {
  return ToStatus(NewError(ServiceError::NO_PHASE, ServiceError::USAGE, summary, hint));
}

absl::Status UnknownChoice(std::string_view kind, std::string_view name,
                           const std::vector<std::string>& choices) {
  return UsageError(absl::StrCat("there is no ", kind, " named \"", name, "\""),
                    choices.empty() ? "There are none to choose from."
                                    : "Choose from: " + absl::StrJoin(choices, ", "));
}

std::string SystemHint(int error_number) {
  rlimit files = {};
  getrlimit(RLIMIT_NOFILE, &files);
  switch (error_number) {
    case EMFILE:
      return absl::StrCat("This process may hold ", files.rlim_cur,
                          " descriptors (RLIMIT_NOFILE). ",
                          "Close environments that you no longer use, or raise `ulimit -n`.");
    case ENFILE:
      return "The machine has reached its limit on open files (fs.file-max).";
    case EAGAIN:
      return "No more processes or threads can start. Run fewer (" + OptionName("cpus") +
             " sets a service's threads), or raise `ulimit -u`, `ulimit -v` or the container's "
             "pids limit.";
    case ENOMEM:
      return "Free some memory.";
    case ENOSPC:
    case EDQUOT:
      return "Free some space, or set TMPDIR to a directory that has more. `df` shows which disk "
             "is full.";
    default:
      return "";
  }
}

std::string ShortageHint(int error_number) {
  return error_number == EMFILE
             ? "The service has used all of its descriptors. Look for a leak, or raise `ulimit -n`."
             : SystemHint(error_number);
}

absl::Status SystemError(ServiceError::Phase phase, std::string_view attempt, int error_number) {
  return ToStatus(NewError(phase, ServiceError::SYSTEM,
                           absl::StrCat("cannot ", attempt, ": ", ErrnoText(error_number)),
                           SystemHint(error_number)));
}

absl::Status CancelledError(ServiceError::Phase phase, std::string_view summary) {
  return ToStatus(NewError(phase, ServiceError::CANCELLED, summary));
}

absl::Status ClosedError(std::string_view what) {
  return ToStatus(NewError(ServiceError::CALL, ServiceError::CLOSED,
                           absl::StrCat("this ", what, " has been closed")));
}

absl::Status InheritedError(std::string_view what) {
  return ToStatus(
      NewError(ServiceError::CALL, ServiceError::CLOSED,
               absl::StrCat("this ", what, " belongs to the process that this one was forked from"),
               "Make a new one after the fork."));
}

void UsePythonSpelling() { python_spelling = true; }

std::string OptionName(std::string_view flag, std::string_view value) {
  if (!python_spelling) return absl::StrCat("--", flag, value.empty() ? "" : " ", value);
  const char* quote = value.empty() ? "" : "\"";
  return absl::StrCat(absl::StrReplaceAll(flag, {{"-", "_"}}), "=", quote, value, quote);
}

std::string ResetName() { return python_spelling ? "reset()" : "Reset()"; }

}  // namespace internal
}  // namespace spotter
