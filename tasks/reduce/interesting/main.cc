// Usage: spotter-interesting [CANDIDATE]
//
// Exits with 0 if the candidate fails as its job says (see signature.h). llvm-reduce names the
// candidate, and C-Vise leaves it in the current directory.

#include <fcntl.h>
#include <sys/file.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/io.h"
#include "base/unique_fd.h"
#include "service/compiler/subprocess.h"
#include "tasks/reduce/interesting/signature.h"

namespace spotter::tasks {
namespace {

namespace fs = std::filesystem;

// The reducer may be killed at any moment, so the best candidate is always kept as a whole file.
void KeepIfSmallest(const fs::path& candidate, const fs::path& best, const char* job_path) {
  const UniqueFd lock(open(job_path, O_RDONLY | O_CLOEXEC));
  flock(lock.get(), LOCK_EX);
  std::error_code error;
  const fs::path draft = best.string() + ".new";
  if (fs::file_size(candidate, error) <= fs::file_size(best, error) &&
      fs::copy_file(candidate, draft, fs::copy_options::overwrite_existing, error)) {
    fs::rename(draft, best, error);
  }
}

bool IsInteresting(const char* job_path, const char* named_candidate) {
  enum Field { kSignature, kLimit, kBest, kName, kCommand };
  const std::string text = ReadFile(job_path).value_or("");
  const std::vector<std::string> job = absl::StrSplit(text, '\0');
  compiler::Command command;
  if (job.size() <= kCommand || !absl::ParseDuration(job[kLimit], &command.timeout)) return false;
  const std::string candidate = named_candidate ? named_candidate : job[kName];

  // Reducers offer the same candidate many times, so each verdict is remembered in a file.
  const std::string memo = absl::StrCat(
      job_path, "-", std::hash<std::string>()(text + ReadFile(candidate).value_or("")));
  if (const std::string verdict = ReadFile(memo).value_or(""); !verdict.empty())
    return verdict == "1";

  command.words.assign(job.begin() + kCommand, job.end());
  command.words.push_back(candidate);
  const absl::StatusOr<compiler::Outcome> outcome = compiler::Run(command);
  if (!outcome.ok()) return false;
  const bool interesting =
      job[kSignature] ==
      (outcome->timed_out ? kHangSignature : CrashSignature(outcome->signal, outcome->err));
  if (interesting) KeepIfSmallest(candidate, job[kBest], job_path);
  std::ofstream(memo) << interesting;
  return interesting;
}

}  // namespace
}  // namespace spotter::tasks

int main(int argc, char** argv) {
  const char* job = getenv(spotter::tasks::kJobVariable);
  return job && spotter::tasks::IsInteresting(job, argc > 1 ? argv[1] : nullptr) ? 0 : 1;
}
