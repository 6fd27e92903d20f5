#include "tasks/replay/replayer.h"

#include <algorithm>
#include <filesystem>
#include <memory>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "supervisor/env/registry.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/log.h"
#include "supervisor/launch/crash_reporter.h"
#include "supervisor/process/paths.h"
#include "supervisor/recovery/episode.h"
#include "supervisor/report/stack_text.h"
#include "tasks/replay/minimize.h"

namespace spotter::tasks {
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
  for (const EnvironmentSpec& spec : ListEnvironments())
    std::ranges::copy(spec.program.recorded_variables,
                      std::back_inserter(program.recorded_variables));
  return program;
}

absl::Duration ParseTimeout(const std::string& text, absl::Duration otherwise) {
  absl::Duration parsed;
  return absl::ParseDuration(text, &parsed) ? parsed : otherwise;
}

absl::Status PlayEpisode(const std::shared_ptr<internal::Restarter>& restarter,
                         const CrashReport& report, const std::vector<int>& entries) {
  const CrashReport::Episode& recorded = report.episode();
  internal::RecoveryLog none;
  internal::Episode episode(restarter, std::make_shared<Benchmark>(recorded.benchmark()),
                            recorded.action_space(), internal::StartOf(recorded), none);
  for (const int index : entries) {
    const CrashReport::Episode::Entry& entry = recorded.entries(index);
    if (entry.has_parameter()) {
      RETURN_IF_ERROR(episode.SendParameter(entry.parameter()).status());
      continue;
    }
    ASSIGN_OR_RETURN(const internal::Episode::Stepped step, episode.Step({entry.action()}, {}));
    if (step.reply.end_of_session()) break;
  }
  if (report.error().method() == "ForkSession") return episode.Fork(restarter, none).status();
  return episode.Step({}, {recorded.observations().begin(), recorded.observations().end()})
      .status();
}

bool FailsTheSameWay(const absl::Status& outcome, const ServiceError& expected,
                     internal::Builds builds) {
  const ServiceError error = GetServiceError(outcome);
  // A busy loop is caught at a different place each time.
  if (expected.cause() == ServiceError::TIMED_OUT)
    return error.cause() == expected.cause() && error.phase() == expected.phase();
  return !outcome.ok() &&
         internal::FailureKey(error, builds) == internal::FailureKey(expected, builds);
}

}  // namespace

Replayer::Replayer(const internal::LoadedReport& loaded, ReplayOptions options)
    : loaded_(loaded), program_(ProgramOf(loaded.report.launch())), options_(std::move(options)) {
  const CrashReport::Launch& launch = loaded.report.launch();
  if (!options_.command.empty()) {
    program_.command = options_.command;
    program_.directory.clear();
  }
  ServiceOptions& service = options_.service;
  service.crash_reports = false;
  service.recovery.enabled = false;
  service.start_timeout =
      options_.start_timeout.value_or(ParseTimeout(launch.start_timeout(), service.start_timeout));
  service.call_timeout =
      options_.call_timeout.value_or(ParseTimeout(launch.call_timeout(), service.call_timeout));
  const uint64_t memory_limit = service.resources.memory_limit;
  service.resources = {.gpus = std::max(launch.gpus(), 1),
                       .cpus = launch.cpus(),
                       .display = launch.display(),
                       .memory_limit = memory_limit > 0 ? memory_limit : launch.memory_limit()};
  if (launch.forced_grpc()) service.transport = Transport::kGrpc;
  if (service.device == Device::kAuto && launch.device() == "cuda") service.device = Device::kCuda;
  if (service.device == Device::kAuto &&
      loaded.report.error().placement().device() == Placement::CPU)
    service.device = Device::kCpu;
  for (const auto& [name, value] : launch.variables()) {
    if (internal::HarmlessVariables(program_).contains(name)) service.variables[name] = value;
  }
}

absl::Status Replayer::CheckTrust() const {
  if (!loaded_.in_own_store && !options_.trust) {
    return internal::UsageError(
        loaded_.path + " is not in your own store, so nothing was run",
        "Its command, flags, benchmark and parameters can all run code as you. "
        "If you trust them, add " +
            internal::OptionName("trust") + ".");
  }
  if (const auto& withheld = loaded_.report.launch().withheld_variables(); !withheld.empty()) {
    internal::Log(LogLevel::kWarning,
                  absl::StrCat("the host had changed ", absl::StrJoin(withheld, ", "),
                               ". Reports hold no such values: set them yourself if they matter."));
  }
  return absl::OkStatus();
}

ReplayResult Replayer::Run() {
  std::vector<int> entries = AllEntries();
  ReplayResult result{.recorded = loaded_.report.error(), .outcome = Play(entries)};
  // The report may come from another build of the service.
  result.reproduced = FailsTheSameWay(result.outcome, result.recorded, internal::Builds::kAny);
  if (result.reproduced && options_.minimize) {
    const ServiceError failure = GetServiceError(result.outcome);
    int trials = 0;
    result.error = Minimize(entries, [&](const std::vector<int>& fewer) -> absl::StatusOr<bool> {
      if (options_.on_progress)
        options_.on_progress(
            absl::StrCat("trial ", ++trials, ": ", entries.size(), " actions left"));
      absl::Status outcome = Play(fewer);
      if (internal::CauseOf(outcome) == ServiceError::CANCELLED) return outcome;
      return FailsTheSameWay(outcome, failure, internal::Builds::kSame);
    });
    // The shortest episode is played once more, to store a report that is worth passing on.
    options_.service.crash_reports = true;
    if (const absl::Status again = Play(entries);
        FailsTheSameWay(again, result.recorded, internal::Builds::kAny))
      result.outcome = again;
  }
  for (const int index : entries) {
    const CrashReport::Episode::Entry& entry = loaded_.report.episode().entries(index);
    if (entry.has_action()) result.actions.push_back(entry.name());
  }
  return result;
}

std::vector<int> Replayer::AllEntries() const {
  std::vector<int> entries(loaded_.report.episode().entries_size());
  std::iota(entries.begin(), entries.end(), 0);
  return entries;
}

absl::StatusOr<std::shared_ptr<internal::Restarter>> Replayer::StartService() const {
  const std::string address = program_.command.empty() ? loaded_.report.launch().address() : "";
  ASSIGN_OR_RETURN(auto launcher, internal::Launcher::Create(
                                      {.program = program_, .address = address}, options_.service));
  return internal::Restarter::Start(std::move(launcher), options_.service.device);
}

absl::Status Replayer::Play(const std::vector<int>& entries) const {
  ASSIGN_OR_RETURN(const auto restarter, StartService());
  if (loaded_.report.has_episode())
    RETURN_IF_ERROR(PlayEpisode(restarter, loaded_.report, entries));
  // Ending the session may be what fails.
  RETURN_IF_ERROR(restarter->current().service->Check());
  return restarter->Stop();
}

}  // namespace spotter::tasks

namespace spotter {

absl::StatusOr<ReplayResult> ReplayCrash(const std::string& report, const ReplayOptions& options) {
  ASSIGN_OR_RETURN(const internal::LoadedReport loaded, internal::LoadReport(report));
  tasks::Replayer replayer(loaded, options);
  RETURN_IF_ERROR(replayer.CheckTrust());
  return replayer.Run();
}

}  // namespace spotter
