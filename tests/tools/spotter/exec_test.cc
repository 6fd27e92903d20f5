#include <fcntl.h>

#include <csignal>

#include "absl/strings/str_cat.h"
#include "base/unique_fd.h"
#include "tests/tools/spotter/command_fixture.h"

namespace spotter::test {
namespace {

using ::testing::UnorderedElementsAre;

class ExecTest : public CommandTest {
 protected:
  std::string Script(const std::string& body) const {
    return WriteFile("job", "#!/bin/sh\n" + body + "\n");
  }

  static std::vector<std::string> Lines(const std::string& text) {
    return absl::StrSplit(text, '\n', absl::SkipEmpty());
  }

  // Prints how many threads an OpenMP region really has, and how many CPUs it may use.
  std::string CountsThreads() const {
    return Compile("threads.c", R"(#include <omp.h>
      #include <stdio.h>
      int main() {
        int threads = 0;
        #pragma omp parallel reduction(+:threads)
        ++threads;
        printf("%d threads on %d\n", threads, omp_get_num_procs());
      })",
                   {"-fopenmp"});
  }

  const int cpus_ = Must(InspectHost()).cpu().count();
};

TEST_F(ExecTest, OneCopyPassesBytesAndItsStatusThrough) {
  const std::string spotter = Runfile("tools/spotter/spotter") + " exec --gpus 0 -- ";
  const ProcessExit exit = Must(Must(Process::Start({{"sh", "-c",
                                                      R"(printf 'a\33\377' | )" + spotter +
                                                          "sh -c 'tee /dev/stderr; exit 42'"}}))
                                    .Wait(absl::InfiniteDuration()));
  EXPECT_EQ(exit.exit_code, 42);
  EXPECT_EQ(exit.stdout_tail, "a\33\377");
  EXPECT_EQ(exit.stderr_tail, "a\33\377");
  EXPECT_EQ(Must(Must(Process::Start({{"sh", "-c", spotter + "yes | head -n 1"}}))
                     .Wait(absl::InfiniteDuration()))
                .stderr_tail,
            "");
}

TEST_F(ExecTest, OneCopyGetsSignalsAndEndsByThem) {
  const Fifo ready(Path("ready"));
  const std::string job =
      Script("trap 'exit 7' INT; sleep 1000 & echo >" + ready.path() + "; wait");
  for (const int signal : {SIGINT, SIGTERM}) {
    Process spotter = Start("exec --gpus 0 -- " + job);
    ready.Read();
    kill(spotter.pid(), signal);
    const ProcessExit exit = Finish(std::move(spotter));
    EXPECT_EQ(exit.exit_code.value_or(-exit.signal), signal == SIGINT ? 7 : -SIGTERM);
    EXPECT_EQ(exit.stderr_tail, "");
  }
}

TEST_F(ExecTest, OneCopyInheritsIgnoredSignalsAndOutlastsASchedulersWarning) {
  // A scheduler signals every process, the keeper included.
  const std::string job = Script(
      "trap 'exit 9' TERM; kill -HUP $$; kill -TERM $PPID; head -c 1000000 /dev/zero >&2; echo "
      "saved");
  Process nohup = Must(Process::Start(
      {{"nohup", Runfile("tools/spotter/spotter"), "exec", "--gpus", "0", "--", job}}));
  EXPECT_EQ(Must(nohup.Wait(absl::InfiniteDuration())).stdout_tail, "saved\n");
}

TEST_F(ExecTest, CopysOwnChildrenShareWhatItHolds) {
  const std::string outer =
      "exec --exclusive --cpus 1 -- tools/spotter/spotter exec --when-full fail --device cuda ";
  EXPECT_EQ(Spotter(outer + "--cpus 1 -- echo inner", FakeDriver("ready")).stdout_tail, "inner\n");
  EXPECT_THAT(Spotter(outer + "--cpus 2 -- true", FakeDriver("ready")).stderr_tail,
              HasSubstr("1 of 1 are free"));
}

TEST_F(ExecTest, OneCopyKeepsTheTerminal) {
  const std::string job = WritePython("job.py", R"(import signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
assert sys.stderr.isatty()
print("name?", flush=True)
print("hello", open("/dev/tty").readline().strip(), flush=True)
print("sent by", signal.sigwaitinfo({signal.SIGINT}).si_pid))");
  const std::string user = WritePython("user.py", R"(import os, pty, sys
pid, terminal = pty.fork()
if pid == 0: os.execv(sys.argv[1], sys.argv[1:])
seen = b""
for prompt, keys in [(b"name?", b"Ada\n"), (b"hello Ada", b"\3"), (b"sent by 0", b"")]:
    while prompt not in seen: seen += os.read(terminal, 100)
    os.write(terminal, keys)
sys.exit(os.waitpid(pid, 0)[1] != 0))");
  Process session = Must(
      Process::Start({{user, Runfile("tools/spotter/spotter"), "exec", "--gpus", "0", "--", job}}));
  const ProcessExit exit = Must(session.Wait(absl::InfiniteDuration()));
  EXPECT_EQ(exit.exit_code, 0) << exit.stderr_tail;
}

TEST_F(ExecTest, OneCopyIsDiagnosed) {
  const ProcessExit exit = Spotter(
      "exec -- " + Compile("sim.c", "void render() { *(int*)8 = 0; } int main() { render(); }"));
  EXPECT_EQ(exit.signal, SIGSEGV);
  EXPECT_THAT(exit.stderr_tail,
              HasSubstr("spotter: sim crashed (SIGSEGV)\n  stack    render in sim"));
  EXPECT_EQ(Json("exec --json -- no_such_program", {}, 1)["error"]["cause"], "PROGRAM_NOT_FOUND");
  EXPECT_EQ(Json("exec --json -- " + Script("echo noise; exit 3"), {}, 3)["copies"][0]["exit_code"],
            3);
}

TEST_F(ExecTest, KillingTheCommandKillsItsCopyAndSparesItsProcessGroup) {
  const Fifo ready(Path("ready"));
  const std::string job =
      Script("setsid sleep 1000 & echo $PPID >" + ready.path() + "; exec sleep 1000");
  // The output of the job ends only when all of it has.
  Process shell = Must(Process::Start(
      {{"bash", "-c",
        R"(mkfifo "$3"; "$0" exec --gpus 0 -- "$1" >"$3" & exec 3<"$3"; cat "$2"; kill -9 $!; cat <&3; echo alive)",
        Runfile("tools/spotter/spotter"), job, ready.path(), Path("output")}}));
  EXPECT_THAT(Must(shell.Wait(absl::InfiniteDuration())).stdout_tail, EndsWith("alive\n"));
  // Stopping the shell kills that keeper, perhaps before it has cleaned up. The next start sweeps.
  Must(shell.Stop());
  Must(StartProgram({Runfile("tests/fakes/raw_service")}));
}

TEST_F(ExecTest, AskingForCpusBeatsAnInheritedValue) {
  if (cpus_ < 2) GTEST_SKIP() << "it needs two CPUs";
  const std::string program = CountsThreads();
  const VariableChanges inherited = {{"OMP_NUM_THREADS", "1"}};
  EXPECT_THAT(Spotter("exec --cpus 2 -- " + program, inherited).stdout_tail,
              StartsWith("2 threads"));
  EXPECT_THAT(Spotter("exec -- " + program, inherited).stdout_tail, StartsWith("1 threads"));
  EXPECT_THAT(Spotter("exec --copies 2 -- " + program).stdout_tail,
              HasSubstr(absl::StrCat("[1] ", cpus_ / 2, " threads")));
  EXPECT_EQ(Spotter("exec --cpus 1 --pin -- " + program).stdout_tail, "1 threads on 1\n");
  EXPECT_THAT(Spotter("exec --cpus 9999 -- true").stderr_tail,
              HasSubstr(absl::StrCat("needs 9999 CPUs, but ", cpus_, " of ", cpus_)));
}

TEST_F(ExecTest, FourCopiesLandTwoOnEachOfTwoUuids) {
  // None ends before the last has started.
  const std::string job =
      Script("echo $CUDA_VISIBLE_DEVICES; [ $SPOTTER_COPY = 3 ] || read x <" + Path("go") +
             "$SPOTTER_COPY; [ $SPOTTER_COPY != 3 ] || for i in 0 1 2; do echo >" + Path("go") +
             "$i; done");
  for (int i = 0; i < 3; ++i) const Fifo go(absl::StrCat(Path("go"), i));
  const ProcessExit exit =
      Spotter("exec --json --copies 4 -- " + job,
              FourGpus({{"CUDA_VISIBLE_DEVICES", "GPU-f1f1f2f3,GPU-f3f1f2f3"}}));
  EXPECT_THAT(Lines(exit.stderr_tail),
              UnorderedElementsAre("[0] GPU-f1f1f2f3", "[1] GPU-f3f1f2f3", "[2] GPU-f1f1f2f3",
                                   "[3] GPU-f3f1f2f3"));
  EXPECT_EQ(json::parse(exit.stdout_tail)["copies"].size(), 4);
}

TEST_F(ExecTest, CopiesThatDoNotFitQueue) {
  // Two at once on one GPU would find its directory there.
  const std::string job = Script("cd " + Path("") +
                                 " && mkdir gpu$CUDA_VISIBLE_DEVICES && ls -R /usr/bin >/dev/null "
                                 "&& rmdir gpu$CUDA_VISIBLE_DEVICES");
  const VariableChanges machine = FourGpus({{"FAKE_GPUS", "2"}});
  const std::string flags = "exec --json --copies 7 --gpu-memory 9GiB ";
  const json plan = Json(flags + "--dry-run -- " + job, machine)["copies"];
  EXPECT_EQ(plan[1]["variables"]["CUDA_VISIBLE_DEVICES"], "1");
  EXPECT_EQ(plan[2]["fits"], false);
  const json result = Json(flags + "-- " + job, machine);
  for (const json& copy : result["copies"]) EXPECT_EQ(copy["placement"]["device"], "CUDA");
  EXPECT_EQ(Json("exec --json --copies 2 --gpu-memory 1TiB -- true", machine, 1)["error"]["cause"],
            "NO_CAPACITY");
}

TEST_F(ExecTest, OneFailureStopsNoOtherAndOutputStaysText) {
  const ProcessExit exit = Spotter(
      "exec --gpus 0 --copies 3 -- " +
      Script(
          R"(printf "$SPOTTER_COPY of $SPOTTER_COPIES\33"; [ $SPOTTER_COPY != 0 ] || kill -ABRT $$)"));
  EXPECT_EQ(exit.exit_code, 1);
  EXPECT_THAT(Lines(exit.stdout_tail),
              UnorderedElementsAre("[0] 0 of 3\\x1b", "[1] 1 of 3\\x1b", "[2] 2 of 3\\x1b",
                                   ContainsRegex("^copy 0 +CPU.*job crashed .SIGABRT.$"),
                                   EndsWith("  ok"), EndsWith("  ok")));
  EXPECT_THAT(exit.stderr_tail, HasSubstr("1 of 3 copies failed"));
}

TEST_F(ExecTest, InterruptStopsTheRunningAndTheQueued) {
  const Fifo ready(Path("ready"));
  for (const int signal : {SIGINT, SIGTERM}) {
    Process spotter = Start(
        "exec --copies 2 --exclusive -- " +
            Script("trap 'echo saved; exit' TERM; sleep 1000 & echo >" + ready.path() + "; wait"),
        FakeDriver("ready"));
    ready.Read();
    kill(spotter.pid(), signal);
    const ProcessExit exit = Finish(std::move(spotter));
    EXPECT_EQ(exit.exit_code, 130);
    EXPECT_THAT(Lines(exit.stdout_tail), ElementsAre("[0] saved", EndsWith("job was interrupted"),
                                                     StartsWith("copy 1        -")));
  }
}

TEST_F(ExecTest, InterruptStopsCopiesWhoseReaderHasStalled) {
  const Fifo output(Path("stdout"));
  const Fifo alive(Path("alive"));
  Process spotter = Start("exec --gpus 0 --copies 2 -- " +
                          Script("[ $SPOTTER_COPY = 1 ] || exec 3>" + alive.path() + "; exec yes"));
  UniqueFd unread(open(output.path().c_str(), O_RDONLY | O_CLOEXEC));
  const UniqueFd copy(open(alive.path().c_str(), O_RDONLY | O_CLOEXEC));
  char byte = 0;
  ASSERT_TRUE(ReadExactly(unread.get(), &byte, 1));
  kill(spotter.pid(), SIGINT);
  EXPECT_FALSE(ReadExactly(copy.get(), &byte, 1));
  unread.Reset();
  Must(spotter.Wait(absl::InfiniteDuration()));
}

TEST_F(ExecTest, BadFlagsSayWhatWouldPass) {
  for (const auto& [flags, text] : {std::pair("", "-- COMMAND"),
                                    {"--gpu-memory 4 -- true", "1.5GiB"},
                                    {"--copies 0 -- true", "from 1"},
                                    {"--screens :0 -- true", ":0.0=0"},
                                    {"--gpus 0 --device cuda -- true", "contradicts"}}) {
    const ProcessExit exit = Spotter(absl::StrCat("exec ", flags));
    EXPECT_EQ(exit.exit_code, 2) << flags;
    EXPECT_THAT(exit.stderr_tail, HasSubstr(text));
  }
}

TEST_F(ExecTest, DoctorPutsProblemsFirst) {
  const VariableChanges machine =
      FourGpus({{"CUDA_VISIBLE_DEVICES", "2,9"}, {"FAKE_GPU_USED", "0,0,384"}, {"DISPLAY", "0"}});
  EXPECT_THAT(Spotter("doctor", machine).stdout_tail,
              ContainsRegex("^Problem [^\n]*up to \"9\"[^\n]*\n  fix .*not a display name.*GPU 2 "
                            "[^\n]*16000 MiB free of 16384 MiB.*CPUs .*Displays "));
  EXPECT_EQ(Json("doctor --json", machine)["displays"][0]["usable"], false);
}

}  // namespace
}  // namespace spotter::test
