#include "tasks/reduce/bug_report.h"

#include <pwd.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <span>

#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "tasks/reduce/interesting/signature.h"

namespace spotter::tasks {
namespace {

// GitHub takes 65,536 characters in a report, and the other sections need some.
constexpr size_t kMaxPastedBytes = 30'000;
constexpr size_t kMaxOutputLines = 60;

std::string TimeoutWords(const BugReport& bug) {
  return bug.timeout ? absl::StrCat("timeout ", absl::ToDoubleSeconds(*bug.timeout), " ") : "";
}

std::string QuotedArguments(const Reproducer& reproducer) {
  return internal::ShellJoin({reproducer.command.begin() + 1, reproducer.command.end()});
}

// Returns a block of code that nothing in `text` can end early.
std::string Fenced(std::string_view language, std::string_view text, size_t max_lines = SIZE_MAX) {
  std::string fence = "```";
  while (absl::StrContains(text, fence)) fence += '`';
  std::string block = absl::StrCat(fence, language, "\n");
  size_t count = 0;
  for (const std::string_view line :
       absl::StrSplit(absl::StripTrailingAsciiWhitespace(text), '\n')) {
    absl::StrAppend(&block, count < max_lines ? internal::Printable(line) : "...", "\n");
    if (count++ == max_lines) break;
  }
  return absl::StrCat(block, fence, "\n");
}

std::string InputSection(const Reproducer& reproducer, const Anonymizer& anonymizer) {
  const std::string name = absl::StrCat("`", reproducer.file_name(), "`");
  const std::string& text = reproducer.input;
  if (text.empty()) return name + " is an empty file.\n";
  if (reproducer.extension == ".bc" || text.size() > kMaxPastedBytes ||
      internal::ValidUtf8(text) != text || anonymizer.Hide(text) != text) {
    return name + " is attached.\n";
  }
  const char* language = reproducer.extension == ".ll"   ? "llvm"
                         : reproducer.extension == ".ii" ? "c++"
                                                         : "c";
  return absl::StrCat(name, ":\n\n", Fenced(language, text));
}

}  // namespace

Anonymizer::Anonymizer() {
  utsname system = {};
  uname(&system);
  const std::string host = system.nodename;
  std::vector<std::string> names = {host, host.substr(0, host.find('.'))};
  for (const char* variable : {"HOME", "USER", "LOGNAME"}) {
    if (const char* value = getenv(variable)) names.emplace_back(value);
  }
  passwd entry = {};
  passwd* user = nullptr;
  std::array<char, 4096> buffer;
  if (getpwuid_r(geteuid(), &entry, buffer.data(), buffer.size(), &user) == 0 && user)
    names.insert(names.end(), {user->pw_dir, user->pw_name});

  // These names are some cloud image's default, or a part of every command, and identify nobody.
  const RE2 common("/?.?|clang|debian|dev|fedora|gcc|linux|llvm|opt|ubuntu");
  for (std::string& name : names) {
    absl::AsciiStrToLower(&name);
    if (!RE2::FullMatch(name, common)) names_.push_back(name);
  }
}

std::string Anonymizer::Hide(std::string text) const {
  const std::string lower = absl::AsciiStrToLower(text);
  const auto mask = [&](size_t start, size_t size) {
    for (char& byte : std::span(text).subspan(start, size)) {
      if (byte != '/') byte = absl::ascii_isupper(byte) ? 'X' : 'x';
    }
  };
  const auto is_letter = [&](size_t at) {
    return at < lower.size() && absl::ascii_isalpha(lower[at]);
  };
  for (const std::string& name : names_) {
    for (size_t at = lower.find(name); at != lower.npos; at = lower.find(name, at + 1)) {
      // A short name inside a longer word, as "ada" is in "metadata", is only a coincidence.
      constexpr size_t kShortName = 6;
      if (name.size() > kShortName || (!is_letter(at - 1) && !is_letter(at + name.size())))
        mask(at, name.size());
    }
  }
  const RE2 home(R"((/home/[\w.-]+))", RE2::Latin1);
  for (std::string_view rest = lower, match; RE2::FindAndConsume(&rest, home, &match);)
    mask(match.data() - lower.data(), match.size());
  return text;
}

std::string ScriptText(const BugReport& bug) {
  const Reproducer& reproducer = bug.reproducer;
  return absl::StrCat(
      "#!/bin/sh\n"
      "# Usage: repro.sh [COMPILER]\n"
      "# Runs the command of report.md, and exits as it does",
      bug.timeout ? ", or with 124 if it hangs" : "", ".\n",
      "compiler=", internal::ShellJoin({reproducer.command.front()}), "\n", "exec ",
      TimeoutWords(bug), R"("${1:-$compiler}" )", QuotedArguments(reproducer),
      R"sh( "$(dirname "$0")/)sh", reproducer.file_name(), "\"\n");
}

std::string MarkdownText(const BugReport& bug, const Anonymizer& anonymizer) {
  const Reproducer& reproducer = bug.reproducer;
  const std::string tool =
      anonymizer.Hide(std::filesystem::path(reproducer.command.front()).filename());
  const std::string arguments = anonymizer.Hide(QuotedArguments(reproducer));
  const std::string output = anonymizer.Hide(bug.output);
  std::string pass;
  RE2::PartialMatch(arguments, R"(-passes=(?:\w+\()*([\w-]+(?:<O.>)?))", &pass);

  const std::string message = bug.timeout ? "" : internal::Abbreviate(FatalMessage(output), 120);
  std::string text = absl::StrCat(
      "# ", internal::Printable(tool), bug.timeout ? " hangs" : " crashes",
      pass.empty() ? "" : " in `" + pass + "`",
      message.empty()
          ? ""
          : ": `" + internal::Printable(absl::StrReplaceAll(message, {{"`", "'"}})) + "`",
      "\n\n");
  std::string versions;
  for (const std::string_view line : absl::StrSplit(bug.version, '\n')) {
    if (RE2::PartialMatch(line,
                          "(?:gcc|clang|LLVM) version |^ *(?:Target|Default target|Configured "
                          "with):|build.*\\.$"))
      absl::StrAppend(&versions, absl::StripAsciiWhitespace(line), "\n");
  }
  absl::StrAppend(&text, "## Versions\n\n", Fenced("", anonymizer.Hide(versions + bug.system)));
  absl::StrAppend(&text, "\n## Command\n\n",
                  Fenced("sh", absl::StrCat(TimeoutWords(bug), tool, " ", arguments, " ",
                                            reproducer.file_name())));
  absl::StrAppend(&text, "\n## Input\n\n", InputSection(reproducer, anonymizer));
  if (bug.timeout) {
    absl::StrAppend(&text, "\n## Result\n\nThe command does not finish in ", *bug.timeout, ".\n");
  } else if (!output.empty()) {
    absl::StrAppend(&text, "\n## Output\n\n", Fenced("", output, kMaxOutputLines));
  }
  if (!bug.stack.empty() && !absl::StrContains(output, "0x")) {
    absl::StrAppend(&text, "\n## Stack\n\nThis stack is from the unreduced input.\n\n",
                    Fenced("", anonymizer.Hide(bug.stack), kMaxOutputLines));
  }
  return text;
}

}  // namespace spotter::tasks
