// Properties of the decisions, for random machines and requests that are the same every time.

#include "supervisor/placement/decide.h"

#include <map>
#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "supervisor/host/visible_devices.h"
#include "tests/support/assertions.h"

namespace spotter::test {
namespace {

using internal::Decision;
using internal::Machine;
using internal::PlaceRequest;
using Gpu = CudaReport::Gpu;

struct Child {
  Resources wanted;
  Decision decision;
};

class DecidePropertyTest : public ::testing::TestWithParam<int> {
 protected:
  int Below(int limit) { return static_cast<int>(random_() % limit); }

  // Eight GPUs, of which the host's variable shows some, in a style chosen at random.
  void BuildMachine() {
    std::vector<int> shown = {0, 1, 2, 3, 4, 5, 6, 7};
    const int style = Below(4);
    if (style != 0) std::ranges::shuffle(shown, random_);
    shown.resize(1 + Below(8));
    std::vector<std::string> entries;
    for (const int index : shown) {
      Gpu& gpu = *machine_.cuda.report.add_devices();
      gpu.set_uuid(absl::StrCat("GPU-", index, "abcdef"));
      gpu.set_memory_mib(1000 * (1 + Below(8)));
      gpu.set_mode(static_cast<Gpu::Mode>(Below(2) * Below(3)));
      others_mib_[gpu.uuid()] = Below(2) * Below(gpu.memory_mib());
      gpu.set_processes(others_mib_[gpu.uuid()] > 0);
      const bool by_uuid = style == 2 || (style == 3 && Below(2) == 0);
      entries.push_back(by_uuid ? gpu.uuid().substr(0, 5 + Below(7)) : absl::StrCat(index));
    }
    if (style != 0)
      variables_["CUDA_VISIBLE_DEVICES"] = absl::StrJoin(entries, ",") + (Below(2) ? ",x,5" : "");
    internal::ExplainVisibleDevices(
        style == 0 ? std::nullopt : std::optional(variables_["CUDA_VISIBLE_DEVICES"]),
        machine_.cuda.report);
    machine_.cuda.report.set_state(CudaReport::READY);
    for (int cpu = 0; cpu < 16; ++cpu) {
      if (cpu == 0 || Below(2)) machine_.cpus.allowed.push_back(cpu);
    }
    machine_.cpus.report.set_count(1 + Below(static_cast<int>(machine_.cpus.allowed.size())));
  }

  // The children hold their leases, and have allocated any part of their memory.
  void Refresh() {
    machine_.leases.clear();
    std::map<std::string, int> used = others_mib_;
    for (const Child& child : children_) {
      machine_.leases.insert(machine_.leases.end(), child.decision.leases.begin(),
                             child.decision.leases.end());
      for (const std::string& uuid : child.decision.placement.gpus())
        used[uuid] += Below(1 + Mib(child));
    }
    for (Gpu& gpu : *machine_.cuda.report.mutable_devices())
      gpu.set_free_memory_mib(gpu.memory_mib() - used[gpu.uuid()]);
  }

  static int Mib(const Child& child) { return static_cast<int>(child.wanted.gpu_memory >> 20); }

  // Reads the child's variable as the driver would: against the whole machine.
  void ExpectItsOwnGpus(const Child& child) {
    std::vector<std::string> seen;
    std::set<bool> kinds;
    for (const std::string_view entry : absl::StrSplit(
             child.decision.variables.at("CUDA_VISIBLE_DEVICES"), ',', absl::SkipEmpty())) {
      kinds.insert(entry.starts_with("GPU-"));
      seen.push_back(
          absl::StrCat("GPU-", entry.substr(entry.starts_with("GPU-") ? 4 : 0, 1), "abcdef"));
      EXPECT_TRUE(others_mib_.contains(seen.back())) << "it left the host's set";
    }
    EXPECT_THAT(child.decision.placement.gpus(), ::testing::ElementsAreArray(seen));
    EXPECT_LE(kinds.size(), 1);
    const bool fell_back = !child.decision.placement.fallback_reason().empty();
    EXPECT_EQ(std::set(seen.begin(), seen.end()).size(), fell_back ? 0 : child.wanted.gpus);
  }

  void ExpectNothingOverbooked() {
    for (const Gpu& gpu : machine_.cuda.report.devices()) {
      int mib = 0;
      int users = 0;
      bool alone = gpu.mode() == Gpu::EXCLUSIVE;
      for (const Child& child : children_) {
        if (std::ranges::count(child.decision.placement.gpus(), gpu.uuid()) == 0) continue;
        ++users;
        mib += Mib(child);
        alone = alone || child.wanted.exclusive_gpus;
      }
      EXPECT_LE(mib + others_mib_[gpu.uuid()], gpu.memory_mib());
      EXPECT_LE(users, gpu.mode() == Gpu::PROHIBITED ? 0 : alone ? 1 - gpu.processes() : 1000);
    }
    int cpus = 0;
    std::set<int> unpinned(machine_.cpus.allowed.begin(), machine_.cpus.allowed.end());
    for (const Child& child : children_) {
      cpus += child.wanted.cpus;
      for (const int cpu : child.decision.placement.pinned_cpus())
        EXPECT_EQ(unpinned.erase(cpu), 1);
    }
    EXPECT_LE(cpus, machine_.cpus.report.count());
  }

