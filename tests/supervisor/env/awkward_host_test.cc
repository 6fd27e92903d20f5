// The library is a guest: it works in any host, changes none, and leaves nothing when one dies.

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <thread>

#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "base/process_table.h"
#include "base/unique_fd.h"
#include "tests/support/clean_test.h"

// UBSan tests a pointer by writing through it to a pipe, and calls it invalid if it can open none.
// Nothing of ours calls this function, so it alone is let past the limit on descriptors.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int pipe(int ends[2]) noexcept {
  rlimit limit = {};
  getrlimit(RLIMIT_NOFILE, &limit);
  if (limit.rlim_cur != 64) return pipe2(ends, 0);
  const rlimit lifted{limit.rlim_max, limit.rlim_max};
  setrlimit(RLIMIT_NOFILE, &lifted);
  const int result = pipe2(ends, 0);
  setrlimit(RLIMIT_NOFILE, &limit);
  return result;
}

namespace spotter::test {
namespace {

Environment Started(const std::string& fake) {
  Environment environment =
      Must(Make(EnvironmentSpec{.program = {.command = {Runfile("tests/fakes/" + fake)}}},
                {.device = Device::kCpu, .stop_grace = absl::Hours(1)}));
  Must(environment.Reset());
  return environment;
}

// A start, a step, a crash and a stop, with the right result each.
void ExpectNormalService() {
  Environment environment = Started("faulty_service");
  Must(environment.Step("add"));
  EXPECT_EQ(Must(environment.Observe("count")).int64_value(), 1);
  EXPECT_EQ(ErrorOf(environment.Step("crash")).signal(), "SIGSEGV");
  Must(environment.Reset());
  Must(environment.Close());
}

void ExpectCleanSlateForChildren() {
  const UniqueFd stray(fcntl(UniqueFd(open("/dev/null", O_RDONLY)).get(), F_DUPFD, 50));
  const auto output = [](std::vector<std::string> command) {
    return Must(Must(Process::Start({std::move(command)})).Wait(absl::InfiniteDuration()))
        .stdout_tail;
  };
  EXPECT_EQ(output({"grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"}),
            "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");
  // The last is the directory being listed.
  EXPECT_EQ(output({"ls", "/proc/self/fd"}), "0\n1\n2\n3\n");
}

void RefuseSystemCalls(int error) {
  constexpr int kPidfdOpen = 434;
  constexpr int kCloseRange = 436;
  std::array<sock_filter, 5> filter = {{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kPidfdOpen, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kCloseRange, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
  }};
  const sock_fprog program{filter.size(), filter.data()};
  ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

class AwkwardHostTest : public CleanTest {
 protected:
  void ExpectToWorkAfter(const std::function<void()>& awkwardness) {
    EXPECT_TRUE(Succeeded(ForkHost([&] {
      awkwardness();
      ExpectNormalService();
      ExpectCleanSlateForChildren();
    })));
  }
};

TEST_F(AwkwardHostTest, IgnoresAndBlocksSignals) {
  ExpectToWorkAfter([] {
    for (const int number : {SIGCHLD, SIGPIPE, SIGHUP, SIGTERM}) signal(number, SIG_IGN);
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, nullptr);
  });
}

TEST_F(AwkwardHostTest, ReapsEveryChild) {
  ExpectToWorkAfter([] {
    signal(SIGCHLD, [](int) {
      const int interrupted_errno = errno;
      while (waitpid(-1, nullptr, WNOHANG) > 0) continue;
      errno = interrupted_errno;
    });
  });
}

TEST_F(AwkwardHostTest, HasClosedItsStandardDescriptors) {
  ExpectToWorkAfter([] {
    for (int fd = 0; fd < 3; ++fd) close(fd);
    const Environment environment = Started("faulty_service");
    for (int fd = 0; fd < 3; ++fd) EXPECT_EQ(fcntl(fd, F_GETFD), -1);
  });
}

TEST_F(AwkwardHostTest, IsSandboxed) {
  for (const int error : {ENOSYS, EPERM}) ExpectToWorkAfter([&] { RefuseSystemCalls(error); });
}

TEST_F(AwkwardHostTest, HasAnUnusableTemporaryDirectory) {
  ExpectToWorkAfter([&] { setenv("TMPDIR", WriteFile("a file", "").c_str(), 1); });
}

TEST_F(AwkwardHostTest, HasALongAndOddTemporaryDirectory) {
  const std::string directory = Path(std::string(200, 'x') + " #?%41");
  std::filesystem::create_directory(directory);
  {
    Service service =
        Must(Service::Start({{Runfile("tests/fakes/faulty_service")}},
                            {.transport = Transport::kGrpc, .variables = {{"TMPDIR", directory}}}));
    EXPECT_THAT(service.working_dir(), StartsWith(directory));
    Must(service.GetVersion());
  }
  EXPECT_THAT(ListDirectory(directory), IsEmpty());
}

TEST_F(AwkwardHostTest, ChangesItsDirectory) {
  EXPECT_TRUE(Succeeded(ForkHost([] {
    std::filesystem::current_path(Runfile("tests/fakes"));
    Environment environment = Must(Make(EnvironmentSpec{.program = {{"./faulty_service"}}}));
    Must(environment.Reset());
    ErrorOf(environment.Step("exit"));
    std::filesystem::current_path("/");
    Must(environment.Reset());
  })));
}

TEST_F(AwkwardHostTest, HasAProxySet) {
  EXPECT_TRUE(Succeeded(ForkHost([] {
    setenv("http_proxy", "http://127.0.0.1:1", 1);
    Must(Started("foreign_service").Step(0));
  })));
}

TEST_F(AwkwardHostTest, RunsOutOfDescriptors) {
  EXPECT_TRUE(Succeeded(ForkHost([] {
    Environment running = Started("faulty_service");
    const rlimit limit{64, 256};
    setrlimit(RLIMIT_NOFILE, &limit);
    std::vector<UniqueFd> hoard;
    while (hoard.emplace_back(dup(STDERR_FILENO)).valid()) continue;
    hoard.pop_back();
    std::vector<absl::Status> failures;
    // Each turn leaves one more, so that every step of a start is the one to fail.
    for (; !hoard.empty(); hoard.pop_back()) {
      const auto service =
          Service::Start({{Runfile("tests/fakes/faulty_service")}}, {.device = Device::kCpu});
      if (service.ok()) break;
      failures.push_back(service.status());
      Must(running.Step("add"));
    }
    EXPECT_FALSE(hoard.empty());
    hoard.clear();
    EXPECT_THAT(failures, Not(IsEmpty()));
    for (const absl::Status& failure : failures) {
      EXPECT_THAT(failure.message(), HasSubstr("64 descriptors"));
      EXPECT_EQ(ErrorOf(failure).cause(), ServiceError::SYSTEM);
    }
  })));
}

TEST_F(AwkwardHostTest, InterruptsItsWholeProcessGroup) {
  EXPECT_TRUE(Succeeded(ForkHost([] {
    setpgid(0, 0);
    signal(SIGINT, [](int) {});
    Environment environment = Started("foreign_service");
    kill(0, SIGINT);
    Must(environment.Step(0));
    Must(environment.Close());
  })));
}

TEST_F(AwkwardHostTest, IsLeftAsItWas) {
  const auto snapshot = [] {
    std::string state;
    for (char** variable = environ; *variable; ++variable) absl::StrAppend(&state, *variable, "\n");
    const std::string status = Must(ReadFile("/proc/self/status"));
    for (const char* key : {"SigBlk", "SigIgn", "SigCgt", "Threads", "Umask"}) {
      state +=
          status.substr(status.find(key), status.find('\n', status.find(key)) - status.find(key));
    }
    return state;
  };
  const std::string before = snapshot();
  const Environment ours = Must(Make("loop_tool-v0", {.variables = FakeDriver("ready")}));
  const Environment foreign = Started("foreign_service");
  EXPECT_EQ(snapshot(), before);
  EXPECT_THAT(
      Must(ReadFile("/proc/self/maps")),
      AllOf(Not(HasSubstr("libcuda")), Not(HasSubstr("libgrpc")), Not(HasSubstr("libglog"))));
}

TEST_F(AwkwardHostTest, KeepsItsOwnSigchldAction) {
  for (const sighandler_t handler : {SIG_IGN, +[](int) {}}) {
    EXPECT_TRUE(Succeeded(ForkHost([&] {
      signal(SIGCHLD, handler);
      ExpectNormalService();
      EXPECT_EQ(signal(SIGCHLD, SIG_DFL), handler);
    })));
  }
}

TEST_F(AwkwardHostTest, IsKilled) {
  const Fifo ready(Path("ready"));
  const pid_t host = ForkHost([&] {
    Environment ours = Started("faulty_service");
    Must(ours.Step("orphans"));
    const Environment foreign = Started("foreign_service");
    // A fork behind the C library's back keeps every descriptor open, so no keeper sees an end.
    const auto worker = syscall(SYS_fork);
    if (worker != 0) ready.Write(absl::StrCat(worker));
    while (true) pause();
  });
  const pid_t worker = std::stoi(ready.Read());
  std::vector<pid_t> keepers;
  for (const internal::ProcessEntry& process : internal::ListProcesses()) {
    if (process.parent == host && process.pid != worker) keepers.push_back(process.pid);
  }
  EXPECT_EQ(keepers.size(), 3);
  EXPECT_EQ(WorkingDirectories().size(), 2);

  kill(host, SIGKILL);
  EXPECT_FALSE(Succeeded(host));
  for (const pid_t keeper : keepers) EXPECT_TRUE(Succeeded(keeper));
  kill(worker, SIGKILL);
  waitpid(worker, nullptr, 0);
  EXPECT_THAT(Leaks(), IsEmpty());
}

TEST_F(AwkwardHostTest, IsKilledWithItsKeeperAndTheNextStartSweepsUp) {
  EXPECT_FALSE(Succeeded(ForkHost([] {
    const Environment environment = Started("faulty_service");
    kill(Must(internal::ReadProcess(environment.pid())).parent, SIGKILL);
    raise(SIGKILL);
  })));
  ReapAllChildren();
  EXPECT_EQ(WorkingDirectories().size(), 1);
  Must(Started("faulty_service").Close());
  EXPECT_THAT(WorkingDirectories(), IsEmpty());
}

TEST_F(AwkwardHostTest, SweepSparesTheDirectoryOfALiveService) {
  const Environment bystander = Started("faulty_service");
  const std::vector<std::string> before = WorkingDirectories();
  ASSERT_EQ(before.size(), 1);
  Must(Started("faulty_service").Close());
  EXPECT_EQ(WorkingDirectories(), before);
}

TEST_F(AwkwardHostTest, NextStartFinishesARemovalThatWasCutShort) {
  const std::string stem = absl::StrCat("tmp/spotter-", geteuid(), "-1-0-");
  WriteFile(stem + "old.discarded/logs/left", "");
  // This one has no marker yet, as if its keeper were about to lock it.
  WriteFile(stem + "new/logs/first", "");
  Must(Started("faulty_service").Close());
  EXPECT_THAT(WorkingDirectories(), ElementsAre(EndsWith("-new")));
  std::filesystem::remove_all(Path(stem + "new"));
}

TEST_F(AwkwardHostTest, Forks) {
  std::optional<Environment> ours = Started("faulty_service");
  std::optional<Environment> foreign = Started("foreign_service");
  Must(ours->Step("add"));
  EXPECT_TRUE(Succeeded(ForkHost([&] {
    EXPECT_THAT(Leaks(), Not(::testing::Contains(StartsWith("descriptor"))));
    EXPECT_EQ(ErrorOf(ours->Step("add")).cause(), ServiceError::CLOSED);
    EXPECT_EQ(ErrorOf(foreign->Reset()).cause(), ServiceError::CLOSED);
    // These take the numbers of the inherited descriptors, which must not be closed twice.
    Environment own = Started("faulty_service");
    Environment own_foreign = Started("foreign_service");
    ours.reset();
    foreign.reset();
    Must(own.Step("add"));
    EXPECT_EQ(Must(own_foreign.Step(0)).reward, 1);
  })));
  Must(ours->Step("add"));
  EXPECT_EQ(Must(ours->Observe("count")).int64_value(), 2);
  EXPECT_EQ(Must(foreign->Step(0)).reward, 1);
}

TEST_F(AwkwardHostTest, ForksWhileAThreadIsInACall) {
  const Fifo hanging(Path("hanging"));
  const auto cancellation = Must(Cancellation::Create());
  Environment environment =
      Must(Make(EnvironmentSpec{.program = {{Runfile("tests/fakes/faulty_service"),
                                             "--fifo=" + hanging.path()}}},
                {.cancellation = cancellation}));
  Must(environment.Reset());
  const std::jthread caller(
      [&] { EXPECT_EQ(ErrorOf(environment.Step("hang")).cause(), ServiceError::CANCELLED); });
  hanging.Read();
  EXPECT_TRUE(Succeeded(ForkHost([&] {
    ExpectNormalService();
    EXPECT_THAT(ErrorOf(Make("loop_tool-v0", {.cancellation = cancellation})),
                Is(ServiceError::CLOSED, "Cancellation"));
  })));
  cancellation->Cancel();
}

TEST_F(AwkwardHostTest, StartsAndStopsFromManyThreads) {
  std::array<std::jthread, 16> threads;
  for (std::jthread& thread : threads) {
    thread = std::jthread([] {
      for (int i = 0; i < 4; ++i) ExpectNormalService();
    });
  }
}

}  // namespace
}  // namespace spotter::test
