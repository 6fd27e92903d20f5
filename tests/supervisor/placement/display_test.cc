// Real X servers. Each test has a network and a /tmp/.X11-unix of its own, so it sees no others.

#include <sys/mount.h>
#include <sys/stat.h>

#include <csignal>

#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "supervisor/host/displays.h"
#include "tests/support/isolated_test.h"

namespace spotter::test {
namespace {

using namespace std::string_literals;  // NOLINT(google-build-using-namespace)

class DisplayTest : public IsolatedTest {
 protected:
  void SetUp() override {
    if (!Process::Start({{"Xvfb", "-help"}}).ok() ||
        !Process::Start({{"xdpyinfo", "-version"}}).ok()) {
      GTEST_SKIP() << "xvfb and x11-utils are not installed";
    }
    IsolatedTest::SetUp();
  }

  // As a user who is not root.
  void OnBareMachine(const std::function<void()>& body) const {
    Isolated(
        [&] {
          mkdir("/tmp/.X11-unix", 01777);
          ASSERT_EQ(mount("none", "/tmp/.X11-unix", "tmpfs", 0, nullptr), 0);
          unsetenv("SPOTTER_FIND_DISPLAYS");
          setenv("XAUTHORITY", Path("no cookies").c_str(), 1);
          body();
        },
        /*user=*/1000);
  }

  // Returns once it answers.
  Process Server(int number, const std::string& flags = "") const {
    const Fifo ready(Path(absl::StrCat("ready", number)));
    Process server = Must(Process::Start(
        {.command = {"bash", "-c",
                     absl::StrCat("exec Xvfb :", number,
                                  " -displayfd 3 -noreset -nolisten tcp -screen 0 64x64x24 ", flags,
                                  " 3> >(head -n 1 >", ready.path(), ")")},
         .stop_grace = absl::ZeroDuration()}));
    ready.Read();
    return server;
  }

  static absl::StatusOr<Service> Start(const VariableChanges& variables = {},
                                       Resources wanted = {}) {
    wanted.display = true;
    return Service::Start({{Runfile("tests/fakes/raw_service")}},
                          {.variables = variables, .resources = wanted});
  }

  static ProcessExit Run(const std::vector<std::string>& command,
                         const VariableChanges& variables = {}) {
    return Must(Must(Process::Start({command, variables})).Wait(absl::InfiniteDuration()));
  }

