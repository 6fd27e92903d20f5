#include <algorithm>

#include "base/io.h"
#include "tests/support/clean_test.h"

namespace spotter::test {
namespace {

constexpr char kCudaBenchmark[] = "benchmark://loop_tool-cuda-v0/64";

class FallbackTest : public CleanTest {
 protected:
  absl::StatusOr<Environment> MakeForeign(ServiceOptions options, const std::string& fault = "",
                                          const std::string& fake = "foreign_service") {
    options.variables["FOREIGN"] = fault;
    options.variables["FOREIGN_LOG"] = Path("starts");
    return Make(EnvironmentSpec{.program = {{Runfile("tests/fakes/" + fake)}}}, options);
  }

  int64_t CountStarts() const { return std::ranges::count(Must(ReadFile(Path("starts"))), '\n'); }
};

TEST_F(FallbackTest, AutoUsesTheGpuAndItsBenchmark) {
  const Environment environment = Must(Make("loop_tool-v0", {.variables = FakeDriver("ready")}));
  EXPECT_EQ(environment.placement().device(), Placement::CUDA);
  EXPECT_THAT(environment.placement().gpus(), ElementsAre(StartsWith("GPU-f0f1")));
  EXPECT_EQ(environment.benchmark().uri(), "benchmark://loop_tool-cuda-v0/1048576");
  EXPECT_THAT(warnings(), IsEmpty());
}

TEST_F(FallbackTest, AutoFallsBackAndWarnsOnce) {
  for (int i = 0; i < 2; ++i) {
    Environment environment = Must(Make("loop_tool-v0", {.variables = FakeDriver("102")}));
    EXPECT_EQ(environment.placement().device(), Placement::CPU);
    EXPECT_THAT(environment.placement().fallback_reason(), HasSubstr("DEVICE_NOT_LICENSED"));
    EXPECT_FALSE(environment.placement().driver_hidden());
    EXPECT_EQ(environment.benchmark().uri(), "benchmark://loop_tool-cpu-v0/1048576");
    Must(environment.Reset());
  }
  EXPECT_THAT(warnings(), ElementsAre(StartsWith("using the CPU, because")));
}

TEST_F(FallbackTest, CudaIsNeverOverridden) {
  const ServiceError error =
      ErrorOf(Make("loop_tool-v0", {.device = Device::kCuda, .variables = FakeDriver("100")}));
  EXPECT_THAT(error, Is(ServiceError::CUDA_UNAVAILABLE, "CUDA_ERROR_NO_DEVICE"));
  EXPECT_EQ(error.phase(), ServiceError::PLACE);
  EXPECT_THAT(error.hint(), HasSubstr("--device cpu"));
  EXPECT_THAT(
      ErrorOf(Make("loop_tool-v0", {.device = Device::kCuda, .variables = FakeDriver("ready")},
                   {.benchmark = BenchmarkFromUri("loop_tool-cpu-v0/64")})),
      Is(ServiceError::USAGE, "runs on the CPU"));
}

TEST_F(FallbackTest, CudaBenchmarkNamesItsCpuTwin) {
  const EpisodeOptions on_cuda{.benchmark = BenchmarkFromUri(kCudaBenchmark)};
  for (const Device device : {Device::kAuto, Device::kCpu, Device::kCuda}) {
    const ServiceError error =
        ErrorOf(Make("loop_tool-v0", {.device = device, .variables = FakeDriver("100")}, on_cuda));
    EXPECT_EQ(error.cause(), ServiceError::CUDA_UNAVAILABLE);
    EXPECT_THAT(error.hint(), HasSubstr("benchmark://loop_tool-cpu-v0/64"));
  }
  Environment environment = Must(Make("loop_tool-v0", {.variables = FakeDriver("100")}));
  EXPECT_EQ(ErrorOf(environment.Reset(on_cuda)).cause(), ServiceError::CUDA_UNAVAILABLE);
  Must(environment.Reset());
}

TEST_F(FallbackTest, PlacementFollowsTheBenchmark) {
  Environment environment = Must(Make("loop_tool-v0", {.variables = FakeDriver("ready")}));
  Must(environment.Reset({.benchmark = BenchmarkFromUri("loop_tool-cpu-v0/64")}));
  EXPECT_EQ(environment.placement().device(), Placement::CPU);
  Must(environment.Reset({.benchmark = BenchmarkFromUri(kCudaBenchmark)}));
  EXPECT_EQ(environment.placement().device(), Placement::CUDA);
}

TEST_F(FallbackTest, ServiceThatAbortsWithoutAGpuRunsAnEpisode) {
  Environment environment = Must(MakeForeign({.variables = FakeDriver("100")}));
  Must(environment.Reset());
  EXPECT_EQ(Must(environment.Step("-shrink")).reward, 1);
  EXPECT_TRUE(environment.placement().driver_hidden());
  EXPECT_THAT(environment.placement().fallback_reason(), HasSubstr("CUDA_ERROR_NO_DEVICE"));
  EXPECT_EQ(CountStarts(), 2);
}

TEST_F(FallbackTest, DriverIsHiddenUnderCpuToo) {
  EXPECT_TRUE(Must(MakeForeign({.device = Device::kCpu, .variables = FakeDriver("ready")}))
                  .placement()
                  .driver_hidden());
  EXPECT_THAT(DriverLog(), Not(HasSubstr("spotter-probe")));
}

TEST_F(FallbackTest, DriverThatCrashedTheProbeIsHiddenFirst) {
  EXPECT_TRUE(Must(MakeForeign({.variables = FakeDriver("segfault")})).placement().driver_hidden());
  EXPECT_EQ(CountStarts(), 1);
}

TEST_F(FallbackTest, WorkingDriverIsLeftAlone) {
  EXPECT_FALSE(Must(MakeForeign({.variables = FakeDriver("ready")})).placement().driver_hidden());
  EXPECT_EQ(ErrorOf(MakeForeign({.variables = FakeDriver("ready")}, "exit_anyway")).exit_code(), 7);
  EXPECT_EQ(CountStarts(), 2);
}

TEST_F(FallbackTest, FailureWithAnotherCauseIsNotRetried) {
  EXPECT_THAT(ErrorOf(MakeForeign({.variables = FakeDriver("100")}, "bad_config")),
              Is(ServiceError::UNCAUGHT_EXCEPTION, "std::runtime_error (config.yaml is missing)"));
  EXPECT_EQ(CountStarts(), 1);
}

TEST_F(FallbackTest, PathThatSpeaksOfAGpuIsNoReasonToRetry) {
  const std::string script = WriteFile("driver/gpu_service", R"(#!/bin/sh
printf 'Traceback (most recent call last):\n  File "%s"\nOSError: %s.yaml\n' "$0" ./cuda/a >&2
exit 1)");
  const ServiceError error = ErrorOf(Service::Start({{script}}, {.variables = FakeDriver("100")}));
  EXPECT_EQ(error.cause(), ServiceError::UNCAUGHT_EXCEPTION);
  EXPECT_THAT(error.attempts(), IsEmpty());
}

TEST_F(FallbackTest, HintPointsAtADriverThatHangsOrCrashes) {
  const ServiceError hung = ErrorOf(MakeForeign({.device = Device::kCpu,
                                                 .start_timeout = absl::Seconds(1),
                                                 .variables = FakeDriver("hang")}));
  EXPECT_EQ(hung.cause(), ServiceError::TIMED_OUT);
  EXPECT_THAT(hung.hint(), HasSubstr("spotter doctor"));
  EXPECT_THAT(ErrorOf(MakeForeign({.variables = FakeDriver("segfault")}, "", "links_cuda")).hint(),
              HasSubstr("crashed (SIGSEGV) in cuInit"));
}

TEST_F(FallbackTest, WithNoDriverThereIsNothingToHide) {
  if (MachineHasDriver()) GTEST_SKIP() << "this machine has a driver";
  EXPECT_EQ(ErrorOf(MakeForeign({.variables = WithLibraryPath("")}, "exit_anyway")).exit_code(), 7);
  EXPECT_EQ(CountStarts(), 1);
  const ServiceError error =
      ErrorOf(MakeForeign({.variables = WithLibraryPath("")}, "", "links_cuda"));
  EXPECT_THAT(error, Is(ServiceError::MISSING_LIBRARY, "libcuda.so.1"));
  EXPECT_THAT(error.attempts(), IsEmpty());
}

TEST_F(FallbackTest, IfBothFailTheUnhiddenFailureLeads) {
  const ServiceError error = ErrorOf(MakeForeign({.variables = FakeDriver("100")}, "exit_anyway"));
  EXPECT_THAT(error, Is(ServiceError::UNCAUGHT_EXCEPTION, "cuInit returned 100"));
  EXPECT_FALSE(error.placement().driver_hidden());
  EXPECT_THAT(error.attempts(), ElementsAre(Is(ServiceError::EXITED, "with the driver hidden")));
}

TEST_F(FallbackTest, LibraryThatWeHidIsNeverReportedMissing) {
  for (const std::string mode : {"100", "segfault"}) {
    const ServiceError error =
        ErrorOf(MakeForeign({.variables = FakeDriver(mode)}, "", "links_cuda"));
    EXPECT_EQ(error.cause(), ServiceError::CRASHED);
    EXPECT_THAT(error.attempts(),
                ElementsAre(Is(ServiceError::CUDA_UNAVAILABLE, "links the CUDA driver")));
    EXPECT_THAT(error.DebugString(), Not(HasSubstr("too short")));
  }
}

}  // namespace
}  // namespace spotter::test
