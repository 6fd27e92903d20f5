#include "tests/tools/spotter/command_fixture.h"

namespace spotter::test {
namespace {

class CheckTest : public CommandTest {
 protected:
  // The checks with this result, as "name: detail".
  static std::vector<std::string> With(const std::string& result, const json& output) {
    std::vector<std::string> lines;
    for (const json& check : output["checks"]) {
      if (check["result"] == result)
        lines.push_back(check["name"].get<std::string>() + ": " +
                        check["detail"].get<std::string>());
    }
    return lines;
  }
};

TEST_F(CheckTest, SoundServicesPassEveryCheck) {
  for (const std::string target :
       {"loop_tool-v0 --benchmark loop_tool-cpu-v0/64",
        "loop_tool-v0 --action-space split --transport grpc --observe loop_tree",
        "-- tests/fakes/foreign_service"}) {
    EXPECT_EQ(With("PASS", Json("check --json --device cpu " + target)).size(), 7) << target;
  }
  EXPECT_THAT(With("SKIP", Json("check --json -- examples/counter_service")),
              ElementsAre(StartsWith("fork: it cannot fork")));
}

TEST_F(CheckTest, EachFaultFailsItsOwnCheckAndNoOther) {
  const std::pair<std::string, std::string> cases[] = {
      {"exit_anyway", "handshake: .*exited with code 7"},
      {"no_version", "handshake: .*GetVersion"},
      {"same_names", "spaces: two observation spaces"},
      {"out_of_space", "observations: IrInstructionCount is outside its space: the value 98"},
      {"uses_pid", "determinism: .*differs after 0 actions"},
      {"fork_is_lost", "fork: .*Session not found"},
      {"fork_forgets", "fork: in a fork made after 4 actions"},
      {"fork_shares", "fork: .*changed its source"},
      {"never_ends", "sessions: Step on a session that has ended gave OK"},
      {"dies_of_unknown_session", "sessions: .*SIGABRT"},
      {"ignores_sigterm", "shutdown: .*after SIGTERM"},
  };
  for (const auto& [fault, line] : cases) {
    const json output =
        Json("check --json -- tests/fakes/foreign_service", {{"FOREIGN", fault}}, 1);
    EXPECT_THAT(With("FAIL", output), ElementsAre(ContainsRegex(line))) << fault;
    EXPECT_TRUE(output.contains("error"));
  }
}

TEST_F(CheckTest, ActionThatFailsIsReported) {
  const std::string command = "check --json -- tests/fakes/foreign_service";
  EXPECT_THAT(With("FAIL", Json(command, {{"FOREIGN", "step_fails"}}, 1)),
              ElementsAre(ContainsRegex("observations: .*INTERNAL: it is broken")));
  EXPECT_THAT(With("SKIP", Json(command, {{"FOREIGN", "refuses"}})),
              ElementsAre(ContainsRegex("observations: no action was taken: .*not now"),
                          "determinism: no action was taken", "fork: no action was taken"));
}

TEST_F(CheckTest, UsersMistakeIsNotTheServices) {
  EXPECT_EQ(Json("check --json loop_tool-v0 --observe size", {}, 2)["error"]["cause"], "USAGE");
}

}  // namespace
}  // namespace spotter::test