  static ProcessExit ExecXdpyinfo(const VariableChanges& variables) {
    return Run({Runfile("tools/spotter/spotter"), "exec", "--display", "--", "sh", "-c",
                "xdpyinfo | grep 'name of display'"},
               variables);
  }
};

TEST_F(DisplayTest, TwoGpusShareTheOneScreenThatExists) {
  OnBareMachine([&] {
    const Process server = Server(0);
    const VariableChanges machine = FourGpus({{"FAKE_GPUS", "2"}, {"DISPLAY", ":0"}});
    const Service first = Must(Start(machine));
    const Service second = Must(Start(machine, {.gpu_of_screen = {{":0.0", "0"}, {":0.1", "1"}}}));
    EXPECT_NE(first.placement().gpus(0), second.placement().gpus(0));
    EXPECT_EQ(first.placement().display(), ":0.0");
    EXPECT_EQ(second.placement().display(), ":0.0");
    EXPECT_THAT(warnings(), ElementsAre(HasSubstr(":0.1: no such screen")));
  });
}

TEST_F(DisplayTest, ChildrenSpreadOverScreensOrFollowTheUsersMap) {
  OnBareMachine([&] {
    const Process server = Server(3, "-screen 1 64x64x24");
    {
      const Service first = Must(Start());
      EXPECT_EQ(first.placement().display() + Must(Start()).placement().display(), ":3.0:3.1");
    }
    const Resources mapped{.gpu_of_screen = {{":3.1", "0"}, {":3", "GPU-f1"}}};
    const Service first = Must(Start(FourGpus(), mapped));
    EXPECT_EQ(first.placement().display() + Must(Start(FourGpus(), mapped)).placement().display(),
              ":3.1:3.0");
    EXPECT_THAT(ErrorOf(Start(FourGpus(), {.gpu_of_screen = {{":3", "0"}, {":3.1", "9"}}})),
                Is(ServiceError::USAGE, "no GPU named \"9\""));
  });
}

TEST_F(DisplayTest, EachUnusableDisplayIsSkippedWithItsReason) {
  OnBareMachine([&] {
    const std::string cookie = WriteFile(
        "cookie", "\xff\xff\0\0\0\0\0\x12MIT-MAGIC-COOKIE-1\0\x10"s + std::string(16, 'k'));
    const Process locked = Server(1, "-auth " + cookie);
    Must(Server(2).Stop());
    const Process suspended = Server(3);
    kill(suspended.pid(), SIGSTOP);
    const Process good = Server(4);

    std::vector<std::string> found;
    const HostReport host = Must(InspectHost({.variables = {{"DISPLAY", "nonsense"}}}));
    for (const DisplayReport& display : host.displays())
      found.push_back(display.name() + " " + display.reason());
    EXPECT_THAT(found, ElementsAre("nonsense it is not a display name",
                                   StartsWith(":1.0 not authorised"), ":2.0 no server is listening",
                                   StartsWith(":3.0 the server did not answer"), ":4.0 "));
    EXPECT_EQ(Must(Start({{"DISPLAY", ":1"}})).placement().display(), ":4.0");
    EXPECT_EQ(Must(Start({{"DISPLAY", ":1"}, {"XAUTHORITY", cookie}})).placement().display(),
              ":1.0");
  });
}

TEST(JudgeDisplayTest, AnotherUsersServerIsUsedOnlyIfNamed) {
  internal::DisplayEvidence evidence{
      .name = ":0.0", .user = 1000, .exit = ProcessExit{.stdout_tail = "1 1001\n"}};
  EXPECT_THAT(internal::JudgeDisplay(evidence)[0].reason(), HasSubstr("another user"));
  evidence.named = true;
  EXPECT_TRUE(internal::JudgeDisplay(evidence)[0].usable());
}

TEST_F(DisplayTest, PrivateXvfbIsSharedLockedAndEndsWithItsLastUser) {
  OnBareMachine([&] {
    Service first = Must(Start());
    Service second = Must(Start());
    const std::string display = first.placement().display();
    EXPECT_TRUE(first.placement().software_display());
    EXPECT_EQ(second.placement().display(), display);
    EXPECT_THAT(warnings(), ::testing::Contains(HasSubstr("renders in software")));
    EXPECT_THAT(Must(ReadFile("/proc/self/net/tcp")), Not(HasSubstr(" 0A ")));

    Must(first.Stop());
    EXPECT_THAT(Run({"xdpyinfo", "-display", display}).stderr_tail,
                HasSubstr("Authorization required"));
    Must(second.Stop());
    EXPECT_THAT(Leaks(), IsEmpty());
    EXPECT_THAT(ListDirectory("/tmp/.X11-unix"), IsEmpty());
  });
}

TEST_F(DisplayTest, WithNoXvfbTheErrorListsWhatWasTried) {
  OnBareMachine([&] {
    const ServiceError error = ErrorOf(Start({{"DISPLAY", ":5"}, {"PATH", Path("none")}}));
    EXPECT_THAT(error, Is(ServiceError::DISPLAY_UNAVAILABLE, ":5.0: no server is listening"));
    EXPECT_THAT(error.hint(), HasSubstr("xvfb on Debian"));
    WriteFile("bin/Xvfb", "#!/bin/sh\necho no keymap >&2\n");
    EXPECT_THAT(Render(ErrorOf(Start({{"PATH", Path("bin")}}))),
                AllOf(HasSubstr("Xvfb did not start"), HasSubstr("no keymap")));
  });
}

TEST_F(DisplayTest, ExecRunsXdpyinfoWithNoDisplayOrAWrongOne) {
  OnBareMachine([&] {
    for (const VariableChanges& variables : {VariableChanges(), {{"DISPLAY", ":0.1"}}}) {
      const ProcessExit exit = ExecXdpyinfo(variables);
      EXPECT_EQ(exit.exit_code, 0) << exit.stderr_tail;
      EXPECT_THAT(exit.stderr_tail, HasSubstr("renders in software"));
    }
    const Process server = Server(0);
    EXPECT_THAT(ExecXdpyinfo({{"DISPLAY", ":0.1"}}).stdout_tail, ContainsRegex(" :0(.0)?\n"));
  });
}

}  // namespace
}  // namespace spotter::test
