// The text of repro.sh and report.md.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"
#include "tasks/reduce/trials.h"

namespace spotter::tasks {

// Hides the user's name, the host's name and home directories in text.
class Anonymizer {
 public:
  Anonymizer();

  // Replaces their letters with "x". The length stays the same, so a string in IR stays valid.
  std::string Hide(std::string text) const;

 private:
  // The names are in lower case.
  std::vector<std::string> names_;
};

struct BugReport {
  // Its command starts with a program's name, if that is on PATH.
  Reproducer reproducer;
  // For a hang: how long the script waits.
  std::optional<absl::Duration> timeout;
  // What the compiler prints of its version, and as it fails.
  std::string version;
  std::string output;
  // The stack from the crash report, for a compiler that prints none.
  std::string stack;
  // The kernel and the C library.
  std::string system;
};

std::string ScriptText(const BugReport& bug);
std::string MarkdownText(const BugReport& bug, const Anonymizer& anonymizer);

}  // namespace spotter::tasks
