#include "supervisor/error/diagnose_exit.h"

#include <csignal>
#include <utility>

#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "supervisor/error/diagnoses.h"
#include "supervisor/error/errors.h"
#include "supervisor/error/last_words.h"
#include "supervisor/error/printed_stacks.h"
#include "supervisor/error/signals.h"

namespace spotter::internal {
namespace {

bool EndsAs(const LastWords& words, int ending) {
  if (words.ending == kAnyFailure) return ending > 0 || ending == -SIGABRT;
  if (words.ending == kAbortOrOne) return ending == 1 || ending == -SIGABRT;
  return words.ending == ending;
}

std::optional<Finding> Match(const LastWords& words, const RE2& pattern, std::string_view text) {
  Finding finding{words.cause};
  if (!RE2::Extract(text, pattern, words.what, &finding.what) ||
      !RE2::Extract(text, pattern, words.hint, &finding.hint)) {
    return std::nullopt;
  }
  finding.what = absl::StripSuffix(finding.what, " ()");
  return finding;
}

// Matches the last occurrence of the message in `text`, even if other output follows it.
std::optional<Finding> MatchAnywhere(const LastWords& words, std::string_view text) {
  std::optional<Finding> last;
  const RE2 pattern(words.pattern);
  for (std::string_view match;
       !text.empty() && pattern.Match(text, 0, text.size(), RE2::UNANCHORED, &match, 1);) {
    last = Match(words, pattern, match);
    text.remove_prefix(match.end() - text.begin());
  }
  return last;
}

std::optional<Finding> FromLastWords(int ending, std::string_view text,
                                     const ExitEvidence& evidence) {
  const std::string_view frames = evidence.native_stack;
  // A missing frame means something only if every frame has a name. libc's frames are exempt,
  // because it hides the names of its inner functions.
  const bool all_named =
      !evidence.native_stack.empty() &&
      !RE2::PartialMatch(frames, R"((?m)^0x\w+(?:$| in (?:[^l]|l[^i]|lib[^c]|libc[^.-])))");
  for (const LastWords& words : KnownLastWords()) {
    if (!EndsAs(words, ending)) continue;
    // A traceback is not the cause if Python was monitored and had no uncaught exception.
    if (words.is_traceback && evidence.python_exception == "") continue;
    const bool proven = words.proof && RE2::PartialMatch(frames, words.proof);
    if (words.proof && !proven && all_named) continue;
    if (auto finding = proven ? MatchAnywhere(words, text)
                              : Match(words, RE2(absl::StrCat(words.pattern, "\\z")), text)) {
      return finding;
    }
  }
  return std::nullopt;
}

// What to add to the hint if some message would have explained the end, had it come last.
std::string UnprovenCauseHint(int ending, std::string_view text) {
  for (const LastWords& words : KnownLastWords()) {
    if (const auto finding = EndsAs(words, ending) ? MatchAnywhere(words, text) : std::nullopt) {
      return absl::StrCat("\nIts output says that it ", Abbreviate(finding->what, 200),
                          ", but nothing shows that this was what ended it.");
    }
  }
  return "";
}

}  // namespace

ServiceError DiagnoseExit(ServiceError::Phase phase, const ExitEvidence& evidence) {
  const std::string output = ValidUtf8(evidence.stderr_tail);
  std::string_view text = absl::StripTrailingAsciiWhitespace(output);
  int ending = evidence.exit_code.value_or(-evidence.signal);

  // A shell wrapper whose child dies by signal N names the signal and exits with 128 + N.
  const size_t last_line = text.rfind('\n') + 1;
  if (const SignalInfo* info = FindSignal(ending < 0 ? -ending : ending - 128);
      info && absl::StrContains(text.substr(last_line), info->shell_text)) {
    ending = -info->number;
    text = text.substr(0, last_line);
  }
  const FaultDump dump = ending < 0 ? FindFaultDump(text) : FaultDump();
  text = StripHandlerDump(text.substr(0, dump.start));

  std::string traceback;
  if (ending == 1 && !evidence.python_exception.value_or("").empty()) {
    text = traceback = EndAtException(text, ValidUtf8(evidence.python_exception.value_or("")));
  }

  const std::optional<Finding> message = FromLastWords(ending, text, evidence);
  std::string stack = FoldInterpreterFrames(evidence.native_stack, dump.current_thread);
  if (message && ending > 0) {
    stack = message->cause == ServiceError::CHECK_FAILED ? SanitizerFrames(output)
                                                         : TracebackFrames(text);
  }
  Finding finding =
      Diagnose({ending, text, message, stack, evidence.fault, evidence.limits, evidence.cpu,
                evidence.oom_counter_rose, phase == ServiceError::START});
  if (!message) finding.hint += UnprovenCauseHint(ending, text);

  ServiceError error = NewError(
      phase, finding.cause,
      absl::StrCat(evidence.name, " ", AbbreviateMiddle(finding.what, kMaxMessageInSummary),
                   evidence.when.empty() ? "" : " ", evidence.when),
      Abbreviate(finding.hint, 1500));
  if (evidence.fault.origin == capture::kOtherProcess) error.set_retryable(true);
  if (ending < 0) {
    error.set_signal(SignalName(-ending));
  } else {
    error.set_exit_code(ending);
  }
  error.set_stack(Abbreviate(stack, 32768));
  return error;
}

ServiceError DiagnoseMemoryLimit(ServiceError::Phase phase, std::string_view name,
                                 std::string_view when, uint64_t used, uint64_t limit) {
  constexpr uint64_t kMebibyte = 1 << 20;
  ServiceError error =
      NewError(phase, ServiceError::OUT_OF_MEMORY,
               absl::StrCat(name, " was killed for holding ", (used + kMebibyte - 1) / kMebibyte,
                            " MiB, over its limit of ", limit / kMebibyte, " MiB",
                            when.empty() ? "" : ", ", when),
               "Allow it more (" + OptionName("memory-limit") +
                   "). If it leaks from one episode to the next, recycle it.");
  error.set_signal("SIGKILL");
  return error;
}

}  // namespace spotter::internal
