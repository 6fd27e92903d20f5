#include <sys/stat.h>

#include <csignal>
#include <thread>

#include "base/io.h"
#include "base/process_table.h"
#include "tests/support/clean_test.h"

namespace spotter::test {
namespace {

using ProcessTest = CleanTest;

Process Shell(const std::string& script, absl::Duration grace = absl::Minutes(10)) {
  return Must(Process::Start({.command = {"sh", "-c", script}, .stop_grace = grace}));
}

ProcessExit Finish(Process process) { return Must(process.Wait(absl::InfiniteDuration())); }

ServiceError SpawnError(const std::string& program) {
  return ErrorOf(Process::Start({.command = {program}}));
}

TEST_F(ProcessTest, ReportsOutputAndExitCode) {
  const ProcessExit exit = Finish(Shell("echo out; echo err >&2; exit 11"));
  EXPECT_EQ(exit.exit_code, 11);
  EXPECT_EQ(exit.signal, 0);
  EXPECT_EQ(exit.stdout_tail, "out\n");
  EXPECT_EQ(exit.stderr_tail, "err\n");
}

TEST_F(ProcessTest, ReportsASignal) {
  const ProcessExit exit = Finish(Shell("kill -SEGV $$"));
  EXPECT_EQ(exit.signal, SIGSEGV);
  EXPECT_EQ(exit.exit_code, std::nullopt);
}

TEST_F(ProcessTest, ArgumentsMeetNoShell) {
  EXPECT_EQ(
      Finish(Must(Process::Start({.command = {"printf", "[%s]", "$HOME; *", ""}}))).stdout_tail,
      "[$HOME; *][]");
}

TEST_F(ProcessTest, AppliesVariablesAndDirectory) {
  setenv("KEPT", "kept", 1);
  setenv("DROPPED", "dropped", 1);
  const ProcessExit exit =
      Finish(Must(Process::Start({.command = {"sh", "-c", "echo $KEPT $DROPPED $ADDED; pwd"},
                                  .variables = {{"DROPPED", std::nullopt}, {"ADDED", "added"}},
                                  .directory = "/usr"})));
  EXPECT_EQ(exit.stdout_tail, "kept added\n/usr\n");
}

TEST_F(ProcessTest, FloodOfOutputNeverBlocksAndKeepsTheEnd) {
  const ProcessExit exit = Finish(Shell("head -c 50000000 /dev/zero >&2; echo end >&2"));
  EXPECT_EQ(exit.stderr_tail.size(), 16384);
  EXPECT_THAT(exit.stderr_tail, EndsWith("end\n"));
}

TEST_F(ProcessTest, ExitIsSeenWhileOrphansHoldTheOutputOpen) {
  EXPECT_EQ(Finish(Shell("sleep 1000 & setsid sleep 1000 & exit 3")).exit_code, 3);
}

TEST_F(ProcessTest, WaitEndsAtItsDeadlineOrCancellation) {
  Process process = Shell("exec sleep 1000");
  EXPECT_THAT(ErrorOf(process.Wait(absl::Milliseconds(1))),
              Is(ServiceError::TIMED_OUT, "still running"));
  const auto cancellation = Must(Cancellation::Create());
  cancellation->Cancel();
  EXPECT_EQ(ErrorOf(process.Wait(absl::Hours(1), cancellation.get())).cause(),
            ServiceError::CANCELLED);
  EXPECT_TRUE(process.running());
  EXPECT_EQ(Must(process.Stop()).signal, SIGTERM);
  EXPECT_FALSE(process.running());
}

TEST_F(ProcessTest, StopLetsAProgramBehindAWrapperFinish) {
  const Fifo ready(Path("ready"));
  const std::string inner =
      WriteFile("inner", "#!/bin/sh\ntrap 'echo saved >" + Path("saved") + "; exit' TERM\n" +
                             "sh -c 'echo >" + ready.path() + "; exec sleep 1000' &\nwait\n");
  Process process = Shell("setsid " + inner + "; true");
  ready.Read();
  EXPECT_FALSE(Must(process.Stop()).forced);
  EXPECT_EQ(ReadFile(Path("saved")), "saved\n");
}

TEST_F(ProcessTest, StopKillsATreeThatIgnoresSigterm) {
  const Fifo ready(Path("ready"));
  Process process =
      Shell("trap '' TERM; setsid sleep 1000 & echo >" + ready.path() + "; sleep 1000",
            absl::Milliseconds(20));
  ready.Read();
  const ProcessExit exit = Must(process.Stop());
  EXPECT_TRUE(exit.forced);
  EXPECT_EQ(exit.signal, SIGKILL);
}

TEST_F(ProcessTest, OutlivesTheThreadThatStartedIt) {
  const Fifo go(Path("go"));
  std::optional<Process> process;
  std::thread([&] { process = Shell("cat " + go.path()); }).join();
  go.Write("alive");
  EXPECT_EQ(Finish(Must(std::move(process))).stdout_tail, "alive");
}

TEST_F(ProcessTest, DiesWithItsKeeper) {
  const Fifo ready(Path("ready"));
  Process process = Shell("sleep 1000 & echo >" + ready.path() + "; wait");
  ready.Read();
  kill(Must(internal::ReadProcess(process.pid())).parent, SIGKILL);
  EXPECT_EQ(Finish(std::move(process)).signal, SIGKILL);
  ReapAllChildren();
}

TEST_F(ProcessTest, SaysWhyAProgramCannotRun) {
  constexpr auto kNotExecutable = ServiceError::NOT_EXECUTABLE;
  constexpr auto kBadInterpreter = ServiceError::BAD_INTERPRETER;
  EXPECT_THAT(SpawnError(Path("none")), Is(ServiceError::PROGRAM_NOT_FOUND, "does not exist"));
  EXPECT_THAT(SpawnError("no-such-program"), Is(ServiceError::PROGRAM_NOT_FOUND, "not on PATH"));
  EXPECT_THAT(SpawnError("/usr"), Is(kNotExecutable, "is a directory"));
  EXPECT_THAT(SpawnError(WriteFile("a", "#!/bin/sh\n", 0644)),
              Is(kNotExecutable, "no run permission"));
  EXPECT_THAT(SpawnError(WriteFile("b", "echo\n")), Is(kNotExecutable, "no #! line"));
  EXPECT_THAT(SpawnError(WriteFile("c", "#!/no/such/python -u\n")),
              Is(kBadInterpreter, "/no/such/python,"));
  EXPECT_THAT(SpawnError(WriteFile("d", "#!/bin/sh\r\n")), Is(kBadInterpreter, "CRLF"));
  EXPECT_THAT(SpawnError(WriteFile("e", "\xef\xbb\xbf#!/bin/sh\n")),
              Is(kBadInterpreter, "byte-order mark"));

  std::string elf = Must(ReadFile("/bin/true"));
  elf.replace(elf.find("ld-linux"), 8, "ld-lunix");
  EXPECT_THAT(SpawnError(WriteFile("f", elf)), Is(kBadInterpreter, "ld-lunix"));
  elf[18] = 99;
  EXPECT_THAT(SpawnError(WriteFile("g", elf)), Is(kNotExecutable, "another CPU"));
}

TEST_F(ProcessTest, RefusesOptionsThatCannotWork) {
  EXPECT_THAT(ErrorOf(Process::Start({})), Is(ServiceError::USAGE, "empty"));
  EXPECT_THAT(SpawnError(std::string("a\0b", 3)), Is(ServiceError::USAGE, "NUL"));
  EXPECT_THAT(ErrorOf(Process::Start({.command = {"true"}, .variables = {{"A=B", ""}}})),
              Is(ServiceError::USAGE, "A=B"));
  EXPECT_THAT(ErrorOf(Process::Start({.command = {"true"}, .directory = Path("none")})),
              Is(ServiceError::USAGE, "cannot enter"));
  EXPECT_THAT(ErrorOf(Process::Start({.command = {"true", std::string(1 << 20, 'x')}})),
              Is(ServiceError::USAGE, "too long"));
}

}  // namespace
}  // namespace spotter::test
