#include "supervisor/host/visible_devices.h"

#include <algorithm>
#include <set>

#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/text.h"

namespace spotter::internal {
namespace {

bool IsIndex(std::string_view entry) { return !entry.empty() && absl::ascii_isdigit(entry[0]); }

// Whether `entry` is "GPU-" and the start of this device's UUID.
bool HasUuid(const CudaReport::Gpu& gpu, std::string_view entry) {
  return entry.starts_with("GPU-") && absl::StartsWithIgnoreCase(gpu.uuid(), entry);
}

std::string FindProblem(const std::string& value, const std::vector<std::string>& entries,
                        int visible) {
  if (std::set(entries.begin(), entries.end()).size() != entries.size()) return "names a GPU twice";
  std::vector<std::string_view> written = absl::StrSplit(value, ',');
  // A trailing comma or -1 is the usual way to end the list or to ask for no GPU, so allow it.
  if (written.back().empty() || written.back() == "-1") written.pop_back();
  if (visible >= std::ssize(written)) return "";
  const char* why = visible == std::ssize(entries) ? "is neither an index nor a UUID"
                    : IsIndex(entries[visible])    ? "is not a GPU that the driver shows"
                    : entries[visible].starts_with("MIG-")
                        ? "is no instance that this driver can add"
                        : "matches no GPU, or more than one";
  return absl::StrCat("is read only up to \"", written[visible], "\", which ", why);
}

}  // namespace

std::vector<std::string> ParseVisibleDevices(std::string_view value) {
  std::vector<std::string> entries;
  for (const std::string_view entry : absl::StrSplit(value, ',')) {
    // The driver reads an index as strtoul does, and ignores what follows it.
    if (int index = 0; RE2::PartialMatch(entry, R"(^\s*([+-]?\d+))", &index) && index >= 0) {
      entries.push_back(absl::StrCat(index));
    } else if (RE2::FullMatch(entry, R"((?:GPU|MIG|MIG-GPU)-[0-9a-fA-F-]+(?:/\d+/\d+)?)")) {
      entries.emplace_back(entry);
    } else {
      break;
    }
  }
  return entries;
}

void ExplainVisibleDevices(const std::optional<std::string>& value, CudaReport& report) {
  const std::vector<std::string> entries = ParseVisibleDevices(value.value_or(""));
  // The driver lists devices in the order of their entries. If an entry names a device in another
  // position, the entries cannot be trusted, and each device is selected by its full UUID instead.
  bool agrees = std::ssize(entries) >= report.devices_size();
  for (int i = 0; agrees && i < report.devices_size(); ++i) {
    const auto named = [&](const CudaReport::Gpu& gpu) { return HasUuid(gpu, entries[i]); };
    agrees = named(report.devices(i)) || std::ranges::none_of(report.devices(), named);
  }
  for (int i = 0; i < report.devices_size(); ++i) {
    CudaReport::Gpu& gpu = *report.mutable_devices(i);
    // The driver gives a MIG instance's own UUID, even if the entry names its parent GPU.
    const bool is_instance = absl::StrContains(gpu.name(), " MIG ") ||
                             (agrees && !IsIndex(entries[i]) && !HasUuid(gpu, entries[i]));
    if (is_instance && gpu.uuid().starts_with("GPU-")) gpu.mutable_uuid()->replace(0, 3, "MIG");
    gpu.set_selector(!value ? absl::StrCat(i) : agrees ? entries[i] : gpu.uuid());
  }
  if (!value || !agrees) return;
  if (const std::string problem = FindProblem(*value, entries, report.devices_size());
      !problem.empty()) {
    report.set_visibility_problem(
        ValidUtf8(absl::StrCat("CUDA_VISIBLE_DEVICES=\"", *value, "\" ", problem)));
  }
}

std::string ComposeVisibleDevices(const std::vector<const CudaReport::Gpu*>& gpus) {
  const auto indices =
      std::ranges::count_if(gpus, [](const auto* gpu) { return IsIndex(gpu->selector()); });
  // Some programs reject a mixture of indices and UUIDs, so use only UUIDs in that case.
  const bool mixed = indices > 0 && indices < std::ssize(gpus);
  return absl::StrJoin(gpus, ",", [&](std::string* out, const CudaReport::Gpu* gpu) {
    *out += mixed && IsIndex(gpu->selector()) ? gpu->uuid() : gpu->selector();
  });
}

}  // namespace spotter::internal
