#include "tasks/arguments.h"

#include <unistd.h>

#include <filesystem>

#include "absl/strings/match.h"
#include "base/status_macros.h"
#include "supervisor/error/errors.h"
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
    ASSIGN_OR_RETURN(spec, FindEnvironment(id));
  }
  if (compiler && spec.compiler.empty()) {
    return internal::UsageError(internal::OptionName("compiler") +
                                " is for gcc-v0 and llvm-v0, which Spotter starts itself");
  }
  if (compiler) spec.program.command.push_back("--compiler=" + *compiler);
  if (maximize) spec.rewards = {{*maximize, *maximize, RewardSpace::Goal::kMaximize}};
  if (minimize) spec.rewards = {{*minimize, *minimize, RewardSpace::Goal::kMinimize}};
  std::error_code error;
  for (const std::string& file : log_files)
    spec.program.log_files.push_back(std::filesystem::absolute(file, error));

  if (episodes.benchmark) return absl::OkStatus();
  if (benchmark && !LooksLikeUri(*benchmark)) {
    ASSIGN_OR_RETURN(episodes.benchmark, BenchmarkFromSource(*benchmark, compiler_flags));
  } else if (!compiler_flags.empty()) {
    return internal::UsageError("--cflags needs a file or a directory as the benchmark");
  } else if (benchmark) {
    episodes.benchmark = BenchmarkFromUri(*benchmark);
  }
  return absl::OkStatus();
}

}  // namespace spotter::tasks
