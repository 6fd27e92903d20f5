#include "supervisor/error/diagnose_exit.h"

#include <csignal>

#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "supervisor/error/errors.h"
#include "supervisor/error/text.h"

namespace spotter::internal {
namespace {

struct SignalInfo {
  int number;
  std::string_view name;
  // What a shell prints when its child dies this way.
  std::string_view shell_text;
  // Raised by the program's own action rather than sent by someone else.
  bool is_fault;
};

constexpr SignalInfo kSignals[] = {
    {SIGABRT, "SIGABRT", "Aborted", true},
    {SIGBUS, "SIGBUS", "Bus error", true},
    {SIGFPE, "SIGFPE", "Floating point exception", true},
    {SIGILL, "SIGILL", "Illegal instruction", true},
    {SIGPIPE, "SIGPIPE", "Broken pipe", true},
    {SIGSEGV, "SIGSEGV", "Segmentation fault", true},
    {SIGSYS, "SIGSYS", "Bad system call", true},
    {SIGTRAP, "SIGTRAP", "Trace/breakpoint trap", true},
    {SIGALRM, "SIGALRM", "Alarm clock", false},
    {SIGHUP, "SIGHUP", "Hangup", false},
    {SIGINT, "SIGINT", "Interrupt", false},
    {SIGKILL, "SIGKILL", "Killed", false},
    {SIGQUIT, "SIGQUIT", "Quit", false},
    {SIGTERM, "SIGTERM", "Terminated", false},
    {SIGUSR1, "SIGUSR1", "User defined signal 1", false},
    {SIGUSR2, "SIGUSR2", "User defined signal 2", false},
    {SIGXCPU, "SIGXCPU", "CPU time limit exceeded", false},
    {SIGXFSZ, "SIGXFSZ", "File size limit exceeded", false},
};

const SignalInfo* FindSignal(int number) {
  for (const SignalInfo& info : kSignals) {
    if (info.number == number) return &info;
  }
  return nullptr;
}

// A rule's ending: an exit code, or a signal negated.
constexpr int kAbort = -SIGABRT;

// A message explains a death only if the process then ended as that message's printer ends, and
// said nothing more. So a pattern must match up to the end of stderr.
struct Rule {
  ServiceError::Cause cause;
  int ending;
  const char* pattern;
  // Follows the program's name. \1 and \2 stand for the pattern's groups.
  const char* what;
  const char* hint;
};

constexpr char kFixTheThrow[] =
    "The service's own code raised this. Fix what its message names, or catch it there.";
constexpr char kFixTheCheck[] = "The service found its own state to be wrong. See the check there.";

constexpr Rule kRules[] = {
    {ServiceError::MISSING_LIBRARY, 127, R"(error while loading shared libraries: (\S.*?): (.*))",
     R"(could not load \1 (\2))",
     R"(Install the package that provides \1, or add its directory to LD_LIBRARY_PATH.)"},
    {ServiceError::MISSING_LIBRARY, 127, R"(symbol lookup error: (.*?): undefined symbol: (.*))",
     R"(could not find the symbol \2)",
     R"(A library is not the version that \1 was built with. `ldd -r` on it shows which load.)"},
    {ServiceError::MISSING_LIBRARY, 1,
     R"(: ([^:\n]+): version `(\S+)' not found \(required by .*(?:\n.*' not found \(.*)*)",
     R"(could not find version \2 in \1)",
     R"(\1 is older than the one that the service was built with. Update it, or rebuild.)"},
    {ServiceError::BAD_INTERPRETER, 127,
     R"(env: (?:'|‘)?(.*?)\\r(?:'|’)?: No such file.*(?:\n.*env: .*)?)",
     R"(has Windows (CRLF) line ends, so \1 was not found)",
     "Convert the script to Unix line ends, with dos2unix for example."},
    {ServiceError::BAD_INTERPRETER, 127,
     R"(env: (?:'|‘)?(.*?)(?:'|’)?: No such file.*(?:\n.*env: .*)?)",
     R"(could not find its interpreter \1)",
     R"(Install \1, put it on PATH, or correct the script's #! line.)"},
    {ServiceError::UNCAUGHT_EXCEPTION, kAbort,
     R"(terminate called after throwing an instance of '(.*)'\n\s+what\(\):\s+(.*)(?:\n.*)*)",
     R"(threw an uncaught \1 (\2))", kFixTheThrow},
    {ServiceError::UNCAUGHT_EXCEPTION, kAbort,
     R"(terminate called after throwing an instance of '(.*)')", R"(threw an uncaught \1)",
     kFixTheThrow},
    {ServiceError::UNCAUGHT_EXCEPTION, 1,
     R"(Traceback \(most recent call last\):\n(?:\s.*\n)+([\w.]+)(?:: (.*))?)",
     R"(raised an uncaught \1 (\2))", kFixTheThrow},
    {ServiceError::CHECK_FAILED, kAbort, R"(Assertion [`'](.*)' failed\.)",
     R"(failed the assertion `\1`)", kFixTheCheck},
    {ServiceError::CHECK_FAILED, kAbort,
     R"((?m:^)F\d{4,8} [\d:.]+ +\d+ (\S+)\] (.*?) *(?:\n\*\*\*.*|\n +@.*)*)",
     R"(failed a check at \1 (\2))", kFixTheCheck},
};

struct Finding {
  ServiceError::Cause cause;
  std::string what;
  std::string hint;
};

std::optional<Finding> ApplyRules(int ending, std::string_view text) {
  for (const Rule& rule : kRules) {
    if (rule.ending != ending) continue;
    const RE2 pattern(absl::StrCat(rule.pattern, "\\z"));
    Finding finding{rule.cause};
    if (RE2::Extract(text, pattern, rule.what, &finding.what) &&
        RE2::Extract(text, pattern, rule.hint, &finding.hint)) {
      return finding;
    }
  }
  return std::nullopt;
}

Finding FromEndingAlone(int ending) {
  if (ending >= 0) {
    return {ServiceError::EXITED, absl::StrCat("exited with code ", ending),
            "Nobody asked it to exit. Run the command by hand to see what it does."};
  }
  const std::string name = SignalName(-ending);
  if (const SignalInfo* info = FindSignal(-ending); info && info->is_fault) {
    return {ServiceError::CRASHED, absl::StrCat("crashed (", name, ")"),
            "This is a fault in the service. Run the command under a debugger to find where."};
  }
  return {ServiceError::KILLED, absl::StrCat("was killed (", name, ")"),
          ending == -SIGKILL ? "Spotter did not send that signal. If nobody else did, the kernel "
                               "ran out of memory: see `dmesg`."
                             : "Spotter did not send that signal. Another program or a limit did."};
}

}  // namespace

std::string SignalName(int signal) {
  const SignalInfo* info = FindSignal(signal);
  return info ? std::string(info->name) : absl::StrCat("SIG", signal);
}

ServiceError DiagnoseExit(ServiceError::Phase phase, const ExitEvidence& evidence) {
  const std::string stderr_tail = ValidUtf8(evidence.stderr_tail);
  std::string_view text = absl::StripTrailingAsciiWhitespace(stderr_tail);
  int ending = evidence.exit_code.value_or(-evidence.signal);

  // A shell wrapper whose child dies by signal N names the signal and exits with 128 + N.
  const size_t last_line = text.rfind('\n') + 1;
  if (const SignalInfo* info = FindSignal(ending - 128);
      info && absl::StrContains(text.substr(last_line), info->shell_text)) {
    ending = -info->number;
    text = absl::StripTrailingAsciiWhitespace(text.substr(0, last_line));
  }

  const Finding finding = ApplyRules(ending, text).value_or(FromEndingAlone(ending));
  ServiceError error =
      NewError(phase, finding.cause,
               absl::StrCat(evidence.name, " ", Abbreviate(finding.what, 300), " ", evidence.when),
               finding.hint);
  if (ending < 0) {
    error.set_signal(SignalName(-ending));
  } else {
    error.set_exit_code(ending);
  }
  error.set_stderr_tail(stderr_tail);
  return error;
}

}  // namespace spotter::internal
