#include <algorithm>
#include <span>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "supervisor/error/errors.h"
#include "supervisor/error/service_error.h"

namespace spotter {
namespace {

using internal::Abbreviate;
using internal::Printable;

// Limits that keep the rendered text to one screen. The error's fields are not shortened.
struct Limits {
  size_t stack_lines = 14;
  size_t output_lines = 20;
  size_t log_lines = 5;
  size_t line_bytes = 400;
};

// Appends `text` with its label in a column on the left.
void AppendField(std::string& out, std::string_view label, std::string_view text) {
  if (text.empty()) return;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    const std::string row = absl::StrFormat("  %-8s %s", label, Printable(line));
    absl::StrAppend(&out, absl::StripTrailingAsciiWhitespace(row), "\n");
    label = "";
  }
}

enum class Keep { kFirst, kLast };

std::string SomeLines(std::string_view text, Keep keep, size_t count, size_t line_bytes) {
  const std::vector<std::string_view> lines =
      absl::StrSplit(absl::StripTrailingAsciiWhitespace(text), '\n');
  const bool cut = lines.size() > count;
  count = std::min(count, lines.size());
  std::string kept = absl::StrJoin(
      keep == Keep::kFirst ? std::span(lines).first(count) : std::span(lines).last(count), "\n",
      [&](std::string* out, std::string_view line) { *out += Abbreviate(line, line_bytes); });
  if (!cut) return kept;
  return keep == Keep::kFirst ? kept + "\n…" : "…\n" + kept;
}

std::string RenderWithin(const ServiceError& error, const Limits& limits) {
  const auto last = [&](std::string_view text, size_t count) {
    return SomeLines(text, Keep::kLast, count, limits.line_bytes);
  };
  std::string out = Printable(error.summary()) + "\n";
  // The summary holds only the start of a long message.
  if (!absl::StrContains(error.summary(), error.status_message())) {
    AppendField(out, "message", last(error.status_message(), limits.output_lines));
  }
  AppendField(out, "stack",
              SomeLines(error.stack(), Keep::kFirst, limits.stack_lines, limits.line_bytes));
  AppendField(out, "stdout", last(error.stdout_tail(), limits.output_lines));
  // Omit AddressSanitizer's map of shadow bytes, whose forty lines would push out its report.
  const std::string_view stderr_text = error.stderr_tail();
  const size_t end =
      limits.output_lines == SIZE_MAX ? SIZE_MAX : stderr_text.rfind("\nShadow bytes around");
  AppendField(out, "stderr", last(stderr_text.substr(0, end), limits.output_lines));
  for (const ServiceError::Log& log : error.logs()) {
    AppendField(out, "log", absl::StrCat(log.path(), ":\n", last(log.tail(), limits.log_lines)));
  }
  AppendField(out, "command",
              internal::ShellJoin({error.command().begin(), error.command().end()}));
  std::vector<std::string_view> said = {error.summary()};
  for (const ServiceError& attempt : error.attempts()) {
    if (std::ranges::count(said, attempt.summary()) == 0)
      AppendField(out, "also", said.emplace_back(attempt.summary()));
  }
  AppendField(out, "report", error.report());
  AppendField(out, "hint", error.hint());
  return out;
}

}  // namespace

std::string Render(const ServiceError& error) { return RenderWithin(error, {}); }

std::string internal::RenderInFull(const ServiceError& error) {
  return RenderWithin(error, {SIZE_MAX, SIZE_MAX, SIZE_MAX, SIZE_MAX});
}

}  // namespace spotter
