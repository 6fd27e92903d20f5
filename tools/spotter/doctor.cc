#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/status_macros.h"
#include "supervisor/spotter.h"
#include "tools/spotter/commands.h"

namespace spotter::cli {

absl::StatusOr<Output> Doctor(const Flags& flags) {
  ASSIGN_OR_RETURN(const HostReport host,
                   InspectHost({.timeout = flags.service.start_timeout,
                                .cancellation = flags.service.cancellation.get()}));
  Output output;
  output.json = MessageToJson(host);

  const CudaReport& cuda = host.cuda();
  const std::string state = absl::StrReplaceAll(
      absl::AsciiStrToLower(CudaReport::State_Name(cuda.state())), {{"_", " "}});
  if (cuda.state() == CudaReport::READY) {
    output.AddRow("CUDA",
                  absl::StrCat(state, ": ", cuda.library(), " supports CUDA ", cuda.version()));
  } else {
    output.AddRow("CUDA", absl::StrCat(state, ": ", cuda.reason()));
    output.AddRow("  fix", cuda.hint());
    output.AddRow("  meanwhile", "Environments run on the CPU, unless they ask for CUDA.");
  }
  for (const CudaReport::Gpu& gpu : cuda.devices()) {
    output.AddRow("  GPU", absl::StrCat(gpu.name(), " (", gpu.uuid(), ")"));
  }
  output.AddRow("CPUs", absl::StrCat(host.cpu().count(), ", by ", host.cpu().source()));

  // No service of ours needs a display, so none is looked for.
  output.json["displays"] = Json::array();
  for (const EnvironmentSpec& spec : ListEnvironments()) {
    output.AddRow(output.json.contains("environments") ? "" : "Environments",
                  absl::StrCat(spec.id, "  ", spec.description));
    output.json["environments"].push_back(spec.id);
  }
  return output;
}

}  // namespace spotter::cli
