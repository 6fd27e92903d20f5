// Runs stock compilers and reducers for ReduceCrash().

#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/unique_fd.h"
#include "supervisor/guest/wait.h"
#include "supervisor/process/variables.h"
#include "tasks/reduce/reduce.h"

namespace spotter::tasks {

// A stock compiler's command, and an input on which it may fail.
struct Reproducer {
  std::string file_name() const { return "reduced" + extension; }

  // The input's name is added at the end.
  std::vector<std::string> command;
  // ".ll", ".bc", ".i" or ".ii".
  std::string extension;
  std::string input;
};

struct Trial {
  // See signature.h. It is empty if the program neither crashed nor hung.
  std::string signature;
  int exit_code = -1;
  // The start of the program's stdout and stderr together.
  std::string output;
  absl::Duration took;
};

struct TrialOptions {
  // A program that runs for longer is killed, and counts as hung.
  absl::Duration limit = absl::InfiniteDuration();
  internal::Variables more_variables;
  // Empty means the scratch directory.
  std::string directory;
  // Lets LLVM name every frame of a crash, which takes far longer than the crash itself.
  bool symbolize = false;
  // Is called several times a second while the program runs.
  std::function<void()> on_tick;
};

// Owns a scratch directory, and the time that is left. Not thread-safe.
class Trials {
 public:
  // `options` must outlive the result. A `memory_limit` of 0 means none.
  static absl::StatusOr<std::unique_ptr<Trials>> Create(const ReduceOptions& options,
                                                        uint64_t memory_limit);
  Trials(const Trials&) = delete;
  Trials& operator=(const Trials&) = delete;
  ~Trials();

  // Leaves nothing running. Fails with CANCELLED, or with TIMED_OUT once the time is up.
  absl::StatusOr<Trial> Run(const std::vector<std::string>& command,
                            const TrialOptions& options = {}) const;
  absl::StatusOr<Trial> Try(const Reproducer& reproducer, absl::Duration limit) const;

  // From now on, only a trial's own limit ends it. This lets a result be checked before it is kept.
  void IgnoreDeadline() { deadline_ = internal::Deadline(absl::InfiniteDuration()); }
  const internal::Deadline& deadline() const { return deadline_; }

  const internal::Variables& variables() const { return variables_; }

  // Another name for the scratch directory, which is short and needs no quoting.
  std::string ShortPath() const;
  // The next three methods take the name of a file in the scratch directory.
  std::string PathOf(std::string_view name) const;
  absl::Status Write(std::string_view name, std::string_view contents) const;
  absl::StatusOr<std::string> Read(std::string_view name) const;

  // Returns the program's path, or "" if it is not installed.
  std::string Find(const std::string& program) const;
  void Say(std::string_view progress) const;

 private:
  Trials(const ReduceOptions& options, uint64_t memory_limit);

  const ReduceOptions& options_;
  const uint64_t memory_limit_;
  internal::Deadline deadline_;
  internal::Variables variables_;
  std::string scratch_;
  // If this process is killed, the lock's release lets a later one remove the directory.
  UniqueFd scratch_lock_;
};

}  // namespace spotter::tasks
