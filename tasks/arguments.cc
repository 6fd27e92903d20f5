#include "tasks/arguments.h"

#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "base/status_macros.h"
#include "proto/frame.h"
#include "supervisor/env/lookup.h"
#include "supervisor/error/errors.h"
#include "supervisor/model/file_uri.h"
#include "supervisor/spotter.h"

namespace spotter::tasks {

bool LooksLikeUri(const std::string& text) {
  if (absl::StrContains(text, "://")) return true;
  const std::string_view dataset = std::string_view(text).substr(0, text.find('/'));
  const std::string_view stem = dataset.substr(0, dataset.find_last_not_of("0123456789") + 1);
  return stem != dataset && stem.ends_with("-v") && access(text.c_str(), F_OK) != 0;
}

void Arguments::ApplyTimeouts() {
  service.start_timeout = start_timeout.value_or(service.start_timeout);
  service.call_timeout = call_timeout.value_or(service.call_timeout);
  tune.cut_off_slow_candidates = !call_timeout;
}

absl::Status Arguments::Resolve() {
  ApplyTimeouts();
  spec = {.program = {command}, .address = address};
  if (!id.empty()) {
    ASSIGN_OR_RETURN(spec, internal::LookUpEnvironment(id, {compiler, service.variables}));
  }
  if (compiler && spec.compiler.empty()) {
    return internal::UsageError(internal::OptionName("compiler") +
                                " is for gcc-v0 and llvm-v0, which Spotter starts itself");
  }
  if (compiler) spec.program.command.push_back("--compiler=" + *compiler);
  RETURN_IF_ERROR(ChooseGoalAndReward());
  std::error_code error;
  for (const std::string& file : log_files)
    spec.program.log_files.push_back(std::filesystem::absolute(file, error));
  return episodes.benchmark ? absl::OkStatus() : ReadBenchmark();
}

absl::Status Arguments::ChooseGoalAndReward() {
  if (is_search && optimize_for == Goal::kUnstated && spec.speed && minimize == spec.speed->reward)
    optimize_for = Goal::kSpeed;
  if (optimize_for == Goal::kSpeed) {
    std::vector<RewardSpace> usual = spec.rewards;
    ASSIGN_OR_RETURN(spec, OptimizeForSpeed(std::move(spec)));
    // An episode's reward runs the program only if the user has asked for that reward.
    if (!is_search) spec.rewards = std::move(usual);
  }
  if (!maximize && !minimize) return absl::OkStatus();
  const std::string name = maximize.value_or(minimize.value_or(""));
  RewardSpace chosen{name, name,
                     maximize ? RewardSpace::Goal::kMaximize : RewardSpace::Goal::kMinimize};
  // The observation Runtime is a list, and the reward of that name knows which number to read.
  for (const RewardSpace& known : spec.rewards) {
    if (known.name == name && known.scale_from.empty()) chosen.observation = known.observation;
  }
  spec.rewards = {chosen};
  return absl::OkStatus();
}

absl::Status Arguments::ReadBenchmark() {
  if (!benchmark || LooksLikeUri(*benchmark)) {
    if (!compiler_flags.empty())
      return internal::UsageError("--cflags needs a file or a directory as the benchmark");
    if (!other_sources.empty() || !args.empty() || stdin_file || !input_files.empty())
      return internal::UsageError(
          "--source, --args, --stdin and --input need a file as the benchmark");
    if (benchmark) {
      ASSIGN_OR_RETURN(episodes.benchmark, internal::ReadFileUri(BenchmarkFromUri(*benchmark)));
    }
    return absl::OkStatus();
  }
  RunInputs inputs{.args = args, .files = input_files};
  if (stdin_file) {
    std::optional<std::string> bytes = ReadFile(*stdin_file, frames::kMaxPayloadBytes);
    if (!bytes) {
      return internal::UsageError(absl::StrCat("cannot read ", *stdin_file, ": ", ErrnoText(errno)),
                                  "--stdin takes a file, whose bytes the program reads.");
    }
    inputs.standard_input = *std::move(bytes);
  }
  std::vector<std::string> sources = other_sources;
  sources.insert(sources.begin(), *benchmark);
  ASSIGN_OR_RETURN(episodes.benchmark, BenchmarkFromSources(sources, compiler_flags, inputs));
  return absl::OkStatus();
}

}  // namespace spotter::tasks