  std::mt19937 random_{static_cast<uint32_t>(GetParam())};
  Machine machine_;
  internal::Variables variables_;
  std::map<std::string, int> others_mib_;
  std::vector<Child> children_;
};

INSTANTIATE_TEST_SUITE_P(Seeds, DecidePropertyTest, ::testing::Values(1, 2, 3));

TEST_P(DecidePropertyTest, NoChildLeavesTheHostsSetAndNothingIsOverbooked) {
  int on_cuda = 0;
  for (int machine = 0; machine < 100 && !HasFailure(); ++machine) {
    machine_ = {};
    variables_ = {};
    others_mib_ = {};
    children_ = {};
    BuildMachine();
    for (int event = 0; event < 40; ++event) {
      if (!children_.empty() && Below(3) == 0)
        children_.erase(children_.begin() + Below(static_cast<int>(children_.size())));
      Refresh();
      const Resources wanted{.gpus = 1 + Below(2) * Below(3),
                             .gpu_memory = static_cast<uint64_t>(Below(2) * Below(4000)) << 20,
                             .exclusive_gpus = Below(6) == 0,
                             .cpus = Below(2) * Below(3),
                             .siblings = 8,
                             .pin = Below(4) == 0,
                             .when_full = static_cast<WhenFull>(Below(3))};
      const absl::StatusOr<Decision> decision =
          Decide(PlaceRequest{.variables = variables_, .resources = wanted}, machine_);
      if (!decision.ok()) {
        EXPECT_EQ(ErrorOf(decision).cause(), ServiceError::NO_CAPACITY);
        continue;
      }
      on_cuda += decision->placement.device() == Placement::CUDA;
      ExpectItsOwnGpus(children_.emplace_back(wanted, *decision));
      ExpectNothingOverbooked();
    }
  }
  EXPECT_GT(on_cuda, 500);
}

TEST(DecideTest, MemoryThatAChildHasTakenIsNotCountedTwice) {
  Machine machine;
  machine.cpus.report.set_count(1);
  machine.cuda.report.set_state(CudaReport::READY);
  Gpu& gpu = *machine.cuda.report.add_devices();
  gpu.set_uuid("GPU-a");
  gpu.set_memory_mib(10);
  gpu.set_free_memory_mib(8);
  const PlaceRequest request{.device = Device::kCuda, .resources = {.gpu_memory = 4 << 20}};
  machine.leases = Must(Decide(request, machine)).leases;
  gpu.set_free_memory_mib(4);
  machine.leases.push_back(Must(Decide(request, machine)).leases[0]);
  EXPECT_THAT(ErrorOf(Decide(request, machine)),
              Is(ServiceError::NO_CAPACITY, "has 0 of 10 MiB to spare"));
}

TEST(DecideTest, NoChildGetsAnotherGpusScreenWhileThereIsAChoice) {
  Machine machine;
  machine.cpus.report.set_count(1);
  machine.cuda.report.set_state(CudaReport::READY);
  for (const std::string number : {"0", "1"}) {
    machine.cuda.report.add_devices()->set_uuid("GPU-" + number);
    machine.displays.emplace_back().set_name(":5." + number);
    machine.displays.back().set_usable(true);
  }
  const PlaceRequest request{.resources = {.display = true, .gpu_of_screen = {{":5.0", "GPU-1"}}}};
  for (const std::string expected : {"GPU-1 :5.0", "GPU-0 :5.1"}) {
    const Decision decision = Must(Decide(request, machine));
    EXPECT_EQ(absl::StrCat(decision.placement.gpus(0), " ", decision.placement.display()),
              expected);
    machine.leases = decision.leases;
  }
}

TEST(DecideTest, ThreadsAreAskedForInheritedOrShared) {
  Machine machine{.cpus = {.allowed = {0, 1, 2, 3, 4, 5, 6, 7}}};
  machine.cpus.report.set_count(8);
  const auto counts = [&](const Resources& wanted, const internal::Variables& inherited) {
    const Decision decision = Must(
        Decide({.device = Device::kCpu, .variables = inherited, .resources = wanted}, machine));
    return absl::StrCat(decision.variables.at("OMP_NUM_THREADS"), " ",
                        decision.variables.at("MKL_NUM_THREADS"), " ",
                        decision.variables.at("RAYON_NUM_THREADS"));
  };
  EXPECT_EQ(counts({.siblings = 3}, {}), "2 2 2");
  EXPECT_EQ(counts({.siblings = 30}, {{"OMP_NUM_THREADS", "many"}}), "1 1 1");
  EXPECT_EQ(counts({.siblings = 3}, {{"OMP_NUM_THREADS", "4,2"}, {"MKL_NUM_THREADS", "7"}}),
            "4,2 7 4");
  EXPECT_EQ(counts({.cpus = 5}, {{"OMP_NUM_THREADS", "1"}, {"MKL_NUM_THREADS", "7"}}), "5 5 5");
}

}  // namespace
}  // namespace spotter::test
