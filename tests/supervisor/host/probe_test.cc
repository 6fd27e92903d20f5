#include <array>
#include <csignal>
#include <thread>

#include "absl/strings/str_split.h"
#include "supervisor/host/cuda_verdict.h"
#include "tests/support/clean_test.h"

namespace spotter::test {
namespace {

class ProbeTest : public CleanTest {
 protected:
  static CudaReport Inspect(const VariableChanges& variables) {
    return Must(InspectHost({.variables = variables})).cuda();
  }

  int CountProbes() const {
    const std::vector<std::string> pieces = absl::StrSplit(DriverLog(), "loaded by spotter-probe");
    return static_cast<int>(pieces.size()) - 1;
  }
};

TEST_F(ProbeTest, Ready) {
  const CudaReport report = Inspect(FakeDriver("ready"));
  EXPECT_EQ(report.state(), CudaReport::READY);
  EXPECT_EQ(report.reason(), "");
  EXPECT_EQ(report.version(), "12.4");
  ASSERT_EQ(report.devices_size(), 1);
  EXPECT_EQ(report.devices(0).name(), "Fake GPU 9000");
  EXPECT_EQ(report.devices(0).uuid(), "GPU-f0f1f2f3-f4f5-f6f7-f8f9-fafbfcfdfeff");
}

TEST_F(ProbeTest, NoDriver) {
  if (MachineHasDriver()) GTEST_SKIP() << "this machine has a driver";
  const CudaReport report = Inspect(WithLibraryPath(""));
  EXPECT_EQ(report.state(), CudaReport::NO_DRIVER);
  EXPECT_THAT(report.hint(), HasSubstr("install its driver"));
}

TEST_F(ProbeTest, NoDevice) {
  EXPECT_EQ(Inspect(FakeDriver("empty")).state(), CudaReport::NO_DEVICE);
  const CudaReport report = Inspect(FakeDriver("100"));
  EXPECT_EQ(report.state(), CudaReport::NO_DEVICE);
  EXPECT_THAT(report.reason(), HasSubstr("cuInit returned CUDA_ERROR_NO_DEVICE"));
}

TEST_F(ProbeTest, NoDeviceShowsTheVariableThatHidesThem) {
  VariableChanges variables = FakeDriver("ready");
  variables["CUDA_VISIBLE_DEVICES"] = "";
  EXPECT_THAT(Inspect(variables).reason(), HasSubstr("CUDA_VISIBLE_DEVICES=\"\""));
}

TEST_F(ProbeTest, EachBrokenDriverHasItsRemedy) {
  const std::pair<std::string, std::string> cases[] = {
      {"2", "ulimit -v"},    {"3", "nvidia-smi"},      {"36", "Update"},   {"taken", "-d COMPUTE"},
      {"101", "one at a"},   {"102", "administrator"}, {"304", "seccomp"}, {"802", "fabricmanager"},
      {"803", "Reboot"},     {"804", "compat"},        {"805", "MPS"},     {"809", "MPS"},
      {"999", "nvidia_uvm"}, {"777", "reinstall"},     {"segfault", "Xid"}};
  for (const auto& [mode, remedy] : cases) {
    const CudaReport report = Inspect(FakeDriver(mode));
    EXPECT_EQ(report.state(), CudaReport::BROKEN) << mode;
    EXPECT_THAT(report.hint(), HasSubstr(remedy)) << mode;
  }
  EXPECT_THAT(Inspect(FakeDriver("segfault")).reason(), HasSubstr("crashed (SIGSEGV) in cuInit"));
}

TEST_F(ProbeTest, HungDriver) {
  const CudaReport report =
      Must(InspectHost({.variables = FakeDriver("hang"), .timeout = absl::Seconds(2)})).cuda();
  EXPECT_EQ(report.state(), CudaReport::BROKEN);
  EXPECT_THAT(report.reason(), HasSubstr("hung for 2s in cuInit"));
  EXPECT_THAT(report.hint(), AllOf(HasSubstr("--start-timeout"), HasSubstr("persistence mode")));
}

TEST_F(ProbeTest, ColdDriverGetsTheWholeStartTimeout) {
  const auto start = [&](absl::Duration timeout) {
    return Must(Service::Start({{Runfile("tests/fakes/raw_service")}, "", GpuUse::kOnDemand},
                               {.start_timeout = timeout, .variables = FakeDriver("cold")}));
  };
  EXPECT_THAT(start(absl::Seconds(2)).placement().fallback_reason(), HasSubstr("hung for 2s"));
  EXPECT_EQ(start(absl::Seconds(120)).placement().device(), Placement::CUDA);
}

TEST_F(ProbeTest, DriverThatCannotCompilePtxIsBroken) {
  const VariableChanges variables = FakeDriver("no_ptx_compiler");
  const CudaReport report = Inspect(variables);
  EXPECT_EQ(report.state(), CudaReport::BROKEN);
  EXPECT_THAT(report.reason(), HasSubstr("CUDA_ERROR_JIT_COMPILER_NOT_FOUND"));
  EXPECT_THAT(report.hint(), HasSubstr("libnvidia-ptxjitcompiler"));
  EXPECT_EQ(Must(Make("loop_tool-v0", {.variables = variables})).placement().fallback_reason(),
            report.reason());
  const ServiceOptions on_cuda{.device = Device::kCuda, .variables = variables};
  EXPECT_EQ(ErrorOf(Make("loop_tool-v0", on_cuda)).cause(), ServiceError::CUDA_UNAVAILABLE);
  // Another program's kernels may be prebuilt.
  EXPECT_THAT(
      Must(Service::Start({{Runfile("tests/fakes/raw_service")}}, on_cuda)).placement().gpus(),
      ElementsAre(report.devices(0).uuid()));
}

TEST_F(ProbeTest, FailedLoadGivesItsLog) {
  constexpr char kLog[] = "line 1: this .version is not supported";
  VariableChanges variables = FakeDriver("old_ptx_compiler");
  EXPECT_THAT(Inspect(variables).reason(), HasSubstr(kLog));
  // The probe opens no context on an exclusive GPU, so the service is the first to load PTX.
  variables["FAKE_GPU_MODES"] = "3";
  EXPECT_THAT(ErrorOf(Must(Make("loop_tool-v0", {.variables = variables})).Reset()),
              Is(ServiceError::CUDA_FAILED, kLog));
}

TEST_F(ProbeTest, FaultOfTheHostIsNoVerdictOnTheDriver) {
  const internal::CudaVerdict killed = internal::JudgeProbe(
      {.exit = {.signal = SIGKILL, .stdout_tail = "spotter-probe calling cuInit\n"}});
  const internal::CudaVerdict starved = internal::JudgeProbe(
      {.exit = {.stdout_tail = "spotter-probe unloadable libcuda.so.1: cannot open shared object "
                               "file: Too many open files in system\nspotter-probe done\n"}});
  for (const internal::CudaVerdict& verdict : {killed, starved}) {
    EXPECT_TRUE(verdict.passing) << verdict.report.reason();
    EXPECT_FALSE(verdict.dangerous);
  }
}

TEST_F(ProbeTest, ToolkitsStubIsNamed) {
  const std::string directory = Runfile("../conda/cuda/stub");
  const CudaReport report = Inspect(WithLibraryPath(directory));
  EXPECT_EQ(report.state(), CudaReport::BROKEN);
  EXPECT_THAT(report.reason(),
              HasSubstr(directory + "/libcuda.so.1 is the CUDA toolkit's link-time stub"));
}

TEST_F(ProbeTest, FileThatIsNoLibraryIsBrokenNotAbsent) {
  const std::string file = WriteFile("lib/libcuda.so.1", "");
  const CudaReport report = Inspect(WithLibraryPath(Path("lib")));
  EXPECT_EQ(report.state(), CudaReport::BROKEN);
  EXPECT_THAT(report.reason(), HasSubstr(file));
}

TEST_F(ProbeTest, DriverOffTheLibraryPathIsPointedOut) {
  const internal::CudaVerdict verdict =
      internal::JudgeProbe({.exit = {.stdout_tail = "spotter-probe unloadable libcuda.so.1: cannot "
                                                    "open shared object file: No such file\n"
                                                    "spotter-probe done\n"},
                            .driver_directory = "/usr/lib64-nvidia"});
  EXPECT_THAT(verdict.report.hint(), HasSubstr("/usr/lib64-nvidia"));
}

TEST_F(ProbeTest, RunsOnceForEachEnvironment) {
  {
    std::array<std::jthread, 4> threads;
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] { Must(Make("loop_tool-v0", {.variables = FakeDriver("100")})); });
    }
  }
  EXPECT_EQ(CountProbes(), 1);
  Must(Make("loop_tool-v0", {.variables = FakeDriver("803")}));
  EXPECT_EQ(CountProbes(), 2);
}

