#include "supervisor/error/printed_stacks.h"

#include <algorithm>
#include <vector>

#include <re2/re2.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace spotter::internal {
namespace {

std::vector<std::string> PythonFrames(std::string_view text) {
  const RE2 pattern(R"re((?m)^  File "(.*)", line (\d+),? in (.*)$)re");
  std::vector<std::string> frames;
  for (std::string file, line, function;
       RE2::FindAndConsume(&text, pattern, &file, &line, &function);) {
    frames.push_back(absl::StrCat(function, " in Python at ", file, ":", line));
  }
  return frames;
}

}  // namespace

FaultDump FindFaultDump(std::string_view output) {
  const size_t start = output.rfind("Fatal Python error: ");
  // The dump must end the output, apart from one last line that a shell may have added.
  const RE2 whole(
      R"(Fatal.*(?:\n(?:(?:Current thread|Thread|Stack|Extension modules|  ).*)?)*(?:\n.*\n?)?)");
  if (start == output.npos || !RE2::FullMatch(output.substr(start), whole)) return {};
  FaultDump dump{start};
  std::vector<std::string> threads;
  for (const std::string_view block : absl::StrSplit(output.substr(start), "\n\n")) {
    const std::string frames = absl::StrJoin(PythonFrames(block), "\n");
    if (frames.empty()) continue;
    if (!block.starts_with("Thread")) dump.current_thread = frames;
    if (std::ranges::count(threads, frames) == 0) threads.push_back(frames);
  }
  dump.all_threads = absl::StrJoin(threads, "\n\n");
  return dump;
}

std::string EndAtException(std::string_view output, std::string_view type) {
  type = type.substr(type.rfind('.') + 1);
  const RE2 exception(absl::StrCat(R"((?:[\w.<>]+\.)?)", RE2::QuoteMeta(type), "(?:: .*)?"));
  std::string text;
  size_t end = 0;
  bool after_frame = false;
  bool aside = false;
  for (std::string_view line : absl::StrSplit(output, '\n')) {
    // Python prefixes the lines of an exception group's traceback. Remove those prefixes.
    if (!absl::ConsumePrefix(&line, "  | ")) absl::ConsumePrefix(&line, "  + Exception Group ");
    absl::StrAppend(&text, line, "\n");
    aside =
        aside || line.starts_with("Exception ignored") || line.starts_with("Exception in thread");
    after_frame = after_frame || line.starts_with("  File \"");
    if (!after_frame || line.starts_with(' ')) continue;
    if (!aside && RE2::FullMatch(line, exception)) end = text.size() - 1;
    after_frame = aside = false;
  }
  return end > 0 ? text.substr(0, end) : absl::StrCat("  File \"\"\n", type);
}

std::string TracebackFrames(std::string_view output) {
  const size_t start = output.rfind("Traceback (most recent call last):");
  if (start == output.npos) return "";
  const std::vector<std::string> frames = PythonFrames(output.substr(start));
  return absl::StrJoin(frames.rbegin(), frames.rend(), "\n");
}

std::string SanitizerFrames(std::string_view output) {
  const size_t report = output.rfind("Sanitizer: ", output.rfind("SUMMARY: "));
  const size_t start = output.find("    #0 ", report);
  if (start == output.npos) return "";
  std::string_view rest = output.substr(start);
  const RE2 pattern(
      R"( +#\d+ (?:0x\w+ +)?(?:in )?(.*?) ?(?:\((?:\S*/)?(\S+)\+0x\w+\)(?: \(BuildId: \w+\))?|(\S+:\d+).*)\n)");
  std::vector<std::string> frames;
  for (std::string function, object, line;
       RE2::Consume(&rest, pattern, &function, &object, &line);) {
    frames.push_back(absl::StrCat(function.empty() ? "?" : function, line.empty() ? " in " : " at ",
                                  object, line));
  }
  return absl::StrJoin(frames, "\n");
}

std::string JoinStacks(std::string_view first, std::string_view second) {
  return absl::StrCat(first, first.empty() || second.empty() ? "" : "\n\n", second);
}

std::string_view StripHandlerDump(std::string_view output) {
  const RE2 dump_line(
      R"((?:\*\*\* (?:Aborted at|SIG|Check failure)|PC: @| +@ | *#\d+ 0x|\d+ +\S+ +0x|\d+\.\t|PLEASE submit|Stack dump).*|)");
  while (!output.empty()) {
    const size_t last_line = output.rfind('\n') + 1;
    if (!RE2::FullMatch(output.substr(last_line), dump_line)) break;
    output = output.substr(0, std::max<size_t>(last_line, 1) - 1);
  }
  return output;
}

}  // namespace spotter::internal
