#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "supervisor/host/visible_devices.h"
#include "supervisor/placement/decide.h"

namespace spotter::internal {
namespace {

using Gpu = CudaReport::Gpu;

struct Load {
  const Gpu* gpu;
  int children = 0;
  bool held_alone = false;
  int64_t reserved_mib = 0;
  // The memory in use that the leases do not account for.
  int64_t others_mib = 0;

  int64_t available_mib() const {
    return std::max<int64_t>(gpu->memory_mib() - reserved_mib - others_mib, 0);
  }
};

Load ComputeLoad(const Gpu& gpu, const std::vector<Lease>& leases) {
  // NVML's figure for used memory includes the driver's reserve, which memory_mib() leaves out.
  const int64_t used =
      gpu.has_free_memory_mib() ? std::max(gpu.memory_mib() - gpu.free_memory_mib(), 0) : 0;
  Load load{.gpu = &gpu, .others_mib = used};
  for (const Lease& lease : leases) {
    if (lease.kind != Lease::kGpu || lease.resource != gpu.uuid()) continue;
    ++load.children;
    load.held_alone = load.held_alone || lease.exclusive;
    load.reserved_mib += lease.amount;
    // NVML does not say how much of its reservation each child has allocated. So assume that other
    // programs still use what they did when the lease was granted.
    if (lease.amount > 0) load.others_mib = std::min(load.others_mib, lease.context);
  }
  load.others_mib = std::max(load.others_mib, used - load.reserved_mib);
  return load;
}

// Why the GPU cannot take the child, or "".
std::string WhyUnfit(const Load& load, int64_t mib, bool alone) {
  const Gpu& gpu = *load.gpu;
  if (gpu.mode() == Gpu::PROHIBITED) return "has its compute mode set to prohibited";
  if (mib > gpu.memory_mib()) return absl::StrCat("has only ", gpu.memory_mib(), " MiB in all");
  if (load.held_alone) return "is held by another child alone";
  if ((alone || gpu.mode() == Gpu::EXCLUSIVE) && (load.children > 0 || gpu.processes() > 0)) {
    return alone ? "is in use" : "is in use, and its compute mode is exclusive";
  }
  if (mib > load.available_mib())
    return absl::StrCat("has ", load.available_mib(), " of ", gpu.memory_mib(), " MiB to spare");
  return "";
}

}  // namespace

absl::Status ChooseGpus(const Resources& wanted, const Machine& machine, Decision& decision) {
  const auto mib =
      static_cast<int64_t>((wanted.gpu_memory >> 20) + (wanted.gpu_memory % (1 << 20) != 0));
  std::vector<Load> fitting;
  std::vector<std::string> reasons;
  int could_fit = 0;
  for (const Gpu& gpu : machine.cuda.report.devices()) {
    could_fit += gpu.mode() != Gpu::PROHIBITED && mib <= gpu.memory_mib();
    const Load load = ComputeLoad(gpu, machine.leases);
    if (const std::string reason = WhyUnfit(load, mib, wanted.exclusive_gpus); reason.empty()) {
      fitting.push_back(load);
    } else {
      reasons.push_back(absl::StrCat("GPU ", gpu.selector(), " ", reason));
    }
  }
  if (std::ssize(fitting) < wanted.gpus) {
    if (reasons.empty()) reasons.push_back(absl::StrCat("only ", fitting.size(), " can be seen"));
    return NoCapacity(
        absl::StrCat("a child needs ", wanted.gpus, wanted.gpus == 1 ? " GPU" : " GPUs",
                     mib > 0 ? absl::StrCat(" with ", mib, " MiB") : "",
                     wanted.exclusive_gpus ? " to itself" : "", ", but ",
                     absl::StrJoin(reasons, ", ")),
        /*fits_later=*/could_fit >= wanted.gpus, "Ask for less. `spotter doctor` shows the GPUs.");
  }

  std::ranges::stable_sort(fitting, {}, [&](const Load& load) {
    const bool has_screen = std::ranges::any_of(
        wanted.gpu_of_screen, [&](const auto& pair) { return NamesGpu(pair.second, *load.gpu); });
    return std::tuple(load.children, !has_screen, -load.available_mib());
  });
  fitting.resize(wanted.gpus);
  // The child sees its GPUs in the order that the host does.
  std::vector<const Gpu*> chosen;
  for (const Gpu& gpu : machine.cuda.report.devices()) {
    const auto load = std::ranges::find(fitting, &gpu, &Load::gpu);
    if (load == fitting.end()) continue;
    chosen.push_back(&gpu);
    decision.placement.add_gpus(gpu.uuid());
    decision.leases.push_back(
        {Lease::kGpu, gpu.uuid(), mib, load->others_mib, wanted.exclusive_gpus});
  }
  decision.placement.set_device(Placement::CUDA);
  decision.variables["CUDA_VISIBLE_DEVICES"] = ComposeVisibleDevices(chosen);
  return absl::OkStatus();
}

}  // namespace spotter::internal
