#include <cstring>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tests/support/clean_test.h"

namespace spotter::test {
namespace {

int64_t Count(Environment& environment) { return Must(environment.Observe("count")).int64_value(); }

// Everything here holds over frames and over gRPC.
class EnvironmentTest : public CleanTest, public ::testing::WithParamInterface<Transport> {
 protected:
  static Environment Started(const std::vector<std::string>& flags = {},
                             ServiceOptions options = {}) {
    options.transport = GetParam();
    Environment environment = Must(Make(FaultySpec(flags), options));
    Must(environment.Reset());
    return environment;
  }
};

INSTANTIATE_TEST_SUITE_P(Transports, EnvironmentTest,
                         ::testing::Values(Transport::kAuto, Transport::kGrpc));

TEST_P(EnvironmentTest, StepsByNameAndIndex) {
  Environment environment = Started();
  const StepResult one = Must(environment.Step("add"));
  EXPECT_EQ(one.observation.int64_value(), 1);
  EXPECT_EQ(one.reward, 1);
  EXPECT_FALSE(one.action_had_no_effect);
  EXPECT_EQ(Must(environment.Multistep({0, "noop", "add"})).reward, 2);
  EXPECT_TRUE(Must(environment.Step("noop")).action_had_no_effect);
  EXPECT_EQ(environment.episode_reward(), 3);
  EXPECT_THAT(environment.actions(), ElementsAre("add", "add", "noop", "add", "noop"));

  EXPECT_EQ(Must(environment.Reset()).int64_value(), 0);
  EXPECT_THAT(environment.actions(), IsEmpty());
  EXPECT_EQ(environment.episode_reward(), 0);
}

TEST_P(EnvironmentTest, AnyRewardCountsFromTheStartOfTheEpisode) {
  Environment environment = Started();
  Must(environment.Multistep({"add", "add"}));
  EXPECT_EQ(Must(environment.Reward("down")), -2);
  EXPECT_EQ(Must(environment.Reward("down")), 0);
  EXPECT_EQ(Must(environment.Reward("up")), 0);
}

TEST_P(EnvironmentTest, ComputesOnlyWhatIsSelected) {
  Environment environment = Started();
  EXPECT_EQ(Must(environment.Reset({.observation_space = "", .reward_space = ""})).value_case(),
            Event::VALUE_NOT_SET);
  Must(environment.Step("add"));
  EXPECT_EQ(Must(environment.Observe("observed")).int64_value(), 1);
}

TEST_P(EnvironmentTest, FollowsTheActionSpace) {
  Environment environment = Started();
  EXPECT_TRUE(Must(environment.Step("narrow")).action_space_changed);
  EXPECT_EQ(Must(environment.Step(1)).reward, 1);
  EXPECT_THAT(environment.actions(), ElementsAre("narrow", "add"));
  Must(environment.Reset({.action_space = "risky"}));
  EXPECT_THAT(ActionNames(environment.action_space()), ElementsAre("add", "noop", "crash"));
}

TEST_P(EnvironmentTest, NamesInABatchFollowTheActionSpaceToo) {
  Environment environment = Started();
  const StepResult result = Must(environment.Multistep({"add", "narrow", "add", "add"}));
  EXPECT_EQ(result.reward, 3);
  EXPECT_TRUE(result.action_space_changed);
  EXPECT_THAT(environment.actions(), ElementsAre("add", "narrow", "add", "add"));
}

TEST_P(EnvironmentTest, ParameterCanComeBeforeTheFirstEpisode) {
  Environment environment = Must(Make(FaultySpec(), {.transport = GetParam()}));
  EXPECT_EQ(Must(environment.SendParameter("increment", "3", ParameterScope::kEveryEpisode)), "3");
  Must(environment.Reset());
  EXPECT_EQ(Must(environment.Step("add")).reward, 3);
}

TEST_P(EnvironmentTest, EndedEpisodeCanBeObservedButNotStepped) {
  Environment environment = Started();
  EXPECT_TRUE(Must(environment.Multistep({"add", "end", "add"})).done);
  EXPECT_EQ(Count(environment), 1);
  EXPECT_THAT(ErrorOf(environment.Step("add")), Is(ServiceError::USAGE, "has ended"));
}

TEST_P(EnvironmentTest, BadInputListsTheChoicesAndCostsNothing) {
  Environment environment = Started();
  Must(environment.Step("add"));
  EXPECT_THAT(ErrorOf(environment.Multistep({"add", "ad"})).hint(), HasSubstr("add, noop"));
  EXPECT_THAT(ErrorOf(environment.Step(-1)).hint(), HasSubstr("from 0 to 11"));
  EXPECT_THAT(ErrorOf(environment.Observe("size")).hint(), HasSubstr("count, program"));
  EXPECT_THAT(ErrorOf(environment.Reward("left")).hint(), HasSubstr("up, down"));
  EXPECT_THAT(ErrorOf(environment.Reset({.action_space = "none"})).hint(), HasSubstr("all, risky"));
  EXPECT_THAT(ErrorOf(environment.Reset({.benchmark = BenchmarkFromUri("bad-v0/0")})),
              Is(ServiceError::REJECTED, "bad benchmark"));
  EXPECT_EQ(Count(environment), 1);
  EXPECT_THAT(ErrorOf(Must(Make(FaultySpec())).Step("add")), Is(ServiceError::USAGE, "no episode"));
}

TEST_P(EnvironmentTest, RefusedStepLeavesTheEpisodeAsItWas) {
  Environment environment = Started();
  const pid_t pid = environment.pid();
  Must(environment.Step("add"));
  Must(environment.SendParameter("increment", "10"));
  Must(environment.Step("add"));
  const ServiceError error = ErrorOf(environment.Multistep({"add", "refuse"}));
  EXPECT_THAT(error, Is(ServiceError::REJECTED, "not today"));
  EXPECT_EQ(error.status_code(), static_cast<int>(absl::StatusCode::kUnavailable));
  EXPECT_THAT(ErrorOf(environment.Step("throw")),
              Is(ServiceError::REJECTED, "std::runtime_error: boom"));
  EXPECT_EQ(Count(environment), 11);
  EXPECT_EQ(environment.pid(), pid);
}

TEST_P(EnvironmentTest, ParametersLastAsLongAsAsked) {
  Environment environment = Started();
  EXPECT_EQ(Must(environment.SendParameter("increment", "5")), "5");
  Must(environment.Reset());
  EXPECT_EQ(Must(environment.Step("add")).reward, 1);
  Must(environment.SendParameter("increment", "7", ParameterScope::kEveryEpisode));
  Must(environment.Reset());
  EXPECT_EQ(Must(environment.Step("add")).reward, 7);
  EXPECT_THAT(ErrorOf(environment.SendParameter("what", "")),
              Is(ServiceError::REJECTED, "Unknown parameter: what"));
}

TEST_P(EnvironmentTest, SendsAFilesBytesAndReceivesLargeObservations) {
  Environment environment = Started();
  for (const std::string& contents :
       {std::string("one\r\n"), std::string(size_t{6} << 20, 'y'), std::string()}) {
    Must(environment.Reset(
        {.benchmark = Must(BenchmarkFromFile(WriteFile("my program.c", contents)))}));
    EXPECT_TRUE(Must(environment.Observe("program")).string_value() == contents);
  }
  EXPECT_EQ(Must(environment.Observe("big")).string_value().size(), 8 << 20);
  EXPECT_THAT(ErrorOf(BenchmarkFromFile(Path("none"))), Is(ServiceError::USAGE, "No such file"));
}

TEST_P(EnvironmentTest, ForksAreIndependentAndOutliveTheirSource) {
  for (const std::string flag : {"--can_fork", "--nocan_fork"}) {
    Environment source = Started({flag});
    Must(source.SendParameter("increment", "2"));
    Must(source.Step("add"));
    Environment fork = Must(source.Fork());
    EXPECT_EQ(fork.pid(), source.pid());
    EXPECT_EQ(Must(fork.Step("add")).reward, 2);
    EXPECT_EQ(Count(source), 2);
    Must(source.Close());
    EXPECT_EQ(ErrorOf(source.Step("add")).cause(), ServiceError::CLOSED);
    EXPECT_EQ(Count(fork), 4);
    EXPECT_EQ(fork.episode_reward(), 4);
  }
}

TEST_P(EnvironmentTest, ForksRunInParallel) {
  Environment source = Started();
  Environment fork = Must(source.Fork());
  // Neither call returns until both are in the service.
  const std::jthread other([&] { Must(fork.Step("meet")); });
  EXPECT_FALSE(Must(source.Step("meet")).done);
}

TEST_P(EnvironmentTest, CrashIsAnErrorThatSaysEverything) {
  Environment environment = Started();
  Must(environment.Reset({.benchmark = Must(BenchmarkFromFile(WriteFile("qsort.c", "")))}));
  Must(environment.Multistep({"add", "orphans"}));
  const ServiceError error = ErrorOf(environment.Step("crash"));
  EXPECT_EQ(error.summary(),
            "faulty_service crashed (SIGSEGV) during Step, on action 3 (crash) of qsort.c");
  EXPECT_EQ(error.phase(), ServiceError::CALL);
  EXPECT_EQ(error.cause(), ServiceError::CRASHED);
  EXPECT_EQ(error.signal(), "SIGSEGV");
  EXPECT_EQ(error.method(), "Step");
  EXPECT_THAT(error.stderr_tail(), HasSubstr("last words"));
  EXPECT_THAT(error.actions(), ElementsAre("add", "orphans", "crash"));
  EXPECT_EQ(error.placement().device(), Placement::CPU);
  EXPECT_THAT(error.command(0), EndsWith("faulty_service"));
  EXPECT_THAT(WorkingDirectories(), IsEmpty());

  Must(environment.Reset());
  EXPECT_EQ(Must(environment.Step("add")).reward, 1);
}

TEST_P(EnvironmentTest, NoFailureLooksLikeTheEndOfAnEpisode) {
  EXPECT_THAT(ErrorOf(Started().Step("exit")), Is(ServiceError::EXITED, "code 0"));
  EXPECT_THAT(ErrorOf(Started().Step("fail_check")),
              Is(ServiceError::CHECK_FAILED, "faulty_service.cc"));
}

TEST_P(EnvironmentTest, HungCallTimesOut) {
  Environment environment =
      Started({}, {.call_timeout = absl::Seconds(2), .stop_grace = absl::Hours(1)});
  EXPECT_THAT(ErrorOf(environment.Step("hang")),
              Is(ServiceError::TIMED_OUT, "after 2s during Step"));
  EXPECT_THAT(WorkingDirectories(), IsEmpty());
}

TEST_P(EnvironmentTest, CancellationBeforeACallCostsNothing) {
  const auto cancellation = Must(Cancellation::Create());
  Environment environment = Started({}, {.cancellation = cancellation});
  Must(environment.Step("add"));
  cancellation->Cancel();
  const ServiceError error = ErrorOf(environment.Step("noop"));
  EXPECT_THAT(error, Is(ServiceError::CANCELLED, "not sent"));
  EXPECT_THAT(error.actions(), ElementsAre("add"));
  cancellation->Reset();
  EXPECT_EQ(Count(environment), 1);
}

TEST_P(EnvironmentTest, ReportsAServiceThatStopsBadly) {
  const ServiceError ignored =
      ErrorOf(Started({"--on_sigterm=ignore"}, {.stop_grace = absl::Milliseconds(20)}).Close());
  EXPECT_THAT(ignored, Is(ServiceError::TIMED_OUT, "after SIGTERM"));
  EXPECT_EQ(ignored.phase(), ServiceError::STOP);
  Started({"--on_sigterm=crash"});
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("crashed (SIGABRT) while it was being stopped")));
}

