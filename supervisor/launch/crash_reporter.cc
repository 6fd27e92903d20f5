#include "supervisor/launch/crash_reporter.h"

#include <gnu/libc-version.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "base/version.h"
#include "supervisor/error/diagnose_refusal.h"
#include "supervisor/guest/log.h"
#include "supervisor/launch/start.h"
#include "supervisor/report/stack_text.h"
#include "supervisor/report/store.h"

namespace spotter::internal {
namespace {

namespace fs = std::filesystem;

void DescribeVariables(const Program& program, const VariableChanges& changes,
                       CrashReport::Launch& launch) {
  const std::set<std::string> harmless = HarmlessVariables(program);
  for (const std::string& name : harmless) {
    std::optional<std::string> value;
    if (const char* inherited = getenv(name.c_str())) value = inherited;
    if (const auto changed = changes.find(name); changed != changes.end()) value = changed->second;
    if (value) (*launch.mutable_variables())[name] = ValidUtf8(*value);
  }
  for (const auto& [name, value] : changes) {
    if (!harmless.contains(name)) launch.add_withheld_variables(ValidUtf8(name));
  }
}

bool ServiceWasAtFault(const ServiceError& error) {
  constexpr ServiceError::Cause kOurOwnDoing[] = {ServiceError::USAGE, ServiceError::CANCELLED,
                                                  ServiceError::CLOSED, ServiceError::SYSTEM};
  const bool never_reached = error.cause() == ServiceError::UNREACHABLE &&
                             error.phase() == ServiceError::START && error.command().empty();
  return error.phase() != ServiceError::PLACE && !never_reached &&
         std::ranges::count(kOurOwnDoing, error.cause()) == 0;
}

bool Repeats(const ServiceError& error, const ServiceError& earlier) {
  return error.summary() == earlier.summary() &&
         std::ranges::equal(error.actions(), earlier.actions()) &&
         FailureKey(error) == FailureKey(earlier);
}

CrashReport FillIn(CrashReport report, const ServiceError& error, const CallContext& context) {
  *report.mutable_error() = error;
  if (context.timeout)
    report.mutable_launch()->set_call_timeout(absl::FormatDuration(*context.timeout));
  if (context.journal) {
    *report.mutable_episode() = context.journal->ToProto();
    report.mutable_episode()->mutable_observations()->Assign(context.observations.begin(),
                                                             context.observations.end());
  }
  return report;
}

}  // namespace

std::set<std::string> HarmlessVariables(const Program& program) {
  std::set<std::string> names(program.recorded_variables.begin(), program.recorded_variables.end());
  names.insert({"CUDA_DEVICE_ORDER", "CUDA_VISIBLE_DEVICES", "LANG", "LC_ALL", "OMP_NUM_THREADS"});
  return names;
}

bool IsCrashOrHang(const ServiceError& error) {
  constexpr ServiceError::Cause kCauses[] = {ServiceError::CRASHED, ServiceError::CHECK_FAILED,
                                             ServiceError::TIMED_OUT};
  return error.phase() == ServiceError::CALL && !error.method().empty() &&
         (IsCompilerFault(error) || std::ranges::count(kCauses, error.cause()) > 0);
}

CrashReporter::CrashReporter(const Program& program, const std::string& address,
                             const ServiceOptions& options)
    : enabled_(options.crash_reports) {
  CrashReport::Launch& launch = *blank_.mutable_launch();
  for (const std::string& word : program.command) launch.add_command(ValidUtf8(word));
  for (const std::string& file : program.log_files) launch.add_log_files(ValidUtf8(file));
  std::error_code error;
  if (address.empty() && program.directory != kInWorkingDirectory)
    launch.set_directory(ValidUtf8((fs::current_path(error) / program.directory).string()));
  launch.set_address(ValidUtf8(address));
  launch.set_device(options.device == Device::kAuto  ? "auto"
                    : options.device == Device::kCpu ? "cpu"
                                                     : "cuda");
  launch.set_uses_no_gpu(program.gpu_use == GpuUse::kNever);
  launch.set_forced_grpc(options.transport == Transport::kGrpc);
  launch.set_start_timeout(absl::FormatDuration(options.start_timeout));
  launch.set_call_timeout(absl::FormatDuration(options.call_timeout));
  launch.set_gpus(options.resources.gpus);
  launch.set_cpus(options.resources.cpus);
  launch.set_display(options.resources.display);
  launch.set_memory_limit(options.resources.memory_limit);
  DescribeVariables(program, options.variables, launch);

  utsname system = {};
  uname(&system);
  blank_.mutable_versions()->set_spotter(kVersion);
  blank_.mutable_versions()->set_kernel(system.release);
  blank_.mutable_versions()->set_libc(gnu_get_libc_version());
}

void CrashReporter::Describe(const compiler_gym::GetVersionReply& version,
                             const compiler_gym::GetSpacesReply& spaces) {
  blank_.mutable_versions()->set_service(version.service_version());
  blank_.mutable_versions()->set_compiler(version.compiler_version());
  has_stock_compiler_ = std::ranges::any_of(
      spaces.observation_space_list(),
      [](const ObservationSpace& space) { return space.name() == "command_line"; });
}

void CrashReporter::File(ServiceError& error, const CallContext& context) const {
  if (!enabled_ || !ServiceWasAtFault(error)) return;
  const absl::StatusOr<std::string> path =
      context.earlier && Repeats(error, *context.earlier)
          ? absl::StatusOr<std::string>(context.earlier->report())
          : SaveReport(FillIn(blank_, error, context));
  if (!path.ok()) {
    Log(LogLevel::kWarning,
        absl::StrCat("the crash report was not stored: ", path.status().message(),
                     ". XDG_STATE_HOME can name another place."));
    return;
  }
  if (path->empty()) return;
  error.set_report(ValidUtf8(*path));
  const bool from_outside = error.cause() == ServiceError::KILLED ||
                            (error.cause() == ServiceError::CRASHED && error.retryable());
  if (from_outside || error.command().empty()) return;
  const std::string id = fs::path(*path).filename();
  if (error.actions_size() > 1) absl::StrAppend(error.mutable_hint(), kMinimizeAdvice, id);
  if (has_stock_compiler_ && IsCrashOrHang(error))
    absl::StrAppend(error.mutable_hint(), kReduceAdvice, id);
}

}  // namespace spotter::internal
