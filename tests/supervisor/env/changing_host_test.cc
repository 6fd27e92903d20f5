// The host changes while services run. Each change gives one true error or none, and is survived.

#include <sys/resource.h>

#include <csignal>
#include <filesystem>

#include "base/io.h"
#include "base/process_table.h"
#include "base/unique_fd.h"
#include "tests/support/clean_test.h"

namespace spotter::test {
namespace {

namespace fs = std::filesystem;

class ChangingHostTest : public CleanTest {
 protected:
  static Environment AfterOneStep(const EnvironmentSpec& spec) {
    Environment environment = Must(Make(spec));
    Must(environment.Reset());
    Must(environment.Step("add"));
    return environment;
  }

  static void Kill(pid_t pid) {
    kill(pid, SIGKILL);
    AwaitDeath(pid);
  }

  std::string OnlyWorkingDirectory() const { return Path("tmp/" + WorkingDirectories().at(0)); }
};

TEST_F(ChangingHostTest, ServiceThatLosesItsDirectoryOrItsFilesIsReplaced) {
  Environment environment = AfterOneStep(FaultySpec());
  for (const char* victim : {"", "/disk", "/disk/.sentinel"}) {
    const pid_t first = environment.pid();
    fs::remove_all(OnlyWorkingDirectory() + victim);
    Must(environment.Reset());
    EXPECT_NE(environment.pid(), first);
  }
  EXPECT_THAT(warnings(), AllOf(::testing::SizeIs(3),
                                ::testing::Each(HasSubstr("lost its working directory"))));
}

TEST_F(ChangingHostTest, LostDirectoriesDoNotSpendTheRestartBudget) {
  Environment environment =
      Must(Make(FaultySpec(), {.recovery = {.restarts = {.max_restarts = 1}}}));
  Must(environment.Reset());
  for (int cleaning = 0; cleaning < 3; ++cleaning) {
    const pid_t first = environment.pid();
    fs::remove_all(OnlyWorkingDirectory());
    // A refusal prompts a look at the directory. The new service then refuses too.
    EXPECT_EQ(ErrorOf(environment.SendParameter("unknown", "")).cause(), ServiceError::REJECTED);
    EXPECT_NE(environment.pid(), first);
  }
}

TEST_F(ChangingHostTest, DirectoryThatIsLostDuringTheStartIsTheMachinesFault) {
  const auto fail_after = [&](const std::string& script) {
    EnvironmentSpec spec = FaultySpec();
    // The directory goes in one step, because `rm -r` fails if Spotter adds a file meanwhile.
    spec.program.command = {"sh", "-c", R"(dir=${1#*=}; lose() { mv "$dir" "$0$$"; }; )" + script,
                            Path("lost")};
    return ErrorOf(Make(spec));
  };
  EXPECT_THAT(fail_after(R"(lose; touch "$dir/pid.txt")"),
              Is(ServiceError::SYSTEM, "lost its working directory"));
  EXPECT_EQ(fail_after(R"(touch "$dir/none/pid.txt")").cause(), ServiceError::EXITED);
  EXPECT_EQ(fail_after("lose; exit 1").cause(), ServiceError::EXITED);
}

TEST_F(ChangingHostTest, DeletedCurrentDirectoryStopsNoStart) {
  EXPECT_TRUE(Succeeded(ForkHost([&] {
    fs::create_symlink(Runfile("tests/fakes/faulty_service"), Path("service"));
    fs::create_directory(Path("current"));
    fs::current_path(Path("current"));
    EnvironmentSpec spec = FaultySpec();
    spec.program.command = {"../service"};
    Environment environment = AfterOneStep(spec);
    fs::remove(Path("current"));
    for (int count = 2; count < 4; ++count) {
      Kill(environment.pid());
      EXPECT_EQ(Must(environment.Step("add")).observation.int64_value(), count);
    }
    EXPECT_THAT(warnings(), ::testing::Contains(HasSubstr("has been deleted")).Times(1));
    Must(AfterOneStep(FaultySpec()).Close());
  })));
}

TEST_F(ChangingHostTest, DirectoryThatNeverExistedIsTheCallersMistake) {
  EnvironmentSpec spec = FaultySpec();
  spec.program.directory = Path("none");
  EXPECT_THAT(ErrorOf(Make(spec)), Is(ServiceError::USAGE, "cannot enter"));
}

TEST_F(ChangingHostTest, RestartWithoutDescriptorsFailsAtOnceAndLeaksNone) {
  EXPECT_TRUE(Succeeded(ForkHost([&] {
    Environment environment = AfterOneStep(FaultySpec());
    const size_t before = ListDirectory("/proc/self/fd").size();
    Kill(environment.pid());
    const rlimit limit{64, 256};
    setrlimit(RLIMIT_NOFILE, &limit);
    std::vector<UniqueFd> hoard;
    while (hoard.emplace_back(dup(STDERR_FILENO)).valid()) continue;
    // Each turn leaves one more, and there are more failures than the restart policy would allow.
    absl::StatusOr<StepResult> step;
    std::vector<absl::Status> failures;
    for (; !step.ok() && !hoard.empty(); hoard.pop_back()) {
      for (int repeat = 0; repeat < 3 && !step.ok(); ++repeat) {
        step = environment.Step("add");
        if (!step.ok()) failures.push_back(step.status());
      }
    }
    hoard.clear();
    EXPECT_EQ(Must(step).observation.int64_value(), 2);
    EXPECT_GT(failures.size(), 10);
    for (const absl::Status& failure : failures)
      EXPECT_EQ(ErrorOf(failure).cause(), ServiceError::SYSTEM) << failure;
    EXPECT_EQ(ListDirectory("/proc/self/fd").size(), before);
  })));
}

// As a subreaper, the test adopts orphans just as a host that is PID 1 does.
TEST_F(ChangingHostTest, OrphansOfAKilledKeeperAreReaped) {
  Environment environment = AfterOneStep(FaultySpec());
  Kill(Must(internal::ReadProcess(environment.pid())).parent);
  Must(environment.Step("add"));
  Must(environment.Close());
  EXPECT_THAT(Leaks(), IsEmpty());
}

TEST_F(ChangingHostTest, KeeperThatIsKilledAsItStartsIsStartedAgain) {
  // This wrapper dies in the keeper's place each time that the test writes the file "doomed".
  fs::copy(Runfile("libexec/spotter"), Path("libexec"),
           fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  fs::rename(Path("libexec/spotter-keeper"), Path("libexec/real"));
  WritePython("libexec/spotter-keeper", R"(
import os, signal, sys
here = sys.path[0]
if os.path.exists(here + "/doomed"):
    os.remove(here + "/doomed")
    signal.raise_signal(signal.SIGKILL)
os.execv(here + "/real", sys.argv)
)");
  setenv("SPOTTER_LIBEXEC", Path("libexec").c_str(), 1);
  WriteFile("libexec/doomed", "");
  EXPECT_THAT(ErrorOf(Make(FaultySpec())), Is(ServiceError::KILLED, "spotter-keeper was killed"));

  Environment environment = AfterOneStep(FaultySpec());
  WriteFile("libexec/doomed", "");
  Kill(environment.pid());
  EXPECT_EQ(Must(environment.Step("add")).observation.int64_value(), 2);
  EXPECT_FALSE(fs::exists(Path("libexec/doomed")));
}

TEST_F(ChangingHostTest, RayWorkerThatKillsItsChildrenAsItExitsLeavesNothing) {
  EXPECT_TRUE(Succeeded(ForkHost([] {
    setenv("RAY_RAYLET_PID", "1", 1);
    Must(AfterOneStep(FaultySpec()).Close());
    Environment environment = AfterOneStep(FaultySpec());
    Must(environment.Step("orphans"));
    for (const pid_t child : internal::ListOwnChildren()) kill(child, SIGKILL);
    _exit(0);
  })));
  // This would block if any orphan still lived.
  ReapAllChildren();
  EXPECT_THAT(Leaks(), IsEmpty());
}

}  // namespace
}  // namespace spotter::test
