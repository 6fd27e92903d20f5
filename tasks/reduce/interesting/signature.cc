#include "tasks/reduce/interesting/signature.h"

#include <algorithm>
#include <map>
#include <vector>

#include <re2/re2.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace spotter::tasks {
namespace {

constexpr size_t kFramesInSignature = 3;
constexpr int kRecursionDepth = 20;

// Returns the compiler's own frames from the stack that it printed, innermost first. Each is the
// last three digits of its address, which are the same wherever the library was loaded.
std::vector<std::string> PrintedFrames(std::string_view output) {
  static const LazyRE2 frame = {R"(^(?: *#\d+ |\d+ +\S+ +)?0x[0-9a-f]*([0-9a-f]{3})\b)",
                                RE2::Latin1};
  std::vector<std::string> frames;
  bool past_handler = false;
  for (const std::string_view line : absl::StrSplit(output, '\n')) {
    std::string digits;
    if (!RE2::PartialMatch(line, *frame, &digits)) continue;
    const bool in_libc =
        absl::StrContains(line, "libc.so") || absl::StrContains(line, "libpthread");
    // LLVM's stack starts in its signal handler, which the C library calls. GCC's lines start with
    // the address, and leave the handler out.
    past_handler = past_handler || in_libc || line.starts_with("0x");
    if (past_handler && !in_libc) frames.push_back(digits);
  }
  return frames;
}

std::string Place(std::vector<std::string> frames) {
  std::map<std::string_view, int> counts;
  for (const std::string& frame : frames) ++counts[frame];
  // Recursion can overflow at any function of its cycle, so identify it by the cycle, not the top.
  for (const auto& [frame, count] : counts) {
    if (count >= kRecursionDepth) return absl::StrCat("recursion through ", frame);
  }
  frames.resize(std::min(frames.size(), kFramesInSignature));
  return absl::StrJoin(frames, " ");
}

}  // namespace

std::string FatalMessage(std::string_view output) {
  // Keep the numbers in these messages: they are lines of the compiler's source, and name the bug.
  static const LazyRE2 own_place = {
      R"((?m)^(?:\S.*?: )?(internal compiler error: .*|Assertion .* failed|UNREACHABLE executed at .*))",
      RE2::Latin1};
  static const LazyRE2 fatal_error = {R"((?m)^(?:LLVM ERROR|fatal error: error in backend): (.*))",
                                      RE2::Latin1};
  std::string message;
  if (RE2::PartialMatch(output, *own_place, &message)) return message;
  if (RE2::PartialMatch(output, *fatal_error, &message))
    RE2::GlobalReplace(&message, R"(0x\w+|\d+)", "N");
  return message;
}

std::string CrashSignature(int signal, std::string_view output) {
  const std::string message = FatalMessage(output);
  const std::vector<std::string> frames = PrintedFrames(output);
  if (signal == 0 && message.empty() && frames.empty()) return "";
  // Debian's GCC prints no frames, so the pass is all that tells two segmentation faults apart.
  std::string pass;
  RE2::PartialMatch(output, R"((?m)^during (\w+ pass: .*))", &pass);
  // A crash on an invalid program is another bug, and maintainers care less for it.
  const bool invalid = RE2::PartialMatch(output, RE2(R"((?m)^\S.*:\d+:\d+: error: )", RE2::Latin1));
  // The verifier says what it found before it gives up with a message that fits any fault.
  const std::string_view complaint =
      absl::StrContains(message, "Broken") ? output.substr(0, output.find('\n')) : "";
  return absl::StrCat(signal, "|", message, "|", pass, "|", Place(frames), "|", complaint,
                      invalid ? "|after errors" : "");
}

}  // namespace spotter::tasks
