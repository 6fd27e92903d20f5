#include "tasks/reduce/bug_report.h"

#include <pwd.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/text.h"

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

  // The first alternative that matches is used, so a directory must come before a name inside it.
  std::ranges::sort(names, std::greater(), &std::string::size);
  pattern_ = R"(/home/[\w.-]+)";
  for (const std::string& name : names) {
    if (name.size() < 2) continue;
    absl::StrAppend(&pattern_, "|", absl::ascii_isalnum(name.front()) ? R"(\b)" : "",
                    RE2::QuoteMeta(name), absl::ascii_isalnum(name.back()) ? R"(\b)" : "");
  }
}

std::string Anonymizer::Hide(std::string text) const {
  const RE2 pattern(pattern_, RE2::Latin1);
  std::string_view match;
  for (size_t at = 0; pattern.Match(text, at, text.size(), RE2::UNANCHORED, &match, 1);) {
    const auto start = text.begin() + (match.data() - text.data());
    std::replace_if(start, start + std::ssize(match), [](char byte) { return byte != '/'; }, 'x');
    at = start - text.begin() + match.size();
  }
  return text;
}

std::string ScriptText(const BugReport& bug) {
  const Reproducer& reproducer = bug.reproducer;
  return absl::StrCat(
      "#!/bin/sh\n"
      "# Usage: repro.sh [COMPILER]\n"
      "# Fails while the compiler has the bug",
      bug.timeout ? ", with timeout's exit status of 124" : "", ".\n",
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

  std::string text =
      absl::StrCat("# ", internal::Printable(tool), bug.timeout ? " hangs" : " crashes",
                   pass.empty() ? "" : " in `" + pass + "`", "\n\n");
  absl::StrAppend(&text, "## Versions\n\n", Fenced("", anonymizer.Hide(bug.version + bug.system)));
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
