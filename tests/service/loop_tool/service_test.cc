#include <nlohmann/json.hpp>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "tests/support/clean_test.h"

namespace spotter::test {
namespace {

class LoopToolTest : public CleanTest {
 protected:
  Environment OnFakeGpu(const std::string& mode, int elements = 600) {
    Environment environment =
        Must(Make("loop_tool-v0", {.variables = FakeDriver(mode)},
                  {.benchmark = BenchmarkFromUri(absl::StrCat("loop_tool-cuda-v0/", elements)),
                   .reward_space = ""}));
    Must(environment.Reset());
    return environment;
  }
};

// golden.json holds what CompilerGym 0.2.5's loop_tool-v0 observed after each list of actions.
TEST_F(LoopToolTest, ObservesWhatCompilerGymDoes) {
  const auto cases =
      nlohmann::json::parse(Must(ReadFile(Runfile("tests/service/loop_tool/golden.json"))));
  ASSERT_EQ(cases.size(), 17);
  for (const Transport transport : {Transport::kAuto, Transport::kGrpc}) {
    Environment environment =
        Must(Make("loop_tool-v0", {.device = Device::kCpu, .transport = transport}));
    for (const nlohmann::json& golden : cases) {
      SCOPED_TRACE(golden["actions"].dump());
      Must(environment.Reset({.benchmark = BenchmarkFromUri(
                                  absl::StrCat("loop_tool-cpu-v0/", golden["size"].get<int>()))}));
      const auto actions = golden["actions"].get<std::vector<int>>();
      const StepResult step = Must(environment.Multistep({actions.begin(), actions.end()}));
      EXPECT_THAT(step.observation.int64_tensor().value(),
                  ::testing::ElementsAreArray(golden["action_state"].get<std::vector<int64_t>>()));
      EXPECT_EQ(Must(environment.Observe("loop_tree")).string_value(),
                golden["loop_tree"].get<std::string>());
      EXPECT_GT(Must(environment.Observe("flops")).double_value(), 0);
    }
    EXPECT_THAT(environment.observation_space()->space().int64_box().low().shape(), ElementsAre(3));
  }
}

TEST_F(LoopToolTest, SplitsAndForks) {
  Environment source =
      Must(Make("loop_tool-v0", {.device = Device::kCpu},
                {.benchmark = BenchmarkFromUri("loop_tool-cpu-v0/64"), .action_space = "split"}));
  Must(source.Reset());
  Must(source.Step("split"));
  Environment fork = Must(source.Fork());
  EXPECT_THAT(Must(fork.Step("split")).observation.int64_tensor().value(), ElementsAre(0, 16, 0));
  EXPECT_THAT(Must(source.Observe("action_state")).int64_tensor().value(), ElementsAre(0, 32, 0));
}

TEST_F(LoopToolTest, ThreadedLoopsBecomeTheGrid) {
  Environment environment = OnFakeGpu("ready");
  const auto launch_after = [&](const std::vector<Action>& actions) {
    Must(environment.Multistep(actions));
    EXPECT_GT(Must(environment.Observe("flops")).double_value(), 0);
    return DriverLog().substr(DriverLog().rfind("launch"));
  };
  EXPECT_THAT(Must(environment.Observe("loop_tree")).string_value(),
              StartsWith("for a in 600 : L0 [thread]\n"));
  EXPECT_EQ(launch_after({}), "launch 3 x 256\n");
  EXPECT_EQ(launch_after({0, 1, 0, 1, 1, 1}), "launch 1 x 150\n");
  EXPECT_EQ(launch_after({3}), "launch 3 x 256\n");
  EXPECT_EQ(launch_after({0, 2, 3}), "launch 1 x 4\n");
  Must(environment.Close());
  EXPECT_THAT(DriverLog(), EndsWith("released with 0 allocations, 0 events and 0 modules\n"));
}

// These speeds come from the fake GPU's own clock, and so do not depend on this machine.
TEST_F(LoopToolTest, SharingTheGpuDoesNotChangeTheSpeed) {
  const auto gigaflops = [&](const std::string& mode) {
    Environment environment = OnFakeGpu(mode, 1 << 17);
    return Must(environment.Observe("flops")).double_value();
  };
  const double alone = gigaflops("ready");
  EXPECT_GT(alone, 10);
  EXPECT_NEAR(gigaflops("time_sliced"), alone, alone / 100);
}

TEST_F(LoopToolTest, WrongResultIsAnErrorAndNotASpeed) {
  EXPECT_THAT(ErrorOf(OnFakeGpu("skips_a_thread").Observe("flops")),
              Is(ServiceError::REJECTED, "wrong result: element 0"));
}

TEST_F(LoopToolTest, CudaErrorIsNamedAndRetiresTheProcess) {
  Environment environment = OnFakeGpu("launch_fails");
  const pid_t broken = environment.pid();
  EXPECT_THAT(ErrorOf(environment.Observe("flops")),
              Is(ServiceError::CUDA_FAILED, "CUDA_ERROR_ILLEGAL_ADDRESS"));
  Must(environment.Reset());
  EXPECT_NE(environment.pid(), broken);
}

TEST_F(LoopToolTest, BenchmarkThatNamesNoDeviceRunsWhereTheServiceWasPlaced) {
  for (const Device device : {Device::kCpu, Device::kCuda}) {
    Environment environment =
        Must(Make("loop_tool-v0", {.device = device, .variables = FakeDriver("ready")},
                  {.benchmark = BenchmarkFromUri("default-v0/600")}));
    Must(environment.Reset());
    EXPECT_EQ(absl::StrContains(DriverLog(), "launch"), device == Device::kCuda);
  }
}

}  // namespace
}  // namespace spotter::test
