// The jobs as a C++ program calls them. The command's tests cover their details.

#include "tasks/tasks.h"

#include "base/io.h"
#include "proto/compiler_flags.h"
#include "tests/support/clean_test.h"

namespace spotter::test {
namespace {

using TasksTest = CleanTest;

TEST_F(TasksTest, TuneFindsActionsThatAnEnvironmentCanRepeat) {
  const EpisodeOptions risky{.action_space = "risky"};
  const TuneResult result = Must(Tune(FaultySpec(), {.steps = 20, .seed = 1}, {}, risky));
  Must(result.error);
  EXPECT_GT(result.best, result.baseline);
  EXPECT_TRUE(result.improved && result.confirmed && !result.interrupted);
  Environment environment = Must(Make(FaultySpec(), {}, risky));
  Must(environment.Reset());
  EXPECT_EQ(Must(environment.Multistep({result.actions.begin(), result.actions.end()})).reward,
            result.best);
}

TEST_F(TasksTest, CancelledTuneKeepsItsBest) {
  const std::shared_ptr<Cancellation> cancellation = Must(Cancellation::Create());
  const auto cancel_once_better = [&](const TuneProgress& now) {
    if (now.stage.empty() && now.best > now.baseline) cancellation->Cancel();
  };
  const TuneResult result = Must(
      Tune(FaultySpec(), {.time = absl::Hours(1), .seed = 1, .on_progress = cancel_once_better},
           {.cancellation = cancellation}, {.action_space = "risky"}));
  Must(result.error);
  EXPECT_TRUE(result.interrupted);
  EXPECT_GT(result.best, result.baseline);
}

TEST_F(TasksTest, TuneRefusesBadOptionsBeforeItStartsAnything) {
  const std::string file = WriteFile("x.bc", "mine");
  EXPECT_THAT(ErrorOf(Tune(FaultySpec(), {.output = file}, {},
                           {.benchmark = Must(BenchmarkFromFile(file))})),
              Is(ServiceError::USAGE, "is the benchmark"));
  EXPECT_EQ(ReadFile(file), "mine");
  EXPECT_THAT(ErrorOf(Tune(FaultySpec(), {.jobs = 0})), Is(ServiceError::USAGE, "one job"));
}

TEST_F(TasksTest, ReplayReproducesAndMinimizesACrash) {
  Environment environment = Must(Make(FaultySpec(), {}, {.action_space = "risky"}));
  Must(environment.Reset());
  Must(environment.Multistep({"add", "noop"}));
  const ServiceError crash = ErrorOf(environment.Step("crash"));
  const ReplayResult result = Must(ReplayCrash(crash.report(), {.minimize = true}));
  EXPECT_TRUE(result.reproduced);
  EXPECT_THAT(result.actions, ElementsAre("crash"));
  EXPECT_EQ(GetServiceError(result.outcome).signal(), "SIGSEGV");

  const std::string foreign =
      WriteFile("foreign.json", Must(ReadFile(crash.report() + "/report.json")));
  EXPECT_THAT(ErrorOf(ReplayCrash(foreign)), Is(ServiceError::USAGE, "nothing was run"));
}

TEST_F(TasksTest, CheckGivesEachVerdictAsData) {
  const CheckResult result =
      Must(CheckService(Must(FindEnvironment("loop_tool-v0")), {.observations = {"action_state"}},
                        {.device = Device::kCpu}));
  Must(result.error);
  EXPECT_EQ(result.checks.size(), 7);
  for (const auto& [name, verdict] : result.checks)
    EXPECT_EQ(verdict.result, Verdict::kPass) << name;
}

TEST_F(TasksTest, DoctorAsksAThirdPartysCompilerAsItDoesOurOwn) {
  EnvironmentSpec spec = FaultySpec();
  spec.id = "mine-v0";
  spec.compiler = "Mine";
  Must(Register(spec));
  const Checkup checkup = Must(Doctor());
  ASSERT_EQ(checkup.compilers.size(), 3);
  EXPECT_EQ(checkup.compilers.back().name, "Mine");
  EXPECT_EQ(checkup.compilers.back().version, "faulty 1.0");
}

TEST(DependenciesTest, ReadsMakesEscapes) {
  EXPECT_THAT(compiler::ParseDependencies("my\\ a.o: a.c my\\ dir/b.h \\\n c$$.h d\\#.h\n"),
              ElementsAre("a.c", "my dir/b.h", "c$.h", "d#.h"));
}

}  // namespace
}  // namespace spotter::test
