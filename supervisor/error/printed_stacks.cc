#include "supervisor/error/printed_stacks.h"

#include <algorithm>
#include <vector>

#include <re2/re2.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace spotter::internal {

std::vector<std::string> PythonFrames(std::string_view text) {
  const RE2 pattern(R"re((?m)^  File "(.*)", line (\d+),? in (.*)$)re");
  std::vector<std::string> frames;
  for (std::string file, line, function;
       RE2::FindAndConsume(&text, pattern, &file, &line, &function);) {
    frames.push_back(absl::StrCat(function, " in Python at ", file, ":", line));
  }
  return frames;
}

FaultDump FindFaultDump(std::string_view output) {
  const size_t start = output.rfind("Fatal Python error: ");
  // The dump must end the output, apart from one last line that a shell may have added.
  const RE2 whole(
      R"(Fatal.*(?:\n(?:(?:Current thread|Thread|Stack|Extension modules|  ).*)?)*(?:\n.*\n?)?)");
  if (start == output.npos || !RE2::FullMatch(output.substr(start), whole)) return {};
  FaultDump dump{start};
  for (const std::string_view block : absl::StrSplit(output.substr(start), "\n\n")) {
    const std::string frames = absl::StrJoin(PythonFrames(block), "\n");
    if (!frames.empty() && !block.starts_with("Thread")) dump.current_thread = frames;
  }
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

std::string CompilerFrames(std::string_view output) {
  std::vector<std::string> frames;
  // GCC prints "0xADDRESS FUNCTION(PARAMETERS)", and may add a line with the file.
  const RE2 gcc(R"((?m)^0x\w+ ([^(\n]+).*(?:\n\t(?:\.\./)*(\S+:\d+))?)");
  std::string_view rest = output;
  for (std::string function, line; RE2::FindAndConsume(&rest, gcc, &function, &line);) {
    // A stripped GCC prints only the C library's frames below main().
    if (!function.starts_with("__libc_start"))
      frames.push_back(absl::StrCat(function, " in GCC", line.empty() ? "" : " at ", line));
  }

  // Clang prints "#N 0xADDRESS FUNCTION(PARAMETERS) (OBJECT+0xOFFSET)". The frames of its signal
  // handler come first, and end in the C library.
  const RE2 clang(R"((?m)^ *#\d+ 0x\w+ ([^(\n]*).*\((?:\S*/)?(\S+)\+(0x\w+)\)$)");
  rest = output.substr(std::min(output.size(), output.find("/libc.so")));
  for (std::string function, object, offset;
       RE2::FindAndConsume(&rest, clang, &function, &object, &offset);)
    frames.push_back(
        absl::StrCat(function.empty() ? offset : absl::StripSuffix(function, " "), " in ", object));
  return absl::StrJoin(frames, "\n");
}

std::string FoldInterpreterFrames(std::string_view native, std::string_view python) {
  if (python.empty()) return std::string(native);
  std::vector<std::string_view> frames = absl::StrSplit(native, '\n', absl::SkipEmpty());
  const RE2 interpreter(R"( in (?:lib)?python[\d.]*\w?(?:\.so\S*)?(?: |$))");
  const auto in_interpreter = [&](std::string_view frame) {
    return RE2::PartialMatch(frame, interpreter);
  };
  // An extension may have crashed in a call to the interpreter. Those frames matter, so the fold
  // begins only with the run of interpreter frames that holds the innermost bytecode loop.
  auto fold = std::ranges::find_if(
      frames, [](std::string_view frame) { return frame.starts_with("_PyEval_EvalFrame"); });
  if (fold == frames.end()) fold = std::ranges::find_if(frames, in_interpreter);
  while (fold != frames.begin() && in_interpreter(*(fold - 1))) --fold;
  fold = frames.insert(fold, python) + 1;
  frames.erase(std::remove_if(fold, frames.end(), in_interpreter), frames.end());
  return absl::StrJoin(frames, "\n");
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
