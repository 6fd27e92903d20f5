#include "base/shortage.h"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace spotter {
namespace {

constexpr std::pair<int, std::string_view> kShortages[] = {
    {ENOSPC, "No space left on device"},
    {EDQUOT, "Disk quota exceeded"},
    {ENFILE, "Too many open files in system"},
    {EMFILE, "Too many open files"},
    // The loader has no text for this number.
    {EMFILE, "cannot open shared object file: Error 24"},
    {EAGAIN, "Resource temporarily unavailable"},
    // Python leaves out the number.
    {EAGAIN, "can't start new thread"},
};

// Whether `words` are the whole reason in a message, as in "write: WORDS" or "[Errno 28] WORDS: x",
// and not a phrase that it happens to hold.
bool GivesAsReason(std::string_view line, std::string_view words) {
  const size_t at = line.rfind(words);
  if (at == line.npos) return false;
  const std::string_view before = absl::StripSuffix(line.substr(0, at), "'");
  const std::string_view after = absl::StripPrefix(line.substr(at + words.size()), "'");
  return (before.ends_with(": ") || before.ends_with("] ") || before.ends_with('(')) &&
         (after.empty() || absl::StrContains(":.)", after.front()));
}

// A non-blocking read also gives EAGAIN, so that error counts only if something was being started.
bool SpeaksOfStarting(std::string_view line) {
  constexpr std::string_view kWords[] = {"thread",       "fork",       "spawn",       "exec",
                                         "cannot start", "cannot run", "system_error"};
  return std::ranges::any_of(
      kWords, [&](std::string_view word) { return absl::StrContainsIgnoreCase(line, word); });
}

}  // namespace

std::optional<Shortage> FindShortage(std::string_view text) {
  std::optional<Shortage> last;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    // Compilers and tracebacks indent the source code that they quote.
    if (line.starts_with(' ') || line.starts_with('\t')) continue;
    for (const auto& [number, words] : kShortages) {
      if (!GivesAsReason(line, words) || (number == EAGAIN && !SpeaksOfStarting(line))) continue;
      last = {number, line};
      break;
    }
  }
  return last;
}

}  // namespace spotter
