// spotter ps, logs and stack, on services that this process runs.

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "absl/strings/str_cat.h"
#include "base/unique_fd.h"
#include "tests/tools/spotter/command_fixture.h"

namespace spotter::test {
namespace {

class LiveTest : public CommandTest {
 protected:
  // Other tests run services at the same time.
  json OwnServices() const {
    json own = json::array();
    const json listing = Json("ps --json");
    for (const json& service : listing["services"]) {
      if (service["host_pid"] == getpid()) own.push_back(service);
    }
    return own;
  }
};

TEST_F(LiveTest, PsListsAServiceOnlyWhileItLives) {
  Environment first = Must(Make("loop_tool-v0", {.device = Device::kCpu}));
  // The command need not share the service's TMPDIR.
  const Environment second = Must(Make(FaultySpec(), {.variables = {{"TMPDIR", Path("")}}}));
  const json services = OwnServices();
  ASSERT_EQ(services.size(), 2);
  const json& loop_tool = services[services[0]["pid"] == first.pid() ? 0 : 1];
  EXPECT_EQ(loop_tool["environment"], "loop_tool-v0");
  EXPECT_EQ(loop_tool["doing"], "idle");
  EXPECT_GT(loop_tool["memory_bytes"], 100'000);
  EXPECT_THAT(Spotter("ps").stdout_tail,
              ContainsRegex(absl::StrCat(first.pid(), " +", getpid(), " +loop_tool-v0")));

  // The host has not yet noticed this death.
  kill(first.pid(), SIGKILL);
  AwaitDeath(first.pid());
  ASSERT_EQ(OwnServices().size(), 1);
  EXPECT_EQ(OwnServices()[0]["pid"], second.pid());
  EXPECT_EQ(Json(absl::StrCat("stack --json ", first.pid()), {}, 2)["error"]["cause"], "USAGE");
  EXPECT_THAT(Spotter(absl::StrCat("logs ", getpid())).stderr_tail,
              HasSubstr(absl::StrCat("It started these services: ", second.pid())));
}

TEST_F(LiveTest, StackShowsWhatAStepWaitsForAndTheStepThenFinishes) {
  const Fifo fifo(Path("fifo"));
  Environment environment =
      Must(Make(FaultySpec({"--fifo=" + fifo.path()}), {}, {.action_space = "long"}));
  Must(environment.Reset());
  const pid_t pid = environment.pid();
  std::jthread step([&] { EXPECT_TRUE(environment.Step("wait").ok()); });
  // The open returns once the service has opened the other end. The service then waits for a byte.
  const UniqueFd writer(open(fifo.path().c_str(), O_WRONLY | O_CLOEXEC));
  for (int i = 0; i < 2; ++i) {
    EXPECT_THAT(Spotter(absl::StrCat("stack ", pid)).stdout_tail,
                AllOf(HasSubstr("action wait, for "),
                      ContainsRegex("s\n\nthread [^\n]* is waiting, in a call"),
                      HasSubstr("Apply in faulty_service")));
  }
  WriteAll(writer.get(), "!");
  step.join();
  EXPECT_EQ(environment.pid(), pid);
}

TEST_F(LiveTest, StackDisturbsNeitherAWaitNorTheLoadersLock) {
  // This wrapper is the service as far as stacks go, because its child is not told the directory in
  // an argument. One of its threads holds the loader's lock for ever.
  const std::string wrapper = Compile("wrapper.c", R"(#include <link.h>
    #include <pthread.h>
    #include <semaphore.h>
    #include <signal.h>
    #include <stdlib.h>
    #include <sys/epoll.h>
    #include <unistd.h>
    sem_t locked;
    int hold(struct dl_phdr_info* object, size_t size, void* data) { sem_post(&locked); for (;;) pause(); }
    void* take_lock(void* data) { dl_iterate_phdr(hold, 0); }
    int main(int argc, char** argv) {
      pthread_t thread; pthread_create(&thread, 0, take_lock, 0); sem_wait(&locked);
      setenv("FLAG", argv[2], 1);
      if (fork() == 0) execlp("sh", "sh", "-c", "exec $0 $FLAG", argv[1], NULL);
      sigset_t all; sigfillset(&all); sigprocmask(SIG_BLOCK, &all, 0);
      struct epoll_event event; epoll_wait(epoll_create(1), &event, 1, -1);
    })",
                                      {"-D_GNU_SOURCE", "-pthread"});
  Service service = Must(StartProgram({wrapper, Runfile("tests/fakes/faulty_service")},
                                      {.stop_grace = absl::ZeroDuration()}));
  for (int i = 0; i < 2; ++i)
    EXPECT_THAT(Spotter(absl::StrCat("stack ", service.pid())).stdout_tail,
                HasSubstr("hold in wrapper"));
  Must(service.status());
}

TEST_F(LiveTest, LogsAreFollowedToTheLastWords) {
  const std::string wrapper =
      WriteFile("wrapper", "#!/bin/sh\nprintf 'loading \\033[2J\\n'\nexec " +
                               Runfile("tests/fakes/faulty_service") + " \"$@\"\n");
  Environment environment =
      Must(Make(EnvironmentSpec{.program = {{wrapper}}}, {.recovery = {.enabled = false}}));
  Must(environment.Reset());
  const Fifo pipe(Path("pipe"));
  Process follower = Must(Process::Start(
      {{"sh", "-c", R"(exec "$@" >"$0")", pipe.path(), Runfile("tools/spotter/spotter"), "logs",
        "--follow", absl::StrCat(environment.pid())}}));
  std::ifstream output(pipe.path());
  std::string line;
  std::getline(output, line);
  EXPECT_EQ(line, "loading \\x1b[2J");
  EXPECT_EQ(Json(absl::StrCat("logs --json ", environment.pid()))["stdout"], line + "\n");

  EXPECT_EQ(ErrorOf(environment.Step("crash")).cause(), ServiceError::CRASHED);
  std::getline(output, line);
  EXPECT_EQ(line, "last words");
  EXPECT_EQ(Must(follower.Wait(absl::InfiniteDuration())).exit_code, 0);
}

}  // namespace
}  // namespace spotter::test