TEST_P(EnvironmentTest, ChildGetsTheUsersVariablesAndLittleElse) {
  Environment environment =
      Started({}, {.variables = {{"PYTHONPATH", "mine"}}, .resources = {.cpus = 1}});
  EXPECT_EQ(Must(environment.SendParameter("getenv", "PYTHONPATH")), "mine");
  EXPECT_EQ(Must(environment.SendParameter("getenv", "SPOTTER_FRAMES")), "(unset)");
  // Not even what was added to capture its stacks is left for its own children.
  const std::string names = Must(environment.SendParameter("variables", ""));
  std::set<std::string> expected = {
      "PYTHONPATH",           "PYTHONFAULTHANDLER",  "OMP_NUM_THREADS",   "MKL_NUM_THREADS",
      "OPENBLAS_NUM_THREADS", "NUMEXPR_NUM_THREADS", "RAYON_NUM_THREADS", "COMPILER_GYM_SITE_DATA"};
  if (GetParam() == Transport::kGrpc) expected.insert("SPOTTER_TRANSPORT");
  for (char** own = environ; *own; ++own) expected.emplace(*own, std::strcspn(*own, "="));
  EXPECT_EQ(std::set<std::string>(absl::StrSplit(names, ' ', absl::SkipEmpty())), expected);
}

