#include <algorithm>
#include <span>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "supervisor/error/service_error.h"
#include "supervisor/error/text.h"

namespace spotter {
namespace {

using internal::Abbreviate;
using internal::Printable;

// The fields keep everything; these keep the text to one screen.
constexpr size_t kStderrLines = 20;
constexpr size_t kStderrLineBytes = 400;

// Appends `text` with its label in a column on the left.
void AppendField(std::string& out, std::string_view label, std::string_view text) {
  if (text.empty()) return;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    const std::string row = absl::StrFormat("  %-8s %s", label, Printable(line));
    absl::StrAppend(&out, absl::StripTrailingAsciiWhitespace(row), "\n");
    label = "";
  }
}

std::string LastLines(std::string_view text) {
  const std::vector<std::string_view> lines =
      absl::StrSplit(absl::StripTrailingAsciiWhitespace(text), '\n');
  std::string out = lines.size() > kStderrLines ? "…\n" : "";
  for (const std::string_view line : std::span(lines).last(std::min(lines.size(), kStderrLines))) {
    absl::StrAppend(&out, Abbreviate(line, kStderrLineBytes), "\n");
  }
  out.pop_back();
  return out;
}

}  // namespace

std::string Render(const ServiceError& error) {
  std::string out = Printable(error.summary()) + "\n";
  // The summary holds only the start of a long message.
  if (!absl::StrContains(error.summary(), error.status_message())) {
    AppendField(out, "message", LastLines(error.status_message()));
  }
  AppendField(out, "stack", error.stack());
  AppendField(out, "stdout", LastLines(error.stdout_tail()));
  AppendField(out, "stderr", LastLines(error.stderr_tail()));
  AppendField(out, "command",
              internal::ShellJoin({error.command().begin(), error.command().end()}));
  for (const ServiceError& attempt : error.attempts()) AppendField(out, "also", attempt.summary());
  AppendField(out, "hint", error.hint());
  return out;
}

}  // namespace spotter