TEST_F(ProbeTest, HungProbeHoldsUpNobodyElse) {
  // The driver's first line of log is the sign that the probe is under way.
  const Fifo loaded(Path("loaded"));
  VariableChanges hanging = FakeDriver("hang");
  hanging["FAKE_CUDA_LOG"] = loaded.path();
  const auto first = Must(Cancellation::Create());
  const std::jthread prober([&] {
    EXPECT_EQ(ErrorOf(Make("loop_tool-v0", {.variables = hanging, .cancellation = first})).cause(),
              ServiceError::CANCELLED);
  });
  loaded.Read();

  Must(Make("loop_tool-v0", {.variables = FakeDriver("ready")}));
  const auto second = Must(Cancellation::Create());
  second->Cancel();
  EXPECT_EQ(ErrorOf(Make("loop_tool-v0", {.variables = hanging, .cancellation = second})).cause(),
            ServiceError::CANCELLED);
  first->Cancel();
}

TEST_F(ProbeTest, PassingFailureIsNotRemembered) {
  for (int i = 0; i < 2; ++i) Must(Make("loop_tool-v0", {.variables = FakeDriver("802")}));
  EXPECT_EQ(CountProbes(), 2);
}

TEST_F(ProbeTest, IsSkippedForTheCpuAndForProgramsThatUseNoGpu) {
  Must(Make("loop_tool-v0", {.device = Device::kCpu, .variables = FakeDriver("segfault")}));
  Must(Service::Start(
      {.command = {Runfile("tests/fakes/faulty_service")}, .gpu_use = GpuUse::kNever},
      {.variables = FakeDriver("segfault")}));
  EXPECT_EQ(DriverLog(), "");
  EXPECT_THAT(warnings(), IsEmpty());
}

}  // namespace
}  // namespace spotter::test
