// `spotter doctor --test-gpu` passes on a GPU that works, and fails on each kind that does not.

#include "tests/tools/spotter/command_fixture.h"

namespace spotter::test {
namespace {

class TestGpuTest : public CommandTest {
 protected:
  // Returns the first letter of each check's result, such as "PPFPP".
  std::string Results(const std::string& mode, VariableChanges machine = {}) {
    machine.merge(FakeDriver(mode));
    const ProcessExit exit = Spotter("doctor --test-gpu --json", machine);
    report_ = json::parse(exit.stdout_tail);
    std::string letters;
    for (const json& check : report_["checks"]) letters += check["result"].get<std::string>()[0];
    EXPECT_EQ(exit.exit_code, letters == "PPPPP" ? 0 : 1);
    return letters;
  }

  json report_;
};

TEST_F(TestGpuTest, PassesOnAGpuThatWorks) {
  EXPECT_EQ(Results("time_sliced", {{"FAKE_MIG", "1"}}), "PPPPP") << report_;
  EXPECT_THAT(DriverLog(), HasSubstr("kernel failed: illegal address"));
  EXPECT_THAT(ListDirectory(Path("state/spotter/crashes")), IsEmpty());
}

TEST_F(TestGpuTest, NeverPassesWithoutAGpu) {
  for (const char* mode : {"100", "no_ptx_compiler"}) {
    EXPECT_EQ(Results(mode), "FSSSS");
    EXPECT_EQ(report_["error"]["cause"], "CUDA_UNAVAILABLE");
  }
}

TEST_F(TestGpuTest, FailsWithoutNvmlAndOnWrongResults) {
  EXPECT_EQ(Results("skips_a_thread", {{"FAKE_NVML_FAILS", "1"}}), "FFPFP") << report_;
  EXPECT_THAT(report_["checks"][1]["detail"].get<std::string>(), HasSubstr("wrong result"));
}

TEST_F(TestGpuTest, SparesOtherMpsClientsTheIllegalAccess) {
  EXPECT_EQ(Results("ready", {{"FAKE_MPS", "1"}, {"FAKE_GPU_USED", "100"}}), "PPPFP") << report_;
  EXPECT_EQ(Results("ready", {{"FAKE_MPS", "1"}, {"FAKE_NVML_FAILS", "1"}}), "FPPFP") << report_;
  EXPECT_THAT(DriverLog(), Not(HasSubstr("kernel failed")));
}

}  // namespace
}  // namespace spotter::test
