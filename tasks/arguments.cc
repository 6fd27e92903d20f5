#include "tasks/arguments.h"

#include <unistd.h>

#include <filesystem>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "supervisor/error/errors.h"

namespace spotter::cli {

bool LooksLikeUri(const std::string& text) {
  if (absl::StrContains(text, "://")) return true;
  const std::string_view dataset = std::string_view(text).substr(0, text.find('/'));
  const std::string_view stem = dataset.substr(0, dataset.find_last_not_of("0123456789") + 1);
  return stem != dataset && stem.ends_with("-v") && access(text.c_str(), F_OK) != 0;
}

absl::StatusOr<EnvironmentSpec> FindSpec(const Flags& flags) {
  if (flags.spec) return *flags.spec;
  EnvironmentSpec spec{.program = {flags.program}, .address = flags.address};
  if (!flags.id.empty()) {
    ASSIGN_OR_RETURN(spec, FindEnvironment(flags.id));
  }
  if (flags.compiler) {
    if (!flags.id.starts_with("gcc-") && !flags.id.starts_with("llvm-"))
      return internal::UsageError(
          "--compiler is for gcc-v0 and llvm-v0, which Spotter starts itself");
    spec.program.command.push_back("--compiler=" + *flags.compiler);
  }
  if (flags.maximize)
    spec.rewards = {{*flags.maximize, *flags.maximize, RewardSpace::Goal::kMaximize}};
  if (flags.minimize)
    spec.rewards = {{*flags.minimize, *flags.minimize, RewardSpace::Goal::kMinimize}};
  for (const std::string& file : flags.log_files) {
    std::error_code error;
    spec.program.log_files.push_back(std::filesystem::absolute(file, error));
  }
  return spec;
}

absl::StatusOr<std::optional<Benchmark>> FindBenchmark(const Flags& flags) {
  if (flags.loaded_benchmark) return flags.loaded_benchmark;
  if (!flags.compiler_flags.empty() && (!flags.benchmark || LooksLikeUri(*flags.benchmark)))
    return internal::UsageError("--cflags needs a file or a directory as the benchmark");
  if (!flags.benchmark) return std::nullopt;
  if (LooksLikeUri(*flags.benchmark)) return BenchmarkFromUri(*flags.benchmark);
  ASSIGN_OR_RETURN(Benchmark benchmark,
                   BenchmarkFromSource(*flags.benchmark, flags.compiler_flags));
  return benchmark;
}

absl::StatusOr<EpisodeOptions> FindEpisodeOptions(const Flags& flags) {
  EpisodeOptions episodes{
      .action_space = flags.action_space, .observation_space = "", .reward_space = ""};
  ASSIGN_OR_RETURN(episodes.benchmark, FindBenchmark(flags));
  return episodes;
}

absl::StatusOr<Target> OpenTarget(const Flags& flags) {
  ASSIGN_OR_RETURN(EnvironmentSpec spec, FindSpec(flags));
  ASSIGN_OR_RETURN(const EpisodeOptions episodes, FindEpisodeOptions(flags));
  ASSIGN_OR_RETURN(Environment environment, Make(spec, flags.service, episodes));
  return Target{std::move(spec), std::move(environment)};
}

std::string DescribePlacement(const Placement& placement) {
  if (placement.device() == Placement::UNKNOWN) return "chosen by whoever started the service";
  std::string text = placement.device() == Placement::CUDA ? "CUDA" : "CPU";
  // As much of a UUID as tells GPUs apart, and as CUDA_VISIBLE_DEVICES would take.
  for (const std::string& gpu : placement.gpus()) absl::StrAppend(&text, ", ", gpu.substr(0, 12));
  absl::StrAppend(&text, ", ", placement.threads(),
                  placement.threads() == 1 ? " thread" : " threads");
  if (!placement.pinned_cpus().empty())
    absl::StrAppend(&text, " on CPU ", absl::StrJoin(placement.pinned_cpus(), ","));
  if (placement.software_display()) {
    text += ", a private Xvfb";
  } else if (!placement.display().empty()) {
    absl::StrAppend(&text, ", display ", placement.display());
  }
  return text + (placement.driver_hidden() ? ", with the CUDA driver hidden" : "");
}

}  // namespace spotter::cli
