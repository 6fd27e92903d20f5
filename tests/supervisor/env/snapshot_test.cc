#include <csignal>

#include "tests/support/clean_test.h"

namespace spotter::test {
namespace {

class SnapshotTest : public CleanTest {
 protected:
  static Environment Fresh() { return Must(Make(FaultySpec({"--digest"}))); }
  static int64_t Count(Environment& environment) {
    return Must(environment.Observe("count")).int64_value();
  }
};

TEST_F(SnapshotTest, AnotherEnvironmentReachesTheSamePointAndGoesOnAlike) {
  Environment source = Fresh();
  Must(source.SendParameter("increment", "2", ParameterScope::kEveryEpisode));
  Must(source.Reset(
      {.benchmark = Must(BenchmarkFromFile(WriteFile("a.c", "int a;"))), .action_space = "long"}));
  Must(source.Multistep({"add", "mix"}));
  Must(source.SendParameter("increment", "5"));
  Must(source.Step("add"));

  Environment copy = Fresh();
  const StepResult restored = Must(copy.Restore(Must(source.Snapshot())));
  EXPECT_EQ(restored.observation.int64_value(), 69);
  EXPECT_EQ(restored.reward, 69);
  EXPECT_THAT(copy.actions(), ElementsAre("add", "mix", "add"));
  EXPECT_EQ(Must(copy.Observe("program")).string_value(), "int a;");
  EXPECT_EQ(Must(copy.Step("add")).reward, 5);
  Must(copy.Reset());
  EXPECT_EQ(Must(copy.Step("add")).reward, 2);
}

TEST_F(SnapshotTest, RestoreThatDivergesLeavesTheEpisodeAsItWas) {
  Environment source = Fresh();
  Must(source.Reset({.action_space = "long"}));
  Must(source.Step("pid"));
  Environment other = Fresh();
  Must(other.Reset());
  Must(other.Step("add"));
  EXPECT_EQ(ErrorOf(other.Restore(Must(source.Snapshot()))).cause(), ServiceError::REPLAY_DIVERGED);
  EXPECT_THAT(other.actions(), ElementsAre("add"));
  EXPECT_EQ(Count(other), 1);
}

TEST_F(SnapshotTest, SnapshotFromBeforeTheFirstResetStartsNoEpisode) {
  Environment copy = Fresh();
  Must(copy.Restore(Must(Fresh().Snapshot())));
  EXPECT_THAT(ErrorOf(copy.Step("add")), Is(ServiceError::USAGE, "no episode"));
}

TEST_F(SnapshotTest, SnapshotOfTheLaterCallsExtendsAnEpisode) {
  Environment source = Fresh();
  Must(source.Reset());
  Must(source.Step("add"));
  Environment behind = Must(source.Fork());
  Must(source.SendParameter("increment", "5"));
  Must(source.Multistep({"add", "end"}));
  const StepResult result = Must(behind.Restore(Must(source.Snapshot(/*skipped_actions=*/1))));
  EXPECT_TRUE(result.done);
  EXPECT_EQ(result.reward, 5);
  EXPECT_THAT(behind.actions(), ElementsAre("add", "add", "end"));
}

TEST_F(SnapshotTest, ActionsAfterTheEndAreAnErrorAndAreNotTaken) {
  using Batch = std::vector<EpisodeSnapshot::TakenAction>;
  Environment environment = Fresh();
  Must(environment.Reset());
  EXPECT_THAT(ErrorOf(environment.Restore(
                  {.calls = {Batch{{.name = "add"}, {.name = "end"}}, Batch{{.name = "add"}}}})),
              Is(ServiceError::USAGE, "has ended"));
  EXPECT_EQ(Count(environment), 1);
}

TEST_F(SnapshotTest, UndoingAStepRestoresTheActionSpaceAndTheRewards) {
  Environment environment = Fresh();
  Must(environment.Reset());
  Must(environment.Step("add"));
  const size_t choices = ActionNames(environment.action_space()).size();
  for (const std::string last : {"narrow", "end"}) {
    Must(environment.Multistep({"add", last}));
    Must(environment.UndoStep());
    EXPECT_THAT(environment.actions(), ElementsAre("add"));
    EXPECT_EQ(ActionNames(environment.action_space()).size(), choices);
    EXPECT_EQ(environment.episode_reward(), 1);
  }
  EXPECT_THAT(ErrorOf(environment.UndoStep()), Is(ServiceError::USAGE, "no step"));
  EXPECT_EQ(Must(environment.Step("add")).reward, 1);
}

TEST_F(SnapshotTest, ReplayAfterAnUndoIsChecked) {
  Environment environment = Fresh();
  Must(environment.Reset({.action_space = "long"}));
  Must(environment.Step("pid"));
  Must(environment.Step("add"));
  kill(environment.pid(), SIGKILL);
  Must(environment.UndoStep());
  EXPECT_EQ(ErrorOf(environment.Step("add")).cause(), ServiceError::REPLAY_DIVERGED);
}

TEST_F(SnapshotTest, StepWhoseRewardCannotBeReadIsNotTaken) {
  Environment environment = Fresh();
  Must(environment.Reset({.observation_space = ""}));
  Must(environment.SendParameter("increment", "-13"));
  EXPECT_THAT(ErrorOf(environment.Step("add")), Is(ServiceError::PROTOCOL, "count"));
  EXPECT_THAT(environment.actions(), IsEmpty());
  Must(environment.SendParameter("increment", "1"));
  EXPECT_EQ(Must(environment.Step("add")).observation.int64_value(), 0);
  EXPECT_EQ(Count(environment), 1);
}

}  // namespace
}  // namespace spotter::test
