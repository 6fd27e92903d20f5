#include <csignal>

#include "tests/tools/spotter/command_fixture.h"

namespace spotter::test {
namespace {

TEST_F(CommandTest, Doctor) {
  const json report = Json("doctor --json", FakeDriver("ready"));
  EXPECT_EQ(report["cuda"]["state"], "READY");
  EXPECT_EQ(report["cuda"]["devices"][0]["name"], "Fake GPU 9000");
  EXPECT_GE(report["cpu"]["count"].get<int>(), 1);
  EXPECT_THAT(report["environments"].get<std::vector<std::string>>(),
              ::testing::IsSupersetOf({"loop_tool-v0", "gcc-v0", "llvm-v0"}));
  EXPECT_THAT(Spotter("doctor", FakeDriver("100")).stdout_tail,
              AllOf(HasSubstr("no device"), HasSubstr("On Colab")));
}

TEST_F(CommandTest, Run) {
  const json result = Json(
      "run loop_tool-v0 --benchmark loop_tool-cpu-v0/1024 --actions toggle_mode,1,0,up*2 "
      "--observe action_state,flops --json",
      FakeDriver("100"));
  EXPECT_EQ(result["observations"]["action_state"], json::array({1, 3, 0}));
  EXPECT_GT(result["observations"]["flops"].get<double>(), 0);
  EXPECT_TRUE(result["reward"].is_number());
  EXPECT_EQ(result["recoveries"], 0);
  EXPECT_EQ(result["placement"]["device"], "CPU");
  EXPECT_EQ(result["placement"]["driver_hidden"], false);
  EXPECT_THAT(result["placement"]["fallback_reason"].get<std::string>(), HasSubstr("NO_DEVICE"));
}

TEST_F(CommandTest, RewardComesFromThePrintedValue) {
  // This observation rises each time that it is read.
  EXPECT_THAT(
      Spotter("run --maximize observed --actions add -- tests/fakes/faulty_service").stdout_tail,
      EndsWith("observed      2\nreward        1 (observed went from 1 to 2)\n"));
}

TEST_F(CommandTest, RunsTheFoundingCase) {
  const json result = Json("run --actions -shrink,-shrink --json -- tests/fakes/foreign_service",
                           FakeDriver("100"));
  EXPECT_EQ(result["observations"]["IrInstructionCount"], 98);
  EXPECT_EQ(result["reward"], 2);
  EXPECT_EQ(result["placement"]["driver_hidden"], true);
}

TEST_F(CommandTest, ServicesTextStaysText) {
  EXPECT_THAT(Spotter("run --observe escapes -- tests/fakes/faulty_service").stdout_tail,
              HasSubstr("\\x1b[2J\\x9b"));
  EXPECT_THAT(Spotter("run --observe escapes --json -- tests/fakes/faulty_service").stdout_tail,
              HasSubstr("\\u001b[2J\\u009b"));
}

TEST_F(CommandTest, FailureIsOneObjectAndStatusOne) {
  const json error =
      Json("run --actions add,crash --json -- tests/fakes/faulty_service", {}, 1)["error"];
  EXPECT_EQ(error["cause"], "CRASHED");
  EXPECT_EQ(error["signal"], "SIGSEGV");
  EXPECT_FALSE(error.contains("exit_code"));
  EXPECT_EQ(error["actions"], json::array({"add", "crash"}));
  EXPECT_EQ(Json("run loop_tool-v0 --device cuda --json", FakeDriver("100"), 1)["error"]["cause"],
            "CUDA_UNAVAILABLE");
}

TEST_F(CommandTest, BadInputListsTheChoices) {
  const std::pair<std::string, std::string> cases[] = {
      {"", "doctor, run, tune, exec"},
      {"tun", "doctor, run, tune, exec"},
      {"run", "loop_tool-v0"},
      {"run loop_tool", "loop_tool-v0"},
      {"run loop_tool-v0 --connect 127.0.0.1:1", "exactly one target"},
      {"run loop_tool-v0 --devise cpu", "--device"},
      {"run loop_tool-v0 --device gpu", "auto|cpu|cuda"},
      {"run loop_tool-v0 --call-timeout soon", "30s"},
      {"run loop_tool-v0 --actions left", "toggle_mode, up, down, toggle_thread"},
      {"run loop_tool-v0 --actions 4", "from 0 to 3"},
      {"run loop_tool-v0 --observe ir", "flops, loop_tree, action_state"},
      {"run loop_tool-v0 --action-space big", "simple, split"},
      {"run loop_tool-v0 --benchmark none.c", "No such file"},
      {"tune loop_tool-v0 --steps 0", "from 1"},
      {"tune loop_tool-v0 --minimize loop_tree", "not a number"},
      {"tune -- tests/fakes/faulty_service", "count, program"},
  };
  for (const auto& [line, choices] : cases) {
    const ProcessExit exit = Spotter(line);
    EXPECT_EQ(exit.exit_code, 2) << line;
    EXPECT_THAT(exit.stderr_tail, HasSubstr(choices)) << line;
  }
  EXPECT_EQ(Json("run --json --nonsense", {}, 2)["error"]["cause"], "USAGE");
  EXPECT_THAT(Spotter("tune --help").stdout_tail, HasSubstr("--seed"));
}

TEST_F(CommandTest, TunesLoopToolWhateverTheDriver) {
  std::vector<VariableChanges> machines = {FakeDriver("100"),
                                           WithLibraryPath(Runfile("../conda/cuda/stub"))};
  if (!MachineHasDriver()) machines.push_back(WithLibraryPath(""));
  for (const VariableChanges& machine : machines) {
    const json result = Json(
        "tune loop_tool-v0 --benchmark loop_tool-cpu-v0/4096 --steps 20 --seed 1 --json", machine);
    EXPECT_EQ(result["placement"]["device"], "CPU");
    EXPECT_EQ(result["metric"], "flops");
    EXPECT_EQ(result["steps"], 20);
    EXPECT_GT(result["baseline"].get<double>(), 0);
    EXPECT_GE(result["best"].get<double>(), result["baseline"].get<double>());
  }
}

TEST_F(CommandTest, TunesLastLineReproducesItsResult) {
  const json tuned =
      Json("tune --minimize distance --steps 300 --seed 1 --json -- examples/counter_service");
  EXPECT_EQ(tuned["baseline"], 99);
  EXPECT_EQ(tuned["best"], 0);
  Process shell =
      Must(Process::Start({.command = {"sh", "-c", tuned["reproduce"]},
                           .variables = {{"PATH", Runfile("tools/spotter") + ":/usr/bin:/bin"}},
                           .directory = Runfile("")}));
  EXPECT_THAT(Must(shell.Wait(absl::InfiniteDuration())).stdout_tail,
              HasSubstr("distance      0\n"));
}

TEST_F(CommandTest, TuneSurvivesCrashesAndCountsThem) {
  const json result = Json(
      "tune --action-space risky --maximize count --steps 30 --seed 1 --json -- "
      "tests/fakes/faulty_service");
  EXPECT_EQ(result["steps"], 30);
  EXPECT_GT(result["crashes"].get<int>(), 0);
  EXPECT_GT(result["best"].get<int>(), 0);
}

TEST_F(CommandTest, JobsShareTheStepsAndSurviveCrashes) {
  const json result = Json(
      "tune --action-space risky --maximize count --steps 12 --jobs 3 --seed 1 --json -- "
      "tests/fakes/faulty_service");
  EXPECT_EQ(result["steps"], 12);
  EXPECT_GT(result["crashes"].get<int>(), 0);
}

TEST_F(CommandTest, JobsTakeTimingsAloneAndWithEveryCpu) {
  const json result = Json(
      "tune --action-space tiring --maximize time --steps 40 --jobs 3 --json -- "
      "tests/fakes/faulty_service --diary=" +
          Path("diary"),
      {{"SPOTTER_CPUS", "2"}});
  EXPECT_EQ(result["placement"]["threads"],
            Json("doctor --json", {{"SPOTTER_CPUS", "2"}})["cpu"]["count"]);
  const std::string diary = Must(ReadFile(Path("diary")));
  EXPECT_GE(std::ranges::count(diary, '<'), 40);
  EXPECT_THAT(diary, Not(ContainsRegex("<[^>]")));
}

TEST_F(CommandTest, RunRecoversUnlessToldNotTo) {
  const std::string line =
      " --action-space long --actions add,fuse,add --observe count --json -- "
      "tests/fakes/faulty_service --fuse=" +
      Path("fuses");
  WriteFile("fuses/9", "");
  const json result = Json("run" + line);
  EXPECT_EQ(result["observations"]["count"], 2);
  EXPECT_EQ(result["recoveries"], 1);
  WriteFile("fuses/9", "");
  EXPECT_EQ(Json("run --no-recovery" + line, {}, 1)["error"]["cause"], "KILLED");
}

TEST_F(CommandTest, MemoryLimitHoldsForRunReplayAndExec) {
  EXPECT_EQ(Json("run --memory-limit 200MiB --action-space long --actions leak_in_child --json -- "
                 "tests/fakes/faulty_service",
                 {}, 1)["error"]["cause"],
            "OUT_OF_MEMORY");
  EXPECT_EQ(Json("replay --json")["reproduced"], true);
  const std::string hog =
      WritePython("hog", "import signal\nheld = b'x' * (200 << 20)\nsignal.pause()\n");
  EXPECT_THAT(Spotter("exec --memory-limit 100MiB -- " + hog).stderr_tail,
              HasSubstr("over its limit of 100 MiB"));
}

TEST_F(CommandTest, InterruptEndsAHungRun) {
  const Fifo hanging(Path("hanging"));
  Process spotter =
      Start("run --actions hang --json -- tests/fakes/faulty_service --fifo=" + hanging.path());
  hanging.Read();
  kill(spotter.pid(), SIGINT);
  const ProcessExit exit = Finish(std::move(spotter));
  EXPECT_EQ(exit.exit_code, 130);
  EXPECT_EQ(json::parse(exit.stdout_tail)["error"]["cause"], "CANCELLED");
}

TEST_F(CommandTest, InterruptedTuneKeepsItsBest) {
  const Fifo hanging(Path("hanging"));
  Process spotter = Start(
      "tune --action-space tiring --maximize count --time 1h --seed 1 --json -- "
      "tests/fakes/faulty_service --fifo=" +
      hanging.path());
  hanging.Read();
  kill(spotter.pid(), SIGINT);
  const ProcessExit exit = Finish(std::move(spotter));
  EXPECT_EQ(exit.exit_code, 130);
  const json result = json::parse(exit.stdout_tail);
  EXPECT_GT(result["best"].get<int>(), 0);
  EXPECT_EQ(result["confirmed"], true);
}

}  // namespace
}  // namespace spotter::test
