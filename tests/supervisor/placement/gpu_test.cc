// Real children on a fake machine of four GPUs.

#include <array>
#include <csignal>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/io.h"
#include "tests/fakes/fake_gpus.h"
#include "tests/support/clean_test.h"

namespace spotter::test {
namespace {

constexpr uint64_t kGiB = uint64_t{1} << 30;

class GpuTest : public CleanTest {
 protected:
  absl::StatusOr<Service> Start(const Resources& wanted = {}, const VariableChanges& machine = {},
                                Device device = Device::kAuto) const {
    return Service::Start({{Runfile("tests/fakes/raw_service")}},
                          {.device = device, .variables = FourGpus(machine), .resources = wanted});
  }

  static std::string Visible(const Service& service) {
    const std::string all = Must(ReadFile(absl::StrCat("/proc/", service.pid(), "/environ")));
    return all.c_str() + all.find("CUDA_VISIBLE_DEVICES=") + 21;
  }

  // Which of the machine's GPUs the driver shows to the child.
  std::string Seen(const Service& service, VariableChanges machine = {}) const {
    machine["CUDA_VISIBLE_DEVICES"] = Visible(service);
    const HostReport host = Must(InspectHost({.variables = FourGpus(machine)}));
    std::string digits;
    for (const CudaReport::Gpu& gpu : host.cuda().devices()) digits += gpu.uuid()[5];
    return digits;
  }
};

TEST_F(GpuTest, EachChildGetsOneOfTheHostsInTheHostsStyle) {
  const std::array<std::array<std::string, 4>, 6> cases = {{
      // The host's value, the two children's, and the GPUs that they then see.
      {"2,3", "2", "3", "23"},
      {" 3,+1gpu,-1,0", "3", "1", "31"},
      {"GPU-" + FakeUuid(3) + ",GPU-f0", "GPU-" + FakeUuid(3), "GPU-f0", "30"},
      {"1,7,0", "1", "1", "11"},
      {"GPU-f2,GPU-f,GPU-f1", "GPU-f2", "GPU-f2", "22"},
      {"GPU-f2,0", "GPU-f2", "0", "20"},
  }};
  for (const auto& [value, first_value, second_value, seen] : cases) {
    const Service first = Must(Start({}, {{"CUDA_VISIBLE_DEVICES", value}}));
    const Service second = Must(Start({}, {{"CUDA_VISIBLE_DEVICES", value}}));
    EXPECT_EQ(Visible(first), first_value);
    EXPECT_EQ(Visible(second), second_value);
    EXPECT_EQ(Seen(first) + Seen(second), seen) << value;
  }
  EXPECT_THAT(warnings(),
              ElementsAre(HasSubstr("up to \"-1\""), HasSubstr("up to \"7\""),
                          HasSubstr("\"GPU-f\", which matches no GPU, or more than one")));
}

TEST_F(GpuTest, UnderMigEachChildGetsTheUsersOwnEntry) {
  const std::array<std::string, 4> entries = {"MIG-" + FakeInstanceUuid(0),
                                              "MIG-GPU-" + FakeUuid(1) + "/1/0",
                                              "GPU-" + FakeUuid(2), "GPU-f3"};
  const VariableChanges machine = {{"FAKE_MIG", "1"},
                                   {"CUDA_VISIBLE_DEVICES", absl::StrJoin(entries, ",")}};
  std::vector<Service> services;
  for (int gpu = 0; gpu < 4; ++gpu) {
    const Service& service = services.emplace_back(Must(Start({.gpu_memory = 4 * kGiB}, machine)));
    EXPECT_EQ(Visible(service), entries[gpu]);
    EXPECT_EQ(Seen(service, machine), absl::StrCat(gpu));
    EXPECT_THAT(service.placement().gpus(), ElementsAre("MIG-" + FakeInstanceUuid(gpu)));
  }
  EXPECT_THAT(warnings(), IsEmpty());
}

TEST_F(GpuTest, AllOfAnIdleGpuFitsDespiteTheDriversReserve) {
  const Resources all{.gpu_memory = 16 * kGiB, .when_full = WhenFull::kFail};
  EXPECT_EQ(Must(Start(all)).placement().device(), Placement::CUDA);
}

TEST_F(GpuTest, MpsClientsShareAnExclusiveGpu) {
  VariableChanges machine = {{"FAKE_GPUS", "1"}, {"FAKE_GPU_MODES", "3"}, {"FAKE_MPS", "1"}};
  WriteFile("mps/control", "");
  // An old driver does not say that it uses MPS, and the daemon's pipe is the only sign.
  for (const auto& [driver, pipes] : {std::pair("ready", "none"), {"old", "mps"}}) {
    machine["FAKE_CUDA"] = driver;
    machine["CUDA_MPS_PIPE_DIRECTORY"] = Path(pipes);
    // The server is no reason to call the GPU busy.
    Must(Start({.exclusive_gpus = true}, machine, Device::kCuda));
    const Service first = Must(Start({}, machine));
    const Service second = Must(Start({}, machine));
    EXPECT_EQ(Visible(first) + Visible(second), "00") << driver;
  }
  machine["FAKE_GPU_USED"] = "100";
  EXPECT_THAT(ErrorOf(Start({.exclusive_gpus = true}, machine, Device::kCuda)),
              Is(ServiceError::NO_CAPACITY, "is in use"));
}

TEST_F(GpuTest, ValuesThatShowNoGpuFallBack) {
  for (const std::string value : {"", "-1", "all", "NoDevFiles", "0,1,0"}) {
    const Service service = Must(Start({}, {{"CUDA_VISIBLE_DEVICES", value}}));
    EXPECT_THAT(service.placement().fallback_reason(), HasSubstr("CUDA_VISIBLE_DEVICES")) << value;
    EXPECT_EQ(Visible(service), "");
  }
}

TEST_F(GpuTest, OneGpuIsOneGpuInAnyOrderAndUnderAnyName) {
  const VariableChanges by_bus = {{"CUDA_DEVICE_ORDER", "PCI_BUS_ID"}};
  const Service first = Must(Start({}, {{"CUDA_VISIBLE_DEVICES", "GPU-f3"}}));
  const Service second = Must(Start({.gpus = 3}, by_bus));
  EXPECT_EQ(Visible(second), "1,2,3");
  EXPECT_EQ(Seen(second, by_bus), "210");
}

TEST_F(GpuTest, LeastLoadedCountsOtherProgramsToo) {
  EXPECT_EQ(Visible(Must(Start({}, {{"FAKE_GPU_USED", "900,800,0,700"}}))), "2");
  EXPECT_EQ(
      Visible(Must(Start({}, {{"FAKE_GPU_USED", "900,800,0,700"}, {"FAKE_NVML_FAILS", "1"}}))),
      "0");
}

TEST_F(GpuTest, WhatDoesNotFitFailsOrFallsBackAsChosen) {
  const VariableChanges machine = {{"CUDA_VISIBLE_DEVICES", "1"}, {"FAKE_GPU_USED", "0,2048"}};
  const Service first = Must(Start({.gpu_memory = 8 * kGiB}, machine));
  const ServiceError error =
      ErrorOf(Start({.gpu_memory = 8 * kGiB, .when_full = WhenFull::kFail}, machine));
  EXPECT_THAT(error, Is(ServiceError::NO_CAPACITY,
                        "1 GPU with 8192 MiB, but GPU 1 has 6144 of 16384 MiB to spare"));
  EXPECT_TRUE(error.retryable());
  EXPECT_EQ(Must(Start({.gpu_memory = 8 * kGiB}, machine)).placement().fallback_reason(),
            error.summary());
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("using the CPU")));
  EXPECT_EQ(ErrorOf(Start({.gpu_memory = 8 * kGiB}, machine, Device::kCuda)).cause(),
            ServiceError::NO_CAPACITY);
  EXPECT_THAT(ErrorOf(Start({.gpu_memory = 8 * kGiB,
                             .when_full = WhenFull::kWait,
                             .wait_timeout = absl::Milliseconds(1)},
                            machine)),
              Is(ServiceError::NO_CAPACITY, "after a wait of 1ms"));
  // No wait could help these.
  EXPECT_FALSE(
      ErrorOf(Start({.gpu_memory = 17 * kGiB, .when_full = WhenFull::kWait}, machine)).retryable());
  EXPECT_THAT(ErrorOf(Start({.gpus = 2, .when_full = WhenFull::kWait}, machine)),
              Is(ServiceError::NO_CAPACITY, "only 1"));
}

