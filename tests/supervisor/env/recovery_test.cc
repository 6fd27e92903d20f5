#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include "absl/strings/str_cat.h"
#include "supervisor/error/errors.h"
#include "supervisor/recovery/restart_budget.h"
#include "supervisor/report/store.h"
#include "tests/support/clean_test.h"

namespace spotter::test {
namespace {

using ::testing::SizeIs;

constexpr uint64_t kMebibyte = 1 << 20;

int64_t Count(Environment& environment) { return Must(environment.Observe("count")).int64_value(); }

void Kill(const Environment& environment, int signal = SIGKILL) {
  kill(environment.pid(), signal);
  AwaitDeath(environment.pid());
}

class RecoveryTest : public CleanTest {
 protected:
  Environment Started(ServiceOptions options = {}, std::vector<std::string> flags = {},
                      EpisodeOptions episodes = {}) {
    std::filesystem::create_directory(Path("fuses"));
    flags.insert(flags.end(), {"--fuse=" + Path("fuses"), "--fifo=" + Path("fifo")});
    options.recovery.restarts.first_backoff = absl::ZeroDuration();
    episodes.action_space = "long";
    Environment environment = Must(Make(FaultySpec(flags), options, episodes));
    Must(environment.Reset());
    return environment;
  }

  // The next `count` fuse actions raise `signal`.
  void AddFuses(int count, int signal) {
    for (int i = 0; i < count; ++i) WriteFile(absl::StrCat("fuses/", signal, "-", i), "");
  }
};

class TransportRecoveryTest : public RecoveryTest,
                              public ::testing::WithParamInterface<Transport> {};

INSTANTIATE_TEST_SUITE_P(Transports, TransportRecoveryTest,
                         ::testing::Values(Transport::kAuto, Transport::kGrpc));

TEST_P(TransportRecoveryTest, KillCostsNoWorkAndIsVisible) {
  Environment environment = Started({.transport = GetParam()});
  Must(environment.Multistep({"add", "mix", "add"}));
  const pid_t first = environment.pid();
  Kill(environment);

  const StepResult step = Must(environment.Step("add"));
  EXPECT_EQ(step.observation.int64_value(), 34);
  EXPECT_EQ(step.reward, 1);
  EXPECT_EQ(step.recovery, Recovery::kVerified);
  EXPECT_EQ(environment.recoveries(), 1);
  EXPECT_NE(environment.pid(), first);
  EXPECT_THAT(warnings(), ElementsAre(AllOf(HasSubstr("was killed (SIGKILL)"),
                                            EndsWith("replaying 3 actions (verified)"))));
  EXPECT_EQ(Must(environment.Step("add")).recovery, Recovery::kNone);
}

TEST_P(TransportRecoveryTest, InnocentForksContinueUnchanged) {
  Environment guilty = Started({.transport = GetParam()});
  const Fifo fifo(Path("fifo"));
  Must(guilty.Step("add"));
  Environment idle = Must(guilty.Fork());
  Environment busy = Must(guilty.Fork());
  Must(idle.Step("add"));

  // Once the FIFO is open, `busy` is inside its call. Its second try finds no FIFO to wait on.
  const Request<StepResult> in_flight = busy.MultistepAsync({"wait", "mix"});
  const std::ofstream holding(fifo.path());
  std::filesystem::remove(fifo.path());
  const ServiceError error = ErrorOf(guilty.Step("crash"));

  EXPECT_THAT(error, Is(ServiceError::CRASHED, "on action 2 (crash)"));
  EXPECT_THAT(error.attempts(), SizeIs(1));
  EXPECT_EQ(Must(in_flight.Wait()).observation.int64_value(), 32);
  EXPECT_EQ(in_flight.Wait()->recovery, Recovery::kVerified);
  EXPECT_EQ(Must(idle.Step("add")).observation.int64_value(), 3);
  EXPECT_EQ(Must(guilty.Step("add")).observation.int64_value(), 2);
  EXPECT_THAT(guilty.actions(), ElementsAre("add", "add"));
  EXPECT_EQ(idle.pid(), guilty.pid());
}

TEST_P(TransportRecoveryTest, DigestVerifiesAnEpisodeThatObservesNothing) {
  const EpisodeOptions blind{.observation_space = "", .reward_space = ""};
  for (const auto& [flag, expected] : {std::pair("--digest", Recovery::kVerified),
                                       std::pair("--nodigest", Recovery::kUnverified)}) {
    Environment environment = Started({.transport = GetParam()}, {flag}, blind);
    EXPECT_EQ(Count(environment), 0);
    Must(environment.Step("add"));
    Must(environment.SendParameter("increment", "2"));
    Kill(environment);
    EXPECT_EQ(Must(environment.Step("add")).recovery, expected);
    EXPECT_EQ(Count(environment), 3);
  }
}

TEST_F(RecoveryTest, StateThatCannotBeReplayedIsNeverSilentlyDifferent) {
  Environment observed = Started();
  Environment digested = Started({}, {"--digest"}, {.observation_space = "", .reward_space = ""});
  for (const auto& [environment, witness] :
       {std::pair(&observed, "its observation count"), std::pair(&digested, "its state digest")}) {
    Must(environment->Step("pid"));
    Kill(*environment);
    const ServiceError error = ErrorOf(environment->Step("add"));
    EXPECT_THAT(error, Is(ServiceError::REPLAY_DIVERGED, witness));
    EXPECT_EQ(error.attempts(0).cause(), ServiceError::KILLED);
    EXPECT_EQ(ErrorOf(environment->Observe("count")).cause(), ServiceError::REPLAY_DIVERGED);
    EXPECT_EQ(ErrorOf(environment->Fork()).cause(), ServiceError::REPLAY_DIVERGED);
    EXPECT_EQ(environment->recoveries(), 0);
    Must(environment->Reset());
    EXPECT_EQ(Count(*environment), 0);
  }
}

TEST_F(RecoveryTest, EarlierObservationIsCheckedWhereItWasMade) {
  Environment environment = Started({}, {}, {.observation_space = "", .reward_space = ""});
  Must(environment.Step("pid"));
  Count(environment);
  Must(environment.Step("add"));
  // A later one that shows less must not hide it.
  Must(environment.Observe("program"));
  Kill(environment);
  EXPECT_EQ(ErrorOf(environment.Step("add")).cause(), ServiceError::REPLAY_DIVERGED);
}

TEST_F(RecoveryTest, ForkByAReplayThatCannotBeCheckedSaysSo) {
  Environment source = Started({}, {}, {.observation_space = "", .reward_space = ""});
  Must(source.Step("pid"));
  EXPECT_EQ(Must(Must(source.ForkIntoOwnProcess()).Step("add")).recovery, Recovery::kUnverified);
}

TEST_F(RecoveryTest, TwoDifferentFaultsAreNotBlamed) {
  Environment environment = Started();
  AddFuses(1, SIGSEGV);
  AddFuses(1, SIGABRT);
  EXPECT_EQ(Must(environment.Step("fuse")).recovery, Recovery::kVerified);
}

TEST_F(RecoveryTest, ParametersAndTheBenchmarkComeBackFirst) {
  Environment environment = Started();
  Must(environment.SendParameter("increment", "5", ParameterScope::kEveryEpisode));
  Must(environment.Reset({.benchmark = Must(BenchmarkFromFile(WriteFile("a.c", "int a;")))}));
  std::filesystem::remove(Path("a.c"));
  Must(environment.Step("add"));
  Must(environment.SendParameter("increment", "100"));
  Count(environment);
  Kill(environment);
  EXPECT_EQ(Must(environment.Observe("program")).string_value(), "int a;");
  const StepResult step = Must(environment.Step("add"));
  EXPECT_EQ(step.observation.int64_value(), 105);
  EXPECT_EQ(step.recovery, Recovery::kVerified);
}

TEST_F(RecoveryTest, CrashThatDoesNotRepeatIsNoError) {
  Environment environment = Started();
  AddFuses(1, SIGSEGV);
  EXPECT_EQ(Must(environment.Multistep({"add", "fuse"})).observation.int64_value(), 1);
  EXPECT_EQ(environment.recoveries(), 1);
}

TEST_F(RecoveryTest, KillFromOutsideIsNeverBlamed) {
  Environment environment = Started();
  AddFuses(4, SIGKILL);
  EXPECT_EQ(Must(environment.Multistep({"add", "fuse"})).observation.int64_value(), 1);

  // Nor is a fault's signal, if another process sent it.
  const Fifo fifo(Path("fifo"));
  const Request<StepResult> step = environment.StepAsync("wait");
  for (int kills = 0; kills < 3; ++kills) {
    const std::ofstream holding(fifo.path());
    pid_t pid = 0;
    std::ifstream(Path("tmp/" + WorkingDirectories().front() + "/pid.txt")) >> pid;
    ASSERT_GT(pid, 0);
    kill(pid, SIGABRT);
    AwaitDeath(pid);
  }
  fifo.Write();
  EXPECT_EQ(Must(step.Wait()).recovery, Recovery::kVerified);
}

TEST_F(RecoveryTest, BlamedCrashesLeaveOneReportEachAndSpendNoBudget) {
  Environment environment = Started({.recovery = {.restarts = {.max_restarts = 1}}});
  for (int i = 1; i <= 3; ++i) {
    EXPECT_THAT(ErrorOf(environment.Step("crash")).hint(), HasSubstr("tried alone"));
    EXPECT_THAT(internal::ListReportIds(), SizeIs(i));
    EXPECT_EQ(Must(environment.Step("add")).observation.int64_value(), i);
  }
  EXPECT_EQ(environment.recoveries(), 3);
}

TEST_F(RecoveryTest, SpentBudgetIsACrashLoopThatResetEnds) {
  Environment environment =
      Started({.recovery = {.restarts = {.max_restarts = 2, .window = absl::Hours(1)}}});
  AddFuses(3, SIGKILL);
  const ServiceError error = ErrorOf(environment.Step("fuse"));
  EXPECT_THAT(error, Is(ServiceError::CRASH_LOOP, "after 2 restarts: faulty_service was killed"));
  EXPECT_EQ(error.signal(), "SIGKILL");
  EXPECT_THAT(error.attempts(), SizeIs(3));
  EXPECT_EQ(ErrorOf(environment.Step("add")).cause(), ServiceError::CRASH_LOOP);
  EXPECT_THAT(WorkingDirectories(), IsEmpty());
  Must(environment.Reset());
  EXPECT_EQ(Must(environment.Step("add")).reward, 1);
}

TEST_F(RecoveryTest, RestartThatFailsKeepsTheEpisode) {
  const std::string program = Runfile("tests/fakes/faulty_service");
  const std::string script = absl::StrCat("#!/bin/sh\nexec ", program, " \"$@\"\n");
  EnvironmentSpec spec = FaultySpec();
  spec.program.command = {WriteFile("service", script)};
  Environment environment = Must(
      Make(spec, {.recovery = {.restarts = {.max_restarts = 2, .window = absl::Nanoseconds(1)}}}));
  Must(environment.Reset());
  Must(environment.Step("add"));
  Kill(environment);

  std::filesystem::remove(Path("service"));
  EXPECT_EQ(ErrorOf(environment.Step("add")).cause(), ServiceError::PROGRAM_NOT_FOUND);
  // A program that a wrapper cannot start is also reported at once, with no crash loop.
  WriteFile("service", "#!/bin/sh\nexec /no/such/program\n");
  EXPECT_EQ(ErrorOf(environment.Step("add")).cause(), ServiceError::PROGRAM_NOT_FOUND);
  WriteFile("service", "#!/bin/sh\nexec /etc/passwd\n");
  EXPECT_EQ(ErrorOf(environment.Step("add")).cause(), ServiceError::NOT_EXECUTABLE);
  // No window ever fills, and still it ends.
  WriteFile("service", "#!/bin/sh\nexit 3\n");
  EXPECT_THAT(ErrorOf(environment.Step("add")), Is(ServiceError::CRASH_LOOP, "code 3"));
  WriteFile("service", script);
  EXPECT_EQ(Must(environment.Step("add")).observation.int64_value(), 2);

  Kill(environment);
  WriteFile("service",
            absl::StrCat("#!/bin/sh\nexec ", Runfile("tests/fakes/foreign_service"), " \"$@\"\n"));
  EXPECT_THAT(ErrorOf(environment.Step("add")), Is(ServiceError::REPLAY_DIVERGED, "other spaces"));
}

TEST_F(RecoveryTest, TimeoutGetsNoSecondTry) {
  Environment environment =
      Started({.call_timeout = absl::Seconds(2), .recovery = {.restarts = {.max_restarts = 0}}});
  Must(environment.Step("add"));
  const ServiceError timeout = ErrorOf(environment.Multistep({"add", "hang"}));
  EXPECT_EQ(timeout.cause(), ServiceError::TIMED_OUT);
  EXPECT_THAT(timeout.attempts(), IsEmpty());
  EXPECT_EQ(Count(environment), 1);
}

TEST_F(RecoveryTest, CancellationGetsNoSecondTry) {
  const auto cancellation = Must(Cancellation::Create());
  Environment environment =
      Started({.cancellation = cancellation, .recovery = {.restarts = {.max_restarts = 0}}});
  Must(environment.Step("add"));
  const Fifo fifo(Path("fifo"));
  const std::jthread user([&] {
    fifo.Read();
    cancellation->Cancel();
  });
  EXPECT_EQ(ErrorOf(environment.Multistep({"add", "hang"})).cause(), ServiceError::CANCELLED);
  cancellation->Reset();
  EXPECT_EQ(Must(environment.Step("add")).observation.int64_value(), 2);
}

TEST_F(RecoveryTest, CanBeTurnedOff) {
  Environment environment = Started({.recovery = {.enabled = false}});
  Environment fork = Must(environment.Fork());
  const ServiceError error = ErrorOf(environment.Step("crash"));
  EXPECT_THAT(error.attempts(), IsEmpty());
  EXPECT_EQ(ErrorOf(environment.Step("add")).summary(), error.summary());
  Must(environment.Reset());
  EXPECT_EQ(Must(environment.Step("add")).reward, 1);
  EXPECT_EQ(ErrorOf(fork.Step("add")).summary(), error.summary());
}

TEST_F(RecoveryTest, ForkInItsOwnProcessIsUndisturbed) {
  Environment source = Started();
  Must(source.Multistep({"add", "mix"}));
  Environment fork = Must(source.ForkIntoOwnProcess());
  EXPECT_NE(fork.pid(), source.pid());
  EXPECT_EQ(ErrorOf(source.Step("crash")).cause(), ServiceError::CRASHED);
  EXPECT_EQ(Must(fork.Step("add")).observation.int64_value(), 33);
  EXPECT_EQ(fork.recoveries(), 0);
}

TEST_F(RecoveryTest, StickyCudaErrorRetiresTheProcessAndBlamesOneAction) {
  Environment environment = Must(Make("loop_tool-v0", {.variables = FakeDriver("lone_block_fails")},
                                      {.benchmark = BenchmarkFromUri("loop_tool-cuda-v0/1024")}));
  Must(environment.Reset());
  Environment fork = Must(environment.Fork());
  const pid_t poisoned = fork.pid();
  EXPECT_THAT(ErrorOf(environment.Step("toggle_thread")),
              Is(ServiceError::CUDA_FAILED, "action 1 (toggle_thread)"));
  for (Environment* each : {&environment, &fork}) {
    EXPECT_EQ(Must(each->Step("toggle_mode")).recovery, Recovery::kVerified);
    EXPECT_EQ(each->placement().device(), Placement::CUDA);
    EXPECT_NE(each->pid(), poisoned);
  }
}

TEST_F(RecoveryTest, EpisodeNeverChangesItsKindOfDevice) {
  EnvironmentSpec spec = FaultySpec();
  spec.program.gpu_use = GpuUse::kOnDemand;
  const ServiceOptions alone{.variables = FakeDriver("ready"),
                             .resources = {.exclusive_gpus = true}};
  const auto started = [&] {
    Environment environment = Must(Make(spec, alone));
    Must(environment.Reset());
    Must(environment.Step("add"));
    return environment;
  };
  Environment first = started();
  Environment on_cpu = started();
  ASSERT_EQ(on_cpu.placement().device(), Placement::CPU);
  // This leaves the one GPU free.
  ErrorOf(first.Step("crash"));

  Kill(on_cpu);
  EXPECT_EQ(Count(on_cpu), 1);
  EXPECT_EQ(on_cpu.placement().device(), Placement::CPU);

  Environment usurper = started();
  EXPECT_EQ(ErrorOf(first.Step("add")).cause(), ServiceError::NO_CAPACITY);
  Must(usurper.Close());
  EXPECT_EQ(Count(first), 1);
  EXPECT_EQ(first.placement().device(), Placement::CUDA);

  ErrorOf(first.Step("crash"));
  usurper = started();
  Must(first.Reset());
  EXPECT_EQ(first.placement().device(), Placement::CPU);
}

TEST_F(RecoveryTest, LeakEndsAtTheMemoryLimit) {
  Environment environment = Started({.resources = {.memory_limit = 200 * kMebibyte}});
  absl::Status status;
  for (int i = 0; i < 400 && status.ok(); ++i) status = environment.Step("leak").status();
  const ServiceError error = ErrorOf(status);
  EXPECT_THAT(error, Is(ServiceError::OUT_OF_MEMORY, "over its limit of 200 MiB"));
  EXPECT_THAT(error.summary(), ContainsRegex("holding [0-9]+ MiB"));

  // The limit is on the whole tree.
  Must(environment.Reset());
  EXPECT_EQ(ErrorOf(environment.Step("leak_in_child")).cause(), ServiceError::OUT_OF_MEMORY);
}

TEST_F(RecoveryTest, RecyclingKeepsALeakUnderTheLimit) {
  for (const Recycling recycling :
       {Recycling{.after_episodes = 2}, Recycling{.above_memory = 100 * kMebibyte}}) {
    // One CPU each, and no waiting: the old service must have given its place up.
    Environment environment = Started({.variables = {{"SPOTTER_CPUS", "1"}},
                                       .resources = {.cpus = 1, .memory_limit = 300 * kMebibyte},
                                       .recovery = {.recycling = recycling}});
    std::set<pid_t> pids;
    for (int episode = 0; episode < 8; ++episode) {
      pids.insert(environment.pid());
      Must(environment.Multistep({"leak", "leak", "leak", "leak", "leak", "leak"}));
      Must(environment.Reset());
    }
    EXPECT_GE(pids.size(), 4);
    EXPECT_EQ(environment.recoveries(), 0);
  }
  EXPECT_THAT(warnings(), IsEmpty());
}

TEST_F(RecoveryTest, RecyclingLosesNeitherForksNorTheEpisodeOfAFailedReset) {
  Environment environment = Started({.recovery = {.recycling = {.after_episodes = 1}}});
  Must(environment.Step("add"));
  ErrorOf(environment.Reset({.benchmark = BenchmarkFromUri("bad-v0/0")}));
  EXPECT_EQ(Count(environment), 1);

  Must(environment.Reset());
  Must(environment.Step("pid"));
  Environment fork = Must(environment.Fork());
  Must(environment.Reset());
  EXPECT_NE(environment.pid(), fork.pid());
  EXPECT_EQ(Count(fork), fork.pid());
}

TEST_F(RecoveryTest, OptionsThatMakeNoSenseAreRefused) {
  EXPECT_THAT(ErrorOf(Make(FaultySpec(), {.recovery = {.restarts = {.max_restarts = -1}}})),
              Is(ServiceError::USAGE, "negative"));
  EXPECT_THAT(ErrorOf(Make(EnvironmentSpec{.address = "unix:none"},
                           {.recovery = {.recycling = {.after_episodes = 1}}})),
              Is(ServiceError::USAGE, "did not start"));
}

TEST(RestartBudgetTest, BacksOffByCauseWithinAWindow) {
  internal::RestartBudget budget({.max_restarts = 4,
                                  .max_restarts_by_cause = {{ServiceError::CRASHED, 0}},
                                  .window = absl::Seconds(10),
                                  .first_backoff = absl::Seconds(1),
                                  .max_backoff = absl::Seconds(3)});
  int deaths = 0;
  const auto die = [&](ServiceError::Cause cause, int second, double random = 0) {
    budget.Charge(++deaths, internal::NewError(ServiceError::CALL, cause, ""),
                  absl::Seconds(second));
    return budget.Backoff(cause, absl::Seconds(second), random);
  };
  EXPECT_EQ(die(ServiceError::KILLED, 0), absl::ZeroDuration());
  EXPECT_EQ(die(ServiceError::KILLED, 1), absl::Seconds(1));
  EXPECT_EQ(die(ServiceError::KILLED, 2, 1), absl::Seconds(1));
  EXPECT_EQ(die(ServiceError::KILLED, 3), absl::Seconds(3));
  EXPECT_EQ(die(ServiceError::KILLED, 4), std::nullopt);
  EXPECT_EQ(die(ServiceError::EXITED, 4), absl::ZeroDuration());
  EXPECT_EQ(die(ServiceError::KILLED, 13), absl::Seconds(1));
  EXPECT_EQ(die(ServiceError::CRASHED, 13), std::nullopt);
  budget.Refund(deaths);
  EXPECT_EQ(budget.Backoff(ServiceError::CRASHED, absl::Seconds(13), 0), absl::ZeroDuration());
}

}  // namespace
}  // namespace spotter::test
