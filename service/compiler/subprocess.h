// Runs the compilers, and the programs that they build. Thread-safe.

#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/shortage.h"

namespace spotter::compiler {

using Path = std::filesystem::path;

// Whether the machine caused an error, and not the benchmark. Such an error must reach the client,
// and never become a verdict.
inline bool IsHostFault(const absl::Status& status) {
  return status.message().starts_with(kHostFaultPrefix);
}

absl::Status HostFault(std::string_view what);
// Returns the host fault for a system call that failed to `attempt` something ("read a.o").
absl::Status HostFault(std::string_view attempt, int error_number);

// A new directory, which is removed with this object. Every error is a host fault.
class Scratch {
 public:
  static absl::StatusOr<Scratch> Create(const Path& parent);
  Scratch(Scratch&& other) noexcept { path_.swap(other.path_); }
  ~Scratch();

  const Path& path() const { return path_; }
  // Makes the directories that `name` needs.
  absl::StatusOr<Path> Write(const std::string& name, std::string_view contents) const;
  absl::StatusOr<std::string> Read(const std::string& name) const;

 private:
  explicit Scratch(Path path) : path_(std::move(path)) {}

  Path path_;
};

struct Command {
  // The program's path, then its arguments. No shell is involved.
  std::vector<std::string> words;
  absl::Duration timeout;
  // The program's TMPDIR, if not empty, so that a killed program leaves no files elsewhere.
  Path scratch;
  // The working directory. Empty means the service's own.
  Path directory;
  // The program is a benchmark, and not a tool. It may print anything, and may end in any way.
  bool is_benchmark = false;
  // Files that the service wrote for the program. Run() returns a host fault if one is missing
  // afterwards, even if the program succeeded.
  std::vector<Path> inputs;
  Path standard_input = "/dev/null";
};

struct Outcome {
  bool succeeded() const { return exit_code == 0; }
  // Such as "exited with code 1".
  std::string Ending() const;

  // Empty if the program was killed.
  std::optional<int> exit_code;
  int signal = 0;
  bool timed_out = false;
  // The first 64 MiB of stdout and of stderr.
  std::string out;
  std::string err;
  absl::Duration took;
};

// Runs a command in the C locale, and then kills what is left of its process group. A tool that
// cannot be executed exits with 127, as it would under a shell. The error is a host fault, or
// FAILED_PRECONDITION for a benchmark that cannot be executed.
absl::StatusOr<Outcome> Run(const Command& command);

// The absolute path of a program, which is looked up on PATH if it has no slash.
std::optional<std::string> FindProgram(const std::string& name);

// Prints the error as the service's last words, and exits with 1.
[[noreturn]] void ExitWithError(const absl::Status& status);

// Exits with a message that the supervisor diagnoses as a missing dependency. `kind` is "program"
// or "library". Call it only before ServiceMain() has started to serve.
[[noreturn]] void ExitMissingDependency(std::string_view kind, std::string_view what,
                                        std::string_view fix);

}  // namespace spotter::compiler
