#include "supervisor/report/stack_text.h"

#include <algorithm>
#include <map>
#include <optional>

#include <re2/re2.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "supervisor/error/errors.h"
#include "supervisor/error/printed_stacks.h"
#include "supervisor/report/capture/contract.h"

namespace spotter::internal {
namespace {

constexpr size_t kMaxFrames = 64;
constexpr size_t kMaxFrameBytes = 300;
constexpr size_t kMaxThreads = 6;
constexpr int kRecursionDepth = 20;

// Where a call enters the service: in our runtime, and in gRPC.
constexpr char kCallEntry[] = "runtime::Dispatcher::|runtime::CatchExceptions|RpcMethodHandler";

// The languages' own libraries, and the loggers and checkers that are often linked statically.
constexpr char kRuntimeFrame[] =
    R"( in (?:libc[.-]|libpthread|libstdc\+\+|libgcc_s|libglog|linux-vdso)|libsanitizer|)"
    R"(^(?:std::|core::|google::Log|google::.*Dump|__rust|rust_|llvm::(?:report_fatal|llvm_unreach)))";

// Reports from version 0.1 hold a crash's Python frames first, then a blank line and the native
// ones.
std::string InCurrentForm(std::string_view stack) {
  const size_t gap = stack.find("\n\n");
  const bool old =
      gap != stack.npos && absl::StrContains(stack.substr(0, stack.find('\n')), " in Python at ");
  return old ? FoldInterpreterFrames(stack.substr(gap + 2), stack.substr(0, gap))
             : std::string(stack);
}

}  // namespace

std::string TidyStack(std::string_view frames) {
  const std::vector<std::string_view> lines = absl::StrSplit(frames, '\n', absl::SkipEmpty());
  const RE2 call_entry(kCallEntry);
  const RE2 thread_entry("^(?:start_thread|execute_native_thread_routine|__libc_start_\\w+) ");
  std::vector<std::string> kept;
  for (auto line = lines.begin(); line != lines.end() && kept.size() < kMaxFrames;) {
    const auto end =
        std::find_if(line, lines.end(), [&](std::string_view other) { return other != *line; });
    if (RE2::PartialMatch(*line, thread_entry)) break;
    if (!absl::StrContains(*line, capture::kLibraryName)) {
      kept.push_back(Abbreviate(*line, kMaxFrameBytes));
      if (end - line > 1) absl::StrAppend(&kept.back(), " (", end - line, " times)");
    }
    if (RE2::PartialMatch(*line, call_entry)) break;
    line = end;
  }
  return absl::StrJoin(kept, "\n");
}

bool IsServingCall(std::string_view stack) {
  // A thread in CallThread::Run() only waits for the session's own thread to serve the call.
  return RE2::PartialMatch(stack, kCallEntry) && !absl::StrContains(stack, "CallThread::Run");
}

std::string ChooseStuckThreads(const std::vector<ThreadStack>& threads) {
  const bool any_in_call = std::ranges::any_of(threads, &ThreadStack::in_call);
  std::vector<std::string_view> chosen;
  for (const ThreadStack& each : threads) {
    const bool idle = !each.busy && !each.in_call && each.child_command.empty();
    if (each.stack.empty() || (idle && any_in_call) || std::ranges::count(chosen, each.stack) > 0)
      continue;
    if (chosen.size() < kMaxThreads) chosen.push_back(each.stack);
  }
  return absl::StrJoin(chosen, "\n\n");
}

std::string StackSignature(std::string_view stack) {
  const RE2 runtime_frame(kRuntimeFrame);
  const RE2 frame(R"((.*?)(?: (?:in|at) .*?)?(?: \((\d{1,9}) times\))?)");
  std::vector<std::string> functions;
  std::map<std::string, int64_t> counts;
  for (const std::string_view line :
       absl::StrSplit(stack.substr(0, stack.find("\n\n")), '\n', absl::SkipEmpty())) {
    std::string function;
    std::optional<int> times;
    if (RE2::PartialMatch(line, runtime_frame) || !RE2::FullMatch(line, frame, &function, &times))
      continue;
    counts[function] += times.value_or(1);
    if (functions.size() < 3 && (functions.empty() || functions.back() != function))
      functions.push_back(function);
  }
  // Recursion can overflow at any function of its cycle, so identify it by the cycle, not the top.
  for (const auto& [function, count] : counts) {
    if (count >= kRecursionDepth) return "recursion through " + function;
  }
  return absl::StrJoin(functions, " < ");
}

std::string SkipRuntimeFrames(std::string_view stack) {
  const RE2 runtime_frame(kRuntimeFrame);
  for (const std::string_view line : absl::StrSplit(stack, '\n')) {
    if (!RE2::PartialMatch(line, runtime_frame))
      return std::string(stack.substr(line.data() - stack.data()));
  }
  return std::string(stack);
}

std::string FailureKey(const ServiceError& error, Builds builds) {
  std::string what(WithoutName(error));
  RE2::Replace(&what, " (?:during [A-Zi]|before it was ready|while i).*", "");
  RE2::GlobalReplace(&what, R"(\b(?:0x\w+|\d+))", "N");
  // Version 0.1 quoted more of a long message than later versions do.
  what.resize(std::min(what.size(), kMaxMessageInSummary * 5 / 8));
  const std::string stack = InCurrentForm(error.stack());
  std::string signature = StackSignature(stack);
  std::string line;
  if (builds == Builds::kAny) {
    // For some functions, Clang's debug information gives the namespace and GCC's does not.
    RE2::GlobalReplace(&signature, R"(\S*::)", "");
  } else if (!signature.starts_with("recursion ")) {
    const std::string own = SkipRuntimeFrames(stack);
    line = own.substr(0, own.find('\n'));
  }
  return absl::StrCat(ServiceError::Cause_Name(error.cause()), " ", error.signal(), " ",
                      error.exit_code(), " ", what, "\n", signature, "\n", line);
}

}  // namespace spotter::internal
