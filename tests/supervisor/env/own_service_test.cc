// Seeds, results, independent steps and templates, for a service and a host that are both in C++.

#include <csignal>
#include <random>

#include "base/io.h"
#include "tests/support/clean_test.h"

namespace spotter::test {
namespace {

class OwnServiceTest : public CleanTest {
 protected:
  // See fakes/walk_service.cc for the modes.
  absl::StatusOr<Environment> MakeWalk(const std::vector<std::string>& modes = {}) const {
    ServiceOptions options;
    options.variables["DIARY"] = Path("diary");
    for (const std::string& mode : modes) options.variables[mode] = "1";
    return Make(EnvironmentSpec{.program = {.command = {Runfile("tests/fakes/walk_service")},
                                            .gpu_use = GpuUse::kNever}},
                options);
  }

  std::string Diary() const { return Must(ReadFile(Path("diary"))); }

  static void KillService(const Environment& environment) {
    kill(environment.pid(), SIGKILL);
    AwaitDeath(environment.pid());
  }
};

TEST_F(OwnServiceTest, SeedAndOptionsAreSentAndJournalled) {
  Environment walk = Must(MakeWalk());
  for (const std::optional<uint64_t> seed : {std::optional<uint64_t>(), {uint64_t{1} << 63}}) {
    Must(walk.Reset({.seed = seed, .options = EventMap{{"place", Int64Event(7)}}}));
    if (seed) {
      EXPECT_EQ(walk.seed(), seed);
    }
    EXPECT_EQ(walk.reset_info().at("began").int64_value(), 7);
    std::mt19937_64 expected(Must(walk.seed()));
    const double first = Must(walk.Step(StringEvent("go"))).reward;
    EXPECT_EQ(first, expected() % 1000);
    KillService(walk);
    const StepResult second = Must(walk.Step(StringEvent("go")));
    EXPECT_EQ(second.reward, expected() % 1000);
    EXPECT_EQ(second.observation.int64_value(), 7 + first + second.reward);
    EXPECT_EQ(second.recovery, Recovery::kVerified);
  }
}

TEST_F(OwnServiceTest, StepSaysWhyItsEpisodeEnded) {
  Environment walk = Must(MakeWalk());
  for (const std::string action : {"go", "terminate", "truncate"}) {
    Must(walk.Reset());
    const StepResult step = Must(walk.Step(StringEvent(action)));
    EXPECT_EQ(step.done, action != "go");
    EXPECT_EQ(step.terminated, action == "terminate");
    EXPECT_EQ(step.truncated, action == "truncate");
    EXPECT_EQ(step.info.at("action").string_value(), action);
  }
}

TEST_F(OwnServiceTest, DiscreteSpaceMayStartBelowZero) {
  Environment walk = Must(MakeWalk());
  Must(walk.Reset({.action_space = "turn"}));
  EXPECT_EQ(Must(walk.Step(Int64Event(-1))).info.at("action").int64_value(), -1);
  EXPECT_EQ(ErrorOf(walk.Step(Int64Event(2))).cause(), ServiceError::REJECTED);
}

TEST_F(OwnServiceTest, ServiceIsReplacedAfterItsAnswer) {
  Environment walk = Must(MakeWalk({"INDEPENDENT"}));
  Must(walk.Reset());
  Must(walk.Step(StringEvent("replace")));
  Must(walk.Step(StringEvent("go")));
  EXPECT_EQ(Diary(), "main replace main go ");
}

TEST_F(OwnServiceTest, TemplateRunsMainOnceAndReplaysAsUsual) {
  Environment walk = Must(MakeWalk({"TEMPLATE"}));
  Must(walk.Reset());
  Must(walk.Step(StringEvent("one")));
  KillService(walk);
  EXPECT_EQ(Must(walk.Step(StringEvent("two"))).recovery, Recovery::kVerified);
  EXPECT_EQ(Diary(), "main one one two ");
}

TEST_F(OwnServiceTest, TemplateWithAThreadIsRefused) {
  EXPECT_THAT(ErrorOf(MakeWalk({"TEMPLATE", "THREAD"})).summary(), HasSubstr("it has started"));
}

TEST_F(OwnServiceTest, AccidentIsBlamedOnItsStepWhichRunsOnce) {
  Environment walk = Must(MakeWalk({"TEMPLATE", "INDEPENDENT"}));
  Must(walk.Reset());
  const std::vector<std::pair<std::string, ServiceError::Cause>> accidents = {
      {"crash", ServiceError::CRASHED},
      {"hang", ServiceError::TIMED_OUT},
      {"close", ServiceError::PROTOCOL},
      {"fork", ServiceError::CHECK_FAILED},
      {"child", ServiceError::CHECK_FAILED}};
  for (const auto& [action, cause] : accidents) {
    StepOptions options;
    if (action == "hang") options.timeout = absl::Seconds(1);
    EXPECT_EQ(ErrorOf(walk.Step(StringEvent(action), options)).cause(), cause) << action;
    Must(walk.Step(StringEvent("go")));
  }
  EXPECT_EQ(Diary(), "main crash go hang go close go fork go child go ");
}

}  // namespace
}  // namespace spotter::test
