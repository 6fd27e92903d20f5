#include "supervisor/error/diagnose_refusal.h"

#include <utility>
#include <vector>

#include <re2/re2.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/shortage.h"
#include "base/text.h"
#include "proto/frame.h"
#include "proto/status_marks.h"
#include "supervisor/error/diagnoses.h"
#include "supervisor/error/errors.h"
#include "supervisor/error/printed_stacks.h"

namespace spotter::internal {
namespace {

// Whether a call to CUDA has failed, as opposed to a message that only mentions such an error.
bool ReportsCudaFailure(std::string_view message) {
  // A name such as CUDA_ERROR_X counts if it is given as a reason, or follows a failure or a call.
  const RE2 failure(R"((?:^|: |[(\[]|(?:(?i:fail|returned)|\bcu(?:da)?[A-Z]).* ))"
                    "(?:CUDA_ERROR_|cudaError(?:Illegal|Launch(?:Fail|Time)|Assert|Misaligned))|"
                    "CUDA(?: runtime)? error.*(?:illegal (?:memory|instruction)|device-side assert|"
                    "misaligned address|launch fail|launch timed out|ECC error)");
  // Compilers start a diagnostic with its place, and indent the source code that they quote.
  const RE2 quotation(R"(^\s|\S[:(]\d+[:)]+ ?(?:fatal )?(?:error|warning|note)\b|^\s*\d+ \|)");
  for (const std::string_view line : absl::StrSplit(message, '\n')) {
    if (RE2::PartialMatch(line, failure) && !RE2::PartialMatch(line, quotation)) return true;
  }
  return false;
}

// Returns the frames of the traceback that ends `message`, innermost first. An earlier traceback is
// only quoted, as when the message holds a child's output.
std::string LastTraceback(std::string_view message) {
  std::vector<std::string> frames;
  bool continues = false;
  for (const std::string_view line : absl::StrSplit(message, '\n')) {
    for (std::string& frame :
         line.starts_with("  File ") ? PythonFrames(line) : std::vector<std::string>()) {
      if (!std::exchange(continues, true)) frames.clear();
      frames.push_back(std::move(frame));
    }
    if (!line.starts_with(' ')) continues = false;
  }
  return absl::StrJoin(frames.rbegin(), frames.rend(), "\n");
}

// Chooses the cause, the hint, and the line of the message that the summary quotes.
Finding Interpret(const absl::Status& answer, std::string_view message, std::string_view stack,
                  const ResourceLimits& limits) {
  const bool wants_replacing = absl::ConsumePrefix(&message, kReplaceServiceMark);
  const bool compiler_failed = absl::ConsumePrefix(&message, kCompilerFaultMark);
  const std::string headline(message.substr(0, message.find('\n')));
  // An INVALID_ARGUMENT message may quote the caller's input, so its words prove little.
  const bool may_quote = absl::IsInvalidArgument(answer);

  if (compiler_failed) {
    return {ServiceError::REJECTED, headline,
            absl::IsDeadlineExceeded(answer)
                ? "The compiler hung, or is very slow. The service is unharmed."
                : "This is a bug in the compiler. The service is unharmed, so other actions work."};
  }
  if (absl::IsDataLoss(answer) && message.starts_with(frames::kProtocolErrorPrefix)) {
    return {ServiceError::PROTOCOL, headline,
            "The request was malformed. The fault is the caller's, not the service's."};
  }
  if (!may_quote && ReportsCudaFailure(message)) {
    return {
        ServiceError::CUDA_FAILED, headline,
        "Most CUDA errors spoil the process, so Spotter stopped it. CUDA_LAUNCH_BLOCKING=1 makes "
        "a faulty kernel fail at its own call. `spotter doctor` shows the state of the driver "
        "and the GPUs."};
  }
  if (wants_replacing) {
    return {ServiceError::CHECK_FAILED, headline,
            "The service asked to be replaced, so Spotter stopped it. Its message says why."};
  }
  if (const size_t fix = message.rfind(kHintMark); fix != message.npos && may_quote)
    return {ServiceError::REJECTED, headline, std::string(message.substr(fix + kHintMark.size()))};

  const std::optional<Shortage> shortage = FindShortage(message);
  if (!shortage && message.starts_with(kHostFaultPrefix))
    return {ServiceError::SYSTEM, headline, kInterferenceHint};
  const Finding refusal{ServiceError::REJECTED, shortage ? std::string(shortage->line) : headline};
  if (std::optional<Finding> found =
          DiagnoseMessage({.fatal_message = refusal, .stack = stack, .limits = limits})) {
    // The service survived, so the cause is SYSTEM or REJECTED.
    const bool ran_out =
        found->cause == ServiceError::SYSTEM || found->cause == ServiceError::OUT_OF_MEMORY;
    const bool believable = !may_quote || found->cause == ServiceError::MISSING_LIBRARY;
    found->cause = ran_out ? ServiceError::SYSTEM : ServiceError::REJECTED;
    if (believable) return *found;
  }
  if (absl::StrContains(message, ".text size cost: execve failed")) {
    return {ServiceError::REJECTED, headline,
            "CompilerGym's LLVM service runs clang and llvm-size from "
            "~/.local/share/compiler_gym/llvm-v0/bin, "
            "or $COMPILER_GYM_SITE_DATA/llvm-v0/bin. Link your own there."};
  }
  return {ServiceError::REJECTED, headline};
}

}  // namespace

ServiceError DiagnoseRefusal(ServiceError::Phase phase, std::string_view name,
                             std::string_view method, const absl::Status& answer,
                             const ResourceLimits& limits) {
  const std::string message = AbbreviateMiddle(answer.message(), 65536);
  const bool compiler_failed = message.starts_with(kCompilerFaultMark);
  const std::string stack = compiler_failed ? CompilerFrames(message) : LastTraceback(message);
  const Finding finding = Interpret(answer, message, stack, limits);
  const std::string quoted = AbbreviateMiddle(finding.what, kMaxMessageInSummary);
  const bool refused =
      finding.cause == ServiceError::REJECTED || finding.cause == ServiceError::PROTOCOL;
  ServiceError error = NewError(
      phase, finding.cause,
      compiler_failed ? absl::StrCat(name, "'s compiler failed (", quoted, ") during ", method)
                      : absl::StrCat(name, refused ? " refused " : " failed ", method, " (",
                                     absl::StatusCodeToString(answer.code()), ": ", quoted, ")"),
      Abbreviate(finding.hint, 1500));
  error.set_stack(stack);
  error.set_status_code(answer.raw_code());
  error.set_status_message(message);
  return error;
}

bool IsCompilerFault(const ServiceError& error) {
  return error.status_message().starts_with(kCompilerFaultMark);
}

}  // namespace spotter::internal