using ForeignEnvironmentTest = CleanTest;

TEST_F(ForeignEnvironmentTest, ForkSurvivesAServiceThatForksWrongly) {
  Environment source =
      Must(Make(EnvironmentSpec{.program = {{Runfile("tests/fakes/foreign_service")}}},
                {.variables = {{"FOREIGN", "fork_is_lost"}}}));
  Must(source.Reset());
  Must(source.Step(0));
  EXPECT_EQ(Must(Must(source.Fork()).Observe("IrInstructionCount")).int64_value(), 99);
}

TEST_F(ForeignEnvironmentTest, WrongNumberOfObservationsIsAProtocolError) {
  Environment environment =
      Must(Make(EnvironmentSpec{.program = {{Runfile("tests/fakes/foreign_service")}}},
                {.variables = {{"FOREIGN", "miscount"}}}));
  EXPECT_THAT(ErrorOf(environment.Reset()),
              Is(ServiceError::PROTOCOL, "2 observations in place of 1"));
}

using RegistryTest = CleanTest;

TEST_F(RegistryTest, MakesWhatWasRegistered) {
  const EnvironmentSpec spec{.id = absl::StrCat("mine-v", ListEnvironments().size()),
                             .program = {{Runfile("tests/fakes/faulty_service")}}};
  Must(Register(spec));
  EXPECT_EQ(Must(Make(spec.id)).action_space().name(), "all");
  EXPECT_THAT(ErrorOf(Register(spec)), Is(ServiceError::USAGE, "already"));
  EXPECT_THAT(ErrorOf(Register({.id = "empty-v0"})),
              Is(ServiceError::USAGE, "either a command or an address"));
  EXPECT_THAT(ErrorOf(Make("min-v0")).hint(),
              AllOf(HasSubstr("loop_tool-v0, gcc-v0"), EndsWith(spec.id)));
}

}  // namespace
}  // namespace spotter::test
