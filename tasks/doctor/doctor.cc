#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/status_macros.h"
#include "supervisor/spotter.h"
#include "tools/spotter/commands/commands.h"

namespace spotter::cli {
namespace {

bool HasUsableDisplay(const HostReport& host) {
  return std::ranges::any_of(host.displays(), &DisplayReport::usable);
}

// What each environment's own service finds.
absl::StatusOr<Json> FindCompilers(const Flags& flags) {
  Json compilers = Json::array();
  for (const char* id : {"gcc-v0", "llvm-v0"}) {
    ASSIGN_OR_RETURN(const EnvironmentSpec spec, FindEnvironment(id));
    // A short timeout is meant for the probe of CUDA.
    absl::StatusOr<Service> service = Service::Start(
        spec.program, {.cancellation = flags.service.cancellation, .crash_reports = false});
    const auto version = service.ok() ? service->GetVersion() : service.status();
    const ServiceError error = GetServiceError(version.status());
    if (error.cause() == ServiceError::CANCELLED) return version.status();
    compilers.push_back({{"environment", id},
                         {"found", version.ok() ? version->compiler_version() : ""},
                         {"reason", error.summary()},
                         {"hint", error.hint()}});
  }
  return compilers;
}

void AddProblems(const HostReport& host, const Json& compilers, Output& output) {
  output.json["problems"] = Json::array();
  const auto add = [&](const std::string& problem, const std::string& fix) {
    output.json["problems"].push_back({{"problem", problem}, {"fix", fix}});
    output.AddRow("Problem", problem);
    output.AddRow("  fix", fix);
  };
  const CudaReport& cuda = host.cuda();
  if (cuda.state() != CudaReport::READY) add(cuda.reason(), cuda.hint());
  if (!cuda.visibility_problem().empty())
    add(cuda.visibility_problem(), "Correct it. `nvidia-smi -L` lists the GPUs.");
  for (const CudaReport::Gpu& gpu : cuda.devices()) {
    if (gpu.mode() != CudaReport::Gpu::PROHIBITED) continue;
    add(gpu.uuid() + " has its compute mode set to prohibited",
        "As root: nvidia-smi -c DEFAULT -i " + gpu.uuid());
  }
  const char* inherited = getenv("OMP_NUM_THREADS");
  if (int threads = 0; inherited && absl::SimpleAtoi(inherited, &threads) &&
                       (threads > host.cpu().count() || (threads == 1 && host.cpu().count() > 1))) {
    add(absl::StrCat("children inherit OMP_NUM_THREADS=", threads, ", and the CPUs number ",
                     host.cpu().count()),
        "If that is not meant, unset it or give --cpus.");
  }
  for (const DisplayReport& display : host.displays()) {
    if (!display.usable())
      add(absl::StrCat("display ", display.name(), ": ", display.reason()), display.hint());
  }
  if (!HasUsableDisplay(host) && host.xvfb().empty()) {
    add("a program that needs an X display cannot run",
        "Install Xvfb: the package is xvfb on Debian and Ubuntu.");
  }
  for (const Json& compiler : compilers) {
    if (compiler["found"].get<std::string>().empty()) add(compiler["reason"], compiler["hint"]);
  }
  if (!output.text.empty()) output.text += "\n";
}

void AddCuda(const CudaReport& cuda, Output& output) {
  const std::string state = absl::StrReplaceAll(
      absl::AsciiStrToLower(CudaReport::State_Name(cuda.state())), {{"_", " "}});
  output.AddRow("CUDA",
                cuda.state() == CudaReport::READY
                    ? absl::StrCat(state, ": ", cuda.library(), " supports CUDA ", cuda.version())
                    : state + ": children run on the CPU, unless they ask for CUDA");
  for (const CudaReport::Gpu& gpu : cuda.devices()) {
    std::string text = absl::StrCat(gpu.name(), ", ");
    if (gpu.has_used_memory_mib())
      absl::StrAppend(&text, std::max(gpu.memory_mib() - gpu.used_memory_mib(), 0),
                      " MiB free of ");
    absl::StrAppend(&text, gpu.memory_mib(), " MiB",
                    gpu.mode() == CudaReport::Gpu::EXCLUSIVE ? ", one process at a time" : "", " (",
                    gpu.uuid(), ")");
    // An index is worth showing, and a UUID has been shown.
    output.AddRow(gpu.selector().size() < 4 ? "  GPU " + gpu.selector() : "  GPU", text);
  }
}

}  // namespace

absl::StatusOr<Output> Doctor(const Flags& flags) {
  ASSIGN_OR_RETURN(const HostReport host,
                   InspectHost({.timeout = flags.service.start_timeout,
                                .cancellation = flags.service.cancellation.get()}));
  Output output;
  output.json = MessageToJson(host);
  ASSIGN_OR_RETURN(const Json compilers, FindCompilers(flags));
  output.json["compilers"] = compilers;
  AddProblems(host, compilers, output);
  AddCuda(host.cuda(), output);
  output.AddRow("CPUs", absl::StrCat(host.cpu().count(), ", by ", host.cpu().source()));

  std::string screens;
  for (const DisplayReport& display : host.displays()) {
    if (display.usable()) absl::StrAppend(&screens, screens.empty() ? "" : ", ", display.name());
  }
  output.AddRow("Displays", !screens.empty() ? screens
                            : host.xvfb().empty()
                                ? "none"
                                : "none, so " + host.xvfb() + " would stand in, in software");
  for (const Json& compiler : compilers) {
    const std::string found = compiler["found"];
    output.AddRow(compiler["environment"] == "gcc-v0" ? "GCC" : "LLVM",
                  found.empty() ? "none" : found);
  }
  for (const EnvironmentSpec& spec : ListEnvironments()) {
    output.AddRow(output.json.contains("environments") ? "" : "Environments",
                  absl::StrCat(spec.id, "  ", spec.description));
    output.json["environments"].push_back(spec.id);
  }
  return output;
}

}  // namespace spotter::cli