TEST_F(GpuTest, ComputeModesAndRequestsToBeAloneCount) {
  const VariableChanges machine = {{"FAKE_GPU_MODES", "2,3,3,0"}, {"FAKE_GPU_USED", "0,500"}};
  const Service first = Must(Start({}, machine));
  const Service second = Must(Start({.exclusive_gpus = true}, machine));
  EXPECT_EQ(Visible(first) + Visible(second), "23");
  EXPECT_THAT(ErrorOf(Start({}, machine, Device::kCuda)).summary(),
              ContainsRegex("GPU 0 .*prohibited, GPU 1 .*exclusive, GPU 2 .*exclusive, GPU 3 is "
                            "held by another child alone"));
  EXPECT_THAT(ErrorOf(Start({}, {{"FAKE_GPU_MODES", "2,2,2,2"}}, Device::kCuda)),
              Is(ServiceError::CUDA_UNAVAILABLE, "prohibited"));
}

TEST_F(GpuTest, WaitEndsWithALeaseHoweverItsChildDies) {
  const Resources all{.gpus = 4, .exclusive_gpus = true, .when_full = WhenFull::kWait};
  const Service first = Must(Start(all));
  // The handle lives on, and nobody has yet asked it how its child is.
  SetLogCallback([&](LogLevel, std::string_view line) {
    if (line.starts_with("waiting")) kill(first.pid(), SIGKILL);
  });
  EXPECT_EQ(Visible(Must(Start(all))), "0,1,2,3");
}

TEST_F(GpuTest, HostsThatStartTogetherSpreadOutAndTheirLeasesDieWithThem) {
  std::vector<pid_t> hosts;
  for (int i = 0; i < 8; ++i) {
    const Fifo result(Path(absl::StrCat(i)));
    hosts.push_back(ForkHost([&] {
      const Service service = Must(Start());
      result.Write(Visible(service));
      pause();
    }));
  }
  std::string chosen;
  for (int i = 0; i < 8; ++i) chosen += Fifo(Path(absl::StrCat(i))).Read();
  std::ranges::sort(chosen);
  EXPECT_EQ(chosen, "00112233");

  for (const pid_t host : hosts) kill(host, SIGKILL);
  ReapAllChildren();
  Must(Start({.gpus = 4, .exclusive_gpus = true, .when_full = WhenFull::kFail}));
}

TEST_F(GpuTest, RequestsThatCannotWorkAreUsageErrors) {
  for (const Resources& wanted :
       {Resources{.gpus = 0}, Resources{.cpus = -1}, Resources{.gpu_of_screen = {{":0", "0"}}}}) {
    EXPECT_EQ(ErrorOf(Start(wanted)).cause(), ServiceError::USAGE);
  }
  EXPECT_EQ(ErrorOf(Service::Attach("unix:" + Path("none"), {.resources = {.cpus = 1}})).cause(),
            ServiceError::USAGE);
}

}  // namespace
}  // namespace spotter::test
