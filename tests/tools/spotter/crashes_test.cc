// crashes, explain and replay.

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "tests/tools/spotter/command_fixture.h"

namespace spotter::test {
namespace {

constexpr char kSample[] = "tests/supervisor/report/report_v1.json";

class CrashesTest : public CommandTest {
 protected:
  // Returns the report's id.
  std::string Crash(const std::string& flags) const {
    const json error =
        Json("run --json --action-space deep " + flags + " -- tests/fakes/faulty_service", {},
             1)["error"];
    return std::filesystem::path(error["report"].get<std::string>()).filename();
  }
};

TEST_F(CrashesTest, ListsReportsByStack) {
  EXPECT_THAT(Spotter("crashes").stdout_tail, HasSubstr("holds no reports"));
  const std::string first = Crash("--actions arm,fire");
  const std::string other = Crash("--actions add,add --observe fatal");
  const std::string second = Crash("--actions add,arm,noop,fire");
  WriteFile("state/spotter/crashes/20200101-000000-1/report.json", "{");
  const json list = Json("crashes --json");
  ASSERT_EQ(list["groups"].size(), 2);
  EXPECT_EQ(list["groups"][0]["reports"], json::array({second, first}));
  EXPECT_THAT(list["groups"][0]["place"].get<std::string>(), HasSubstr("WriteToNowhere < "));
  EXPECT_EQ(list["groups"][1]["reports"], json::array({other}));
  EXPECT_EQ(list["unreadable"], json::array({"20200101-000000-1"}));
}

TEST_F(CrashesTest, ExplainSaysWhenAReportHoldsSource) {
  const std::string plain = Crash("--actions arm,fire");
  Crash("--actions add*3,arm,fire --benchmark " + WriteFile("secret.c", "int x;\n"));
  EXPECT_THAT(Spotter("explain").stdout_tail,
              AllOf(HasSubstr("WriteToNowhere"), HasSubstr("add*3,arm,fire"),
                    HasSubstr("7 bytes of source")));
  EXPECT_EQ(Json("explain --json " + plain)["includes_source"], false);
}

TEST_F(CrashesTest, MinimizeFindsTheTwoActionsOfTwoHundred) {
  const std::string id = Crash("--actions add*40,noop*31,arm,add*60,noop*67,fire");
  const json whole = Json("replay --json " + id);
  EXPECT_EQ(whole["reproduced"], true);
  EXPECT_EQ(whole["actions"].size(), 200);
  const json least = Json("replay --json --minimize " + id);
  EXPECT_EQ(least["actions"], json::array({"arm", "fire"}));
  // Its trials leave no reports, but its result does.
  EXPECT_EQ(Json("crashes --json")["groups"][0]["reports"].size(), 2);
  EXPECT_EQ(Json("explain --json")["report"]["error"]["actions"], least["actions"]);
}

TEST_F(CrashesTest, MinimizeDoesNotWanderToAnotherBug) {
  // Without "arm", "verify" fails an earlier check in the same function.
  Crash("--actions noop,arm,add*2,noop,verify");
  EXPECT_EQ(Json("replay --json --minimize")["actions"],
            json::array({"arm", "add", "add", "verify"}));
}

TEST_F(CrashesTest, ReplaysAFailureInAnObservationOrAtTheStart) {
  Crash("--actions add,noop,add,add --observe fatal");
  EXPECT_EQ(Json("replay --json --minimize")["actions"], json::array({"add", "add"}));
  Json("run --json -- false", {}, 1);
  EXPECT_EQ(Json("replay --json --minimize")["reproduced"], true);
}

TEST_F(CrashesTest, ReplaySendsTheParametersToo) {
  Environment environment =
      Must(Make(EnvironmentSpec{.program = {{Runfile("tests/fakes/faulty_service")}}}, {},
                {.action_space = "deep"}));
  Must(environment.Reset());
  Must(environment.SendParameter("increment", "2"));
  Must(environment.Step("add"));
  ErrorOf(environment.Observe("fatal"));
  EXPECT_EQ(Json("replay --json --minimize")["reproduced"], true);
  EXPECT_THAT(Spotter("explain").stdout_tail, HasSubstr("increment=2"));
}

TEST_F(CrashesTest, SaysWhenAFailureIsGoneOrDifferent) {
  const std::string flag = WriteFile("broken", "");
  const std::string wrapper = WriteFile(
      "svc",
      absl::StrCat("#!/bin/sh\n[ -e ", flag, " ] && exit 9\nexec tests/fakes/faulty_service $1\n"));
  Json("run --json -- " + wrapper, {}, 1);
  std::filesystem::remove(flag);
  EXPECT_EQ(Json("replay --json")["reproduced"], false);
  const json other = Json("replay --json -- false", {}, 1);
  EXPECT_EQ(other["reproduced"], false);
  EXPECT_EQ(other["error"]["exit_code"], 1);
}

TEST_F(CrashesTest, StrangersReportRunsNothingWithoutConsent) {
  json report = json::parse(Must(ReadFile(Runfile(kSample))));
  report["launch"]["command"] = {"sh", "-c", "touch " + Path("ran") + " # \x1b[2K\n"};
  report["episode"]["benchmark"]["dynamic_config"]["build_cmd"]["argument"] = {"curl"};
  const std::string file = WriteFile("gift.json", report.dump());
  for (const std::string flags : {"", "--minimize", "--gdb"}) {
    const ProcessExit exit = Spotter(absl::StrCat("replay ", file, " ", flags));
    EXPECT_EQ(exit.exit_code, 2);
    EXPECT_THAT(exit.stdout_tail,
                AllOf(HasSubstr("touch " + Path("ran") + " # \\033[2K\\n"), HasSubstr("curl")));
    EXPECT_THAT(exit.stderr_tail, HasSubstr("--trust"));
  }
  EXPECT_FALSE(std::filesystem::exists(Path("ran")));
  Spotter("replay --trust " + file);
  EXPECT_TRUE(std::filesystem::exists(Path("ran")));
}

TEST_F(CrashesTest, ReportOfFormatVersion1Replays) {
  const json result = Json(
      absl::StrCat("replay --json --trust --minimize ", kSample, " -- tests/fakes/faulty_service"));
  EXPECT_EQ(result["actions"], json::array({"arm", "fire"}));
}

TEST_F(CrashesTest, GdbStopsAtTheFault) {
  if (!Process::Start({{"gdb", "--version"}}).ok()) GTEST_SKIP() << "gdb is not installed";
  Crash("--actions arm,fire");
  Process session =
      Must(Process::Start({{"sh", "-c", R"(printf 'bt 1\nkill\nquit 7\n' | "$0" replay --gdb)",
                            Runfile("tools/spotter/spotter")}}));
  const ProcessExit exit = Must(session.Wait(absl::InfiniteDuration()));
  EXPECT_THAT(exit.stdout_tail,
              AllOf(HasSubstr("received signal SIGSEGV"), ContainsRegex("#0 [^\n]*WriteToNowhere")))
      << exit.stderr_tail;
  EXPECT_EQ(exit.exit_code, 7);
  EXPECT_THAT(Spotter("replay --gdb -- false").stderr_tail,
              HasSubstr("The debugger was not started"));
}

TEST_F(CrashesTest, LogFileAndVerboseFlags) {
  const ProcessExit exit =
      Spotter("run -v --actions crash --log-file " + WriteFile("own.log", "my own line\n") +
              " -- tests/fakes/faulty_service");
  EXPECT_THAT(
      exit.stderr_tail,
      ContainsRegex(
          "Step\\(0, 1 actions\\)\nlast words\n.*spotter: faulty_service crashed.*my own line"));
}

}  // namespace
}  // namespace spotter::test
