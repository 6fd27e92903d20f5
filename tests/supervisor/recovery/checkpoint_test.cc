#include <csignal>
#include <filesystem>

#include "base/io.h"
#include "tests/support/clean_test.h"

namespace spotter::test {
namespace {

class CheckpointTest : public CleanTest {
 protected:
  // The service offers a checkpoint at every third action.
  Environment Started(std::vector<std::string> flags = {}) const {
    flags.insert(flags.end(), {"--checkpoints", "--diary=" + Path("diary")});
    Environment environment = Must(Make(FaultySpec(flags), {}, {.action_space = "long"}));
    Must(environment.Reset());
    return environment;
  }

  static void Take(Environment& environment, const std::vector<Action>& actions) {
    for (const Action& action : actions) Must(environment.Step(action));
  }

  // Kills the service, and returns the count after recovery and how many actions that replayed.
  std::pair<int64_t, size_t> Recover(Environment& environment) const {
    kill(environment.pid(), SIGKILL);
    AwaitDeath(environment.pid());
    std::filesystem::remove(Path("diary"));
    const int64_t count = Must(environment.Observe("count")).int64_value();
    return {count, ReadFile(Path("diary")).value_or("").size()};
  }
};

TEST_F(CheckpointTest, OnlyTheActionsAfterItAreReplayed) {
  Environment environment = Started();
  const int64_t first_pid = environment.pid();
  // No replay could repeat the action "pid".
  Take(environment, {"pid", "add", "add", "add"});
  Must(environment.SendParameter("increment", "10"));
  Take(environment, {"add"});
  EXPECT_THAT(Recover(environment), ::testing::Pair(first_pid + 13, 2));
  EXPECT_THAT(warnings(),
              ElementsAre(HasSubstr("from a checkpoint by replaying 2 actions (verified)")));
  EXPECT_THAT(environment.actions(), ::testing::SizeIs(5));

  Environment fork = Must(environment.ForkIntoOwnProcess());
  Take(fork, {"add"});
  EXPECT_THAT(Recover(fork), ::testing::Pair(first_pid + 23, 0));
}

TEST_F(CheckpointTest, UndoingAStepForgetsItsCheckpoint) {
  Environment environment = Started();
  Take(environment, {"add", "add", "add"});
  Must(environment.UndoStep());
  EXPECT_THAT(Recover(environment), ::testing::Pair(2, 2));
}

TEST_F(CheckpointTest, OneThatCannotBeRestoredCostsOnlyAWholeReplay) {
  for (const char* fault : {"--restore=refuse", "--restore=crash", "--restore=wrongly"}) {
    Environment environment = Started({fault});
    Take(environment, {"add", "add", "add"});
    EXPECT_THAT(Recover(environment), ::testing::Pair(3, 3)) << fault;
  }
}

TEST_F(CheckpointTest, AReplayThatEndsElsewhereIsTriedAgain) {
  Environment environment = Started({"--restore=wrongly_once"});
  const int64_t first_pid = environment.pid();
  Take(environment, {"pid", "add", "add", "add"});
  EXPECT_THAT(Recover(environment), ::testing::Pair(first_pid + 3, 2));
}

}  // namespace
}  // namespace spotter::test
