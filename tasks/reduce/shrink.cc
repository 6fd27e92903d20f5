#include "tasks/reduce/shrink.h"

#include <algorithm>
#include <filesystem>
#include <vector>

#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "supervisor/error/errors.h"
#include "supervisor/host/cpu.h"
#include "supervisor/process/paths.h"
#include "tasks/reduce/interesting/signature.h"

namespace spotter::tasks {

// More jobs would mostly try candidates that an earlier success has made useless.
constexpr int kMaxJobs = 8;

std::string PackageOfOpt(const std::string& opt) {
  std::string suffix;
  RE2::PartialMatch(opt, R"((-\d+)(?:/bin/opt)?$)", &suffix);
  return "llvm" + suffix;
}

Reducer FindReducer(const std::string& opt, const Trials& trials) {
  if (opt.empty()) return {trials.Find("cvise"), "C-Vise", "cvise"};
  // Each llvm-reduce writes its own version's IR, so only the one beside `opt` will do.
  std::filesystem::path path = opt;
  path.replace_filename(
      absl::StrCat("llvm-reduce", absl::StripPrefix(path.filename().string(), "opt")));
  return {trials.Find(path), "llvm-reduce", PackageOfOpt(opt)};
}

absl::Status Shrink(const Reducer& reducer, absl::Duration time, const Trials& trials,
                    Isolated& failure) {
  Reproducer& reproducer = failure.reproducer;
  const std::string name = reproducer.file_name();
  std::vector<std::string> job = {failure.trial.signature, absl::FormatDuration(failure.limit),
                                  trials.PathOf("best"), name};
  job.insert(job.end(), reproducer.command.begin(), reproducer.command.end());
  RETURN_IF_ERROR(trials.Write("job", absl::StrJoin(job, std::string_view("\0", 1))));
  RETURN_IF_ERROR(trials.Write("best", reproducer.input));
  RETURN_IF_ERROR(trials.Write(name, reproducer.input));
  // C-Vise hands the test's path to a shell, and puts a socket in TMPDIR. So both get a path that
  // is short and plain, wherever Spotter is installed and whatever TMPDIR is.
  const std::string test = trials.ShortPath() + "/interesting";
  std::error_code error;
  std::filesystem::create_symlink(internal::HelperPath("spotter-interesting"), test, error);

  const std::string jobs =
      absl::StrCat(std::min(internal::InspectCpus(trials.variables()).report.count(), kMaxJobs));
  std::vector<std::string> command = {reducer.path, "--tidy", "--n", jobs, test, name};
  if (reproducer.extension == ".ll") {
    command = {reducer.path, "--test=" + test, "-j", jobs, "--in-place", name};
    // Newer versions run optimisation passes in their own process, where the bug would stop them.
    ASSIGN_OR_RETURN(const Trial listed,
                     trials.Run({reducer.path, "--print-delta-passes", "--test=" + test, name}));
    if (absl::StrContains(listed.output, "ir-passes"))
      command.emplace_back("--skip-delta-passes=ir-passes");
  }
  const auto show_size = [&] {
    trials.Say(absl::StrCat(reducer.name, ": ",
                            std::filesystem::file_size(trials.PathOf("best"), error), " of ",
                            reproducer.input.size(), " bytes left"));
  };
  const absl::StatusOr<Trial> run = trials.Run(
      command,
      {.limit = time,
       .more_variables = {{kJobVariable, trials.PathOf("job")}, {"TMPDIR", trials.ShortPath()}},
       .on_tick = show_size});
  // A reducer that finishes has also tidied its result, which may have made it a little longer.
  const bool finished = run.ok() && run->exit_code == 0;
  ASSIGN_OR_RETURN(reproducer.input, trials.Read(finished ? name : "best"));
  if (!run.ok() || finished) return run.status();

  if (run->signature == kHangSignature) {
    return internal::ToStatus(internal::NewError(ServiceError::CALL, ServiceError::TIMED_OUT,
                                                 reducer.name + " ran out of time"));
  }
  const std::string_view said = absl::StripAsciiWhitespace(run->output);
  return internal::ToStatus(internal::NewError(
      ServiceError::CALL, ServiceError::REJECTED,
      absl::StrCat(reducer.name, run->signature.empty() ? " gave up: " : " crashed: ",
                   internal::Abbreviate(said.substr(said.rfind('\n') + 1), 200))));
}

}  // namespace spotter::tasks
