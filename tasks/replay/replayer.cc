#include "tasks/replay/replayer.h"

#include <algorithm>
#include <filesystem>
#include <memory>
#include <numeric>

#include "base/status_macros.h"
#include "supervisor/launch/crash_reporter.h"
#include "supervisor/process/paths.h"
#include "supervisor/recovery/episode.h"

namespace spotter::cli {
namespace {

namespace fs = std::filesystem;

// The report may come from another machine or another install.
Program ProgramOf(const CrashReport::Launch& launch) {
  Program program{.command = {launch.command().begin(), launch.command().end()},
                  .gpu_use = launch.uses_no_gpu() ? GpuUse::kNever : GpuUse::kUnknown,
                  .log_files = {launch.log_files().begin(), launch.log_files().end()}};
  std::error_code error;
  if (fs::is_directory(launch.directory(), error)) program.directory = launch.directory();
  if (const fs::path path = program.command.empty() ? "" : program.command.front();
      path.parent_path().string().ends_with("libexec/spotter") && !fs::exists(path, error)) {
    program.command.front() = internal::HelperPath(path.filename().string());
  }
  return program;
}

void ReadTimeout(const std::string& text, absl::Duration& timeout) {
  if (absl::Duration parsed; absl::ParseDuration(text, &parsed)) timeout = parsed;
}

absl::Status PlayEpisode(const std::shared_ptr<internal::Restarter>& restarter,
                         const CrashReport& report, const std::vector<int>& entries) {
  const CrashReport::Episode& recorded = report.episode();
  internal::RecoveryLog none;
  internal::Episode episode(restarter, std::make_shared<Benchmark>(recorded.benchmark()),
                            recorded.action_space(), none);
  for (const int index : entries) {
    const CrashReport::Episode::Entry& entry = recorded.entries(index);
    if (entry.has_parameter()) {
      RETURN_IF_ERROR(episode.SendParameter(entry.parameter()).status());
      continue;
    }
    ASSIGN_OR_RETURN(const compiler_gym::StepReply reply, episode.Step({entry.action()}, {}));
    if (reply.end_of_session()) break;
  }
  if (report.error().method() == "ForkSession") return episode.Fork(restarter, none).status();
  return episode.Step({}, {recorded.observations().begin(), recorded.observations().end()})
      .status();
}

}  // namespace

Replayer::Replayer(const CrashReport& report, const Flags& flags)
    : report_(report), program_(ProgramOf(report.launch())), options_(flags.service) {
  const CrashReport::Launch& launch = report.launch();
  if (!flags.program.empty()) {
    program_.command = flags.program;
    program_.directory.clear();
  }
  options_.crash_reports = false;
  options_.recovery.enabled = false;
  if (!flags.start_timeout) ReadTimeout(launch.start_timeout(), options_.start_timeout);
  if (!flags.call_timeout) ReadTimeout(launch.call_timeout(), options_.call_timeout);
  options_.resources = {.gpus = std::max(launch.gpus(), 1),
                        .cpus = launch.cpus(),
                        .display = launch.display(),
                        .memory_limit = options_.resources.memory_limit > 0
                                            ? options_.resources.memory_limit
                                            : launch.memory_limit()};
  if (launch.forced_grpc()) options_.transport = Transport::kGrpc;
  if (options_.device == Device::kAuto && launch.device() == "cuda")
    options_.device = Device::kCuda;
  if (options_.device == Device::kAuto && report.error().placement().device() == Placement::CPU) {
    options_.device = Device::kCpu;
  }
  for (const auto& [name, value] : launch.variables()) {
    if (internal::IsHarmlessVariable(name)) options_.variables[name] = value;
  }
}

std::vector<int> Replayer::AllEntries() const {
  std::vector<int> entries(report_.episode().entries_size());
  std::iota(entries.begin(), entries.end(), 0);
  return entries;
}

absl::Status Replayer::Play(const std::vector<int>& entries) const {
  const std::string address = program_.command.empty() ? report_.launch().address() : "";
  ASSIGN_OR_RETURN(auto launcher,
                   internal::Launcher::Create({.program = program_, .address = address}, options_));
  ASSIGN_OR_RETURN(const auto restarter,
                   internal::Restarter::Start(std::move(launcher), options_.device));
  if (report_.has_episode()) RETURN_IF_ERROR(PlayEpisode(restarter, report_, entries));
  // Ending the session may be what fails.
  RETURN_IF_ERROR(restarter->current().service->Check());
  return restarter->Stop();
}

}  // namespace spotter::cli
