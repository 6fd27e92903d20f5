// What becomes of a service's output and logs.

#include <fcntl.h>

#include <array>

#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "base/process_table.h"
#include "supervisor/process/keeper/messages.h"
#include "tests/support/clean_test.h"

namespace spotter::test {
namespace {

class OutputTest : public CleanTest {
 protected:
  static Environment Deep(const ServiceOptions& options = {},
                          std::vector<std::string> log_files = {}) {
    Environment environment =
        Must(Make(EnvironmentSpec{.program = {.command = {Runfile("tests/fakes/faulty_service")},
                                              .gpu_use = GpuUse::kNever,
                                              .log_files = std::move(log_files)}},
                  options, {.action_space = "deep"}));
    Must(environment.Reset());
    return environment;
  }
};

int64_t PeakKibibytes(pid_t pid) {
  const std::string status = Must(ReadFile(absl::StrCat("/proc/", pid, "/status")));
  return std::stoll(status.substr(status.find("VmHWM:") + 6));
}

TEST_F(OutputTest, AGibibyteOfOneInvalidLineCostsLittle) {
  Environment environment = Deep();
  const pid_t keeper = Must(internal::ReadProcess(environment.pid())).parent;
  const int64_t before = PeakKibibytes(keeper);
  Must(environment.Step("flood"));
  EXPECT_LT(PeakKibibytes(keeper) - before, 8 << 10);
  for (const char* file : {"stdout.txt", "stdout.txt.1", "stderr.txt", "stderr.txt.1"}) {
    // One may be absent for a moment, as the keeper starts the next.
    const std::string text =
        ReadTail(absl::StrCat(Path("tmp/"), WorkingDirectories()[0], "/", file), SIZE_MAX);
    EXPECT_LE(text.size(), internal::kOutputFileBytes);
    EXPECT_TRUE(!text.empty() || !std::string_view(file).ends_with(".1"));
  }

  const ServiceError error = ErrorOf(environment.Multistep({"arm", "fire"}));
  EXPECT_THAT(error.stderr_tail(), EndsWith("\uFFFD"));
  EXPECT_LE(error.stderr_tail().size(), 3 * internal::kTailBytes);
  EXPECT_LT(Render(error).size(), 8192);
}

TEST_F(OutputTest, LogsJoinTheError) {
  const Fifo never_opened(Path("fifo"));
  Environment environment = Deep({}, {Path("player.log"), Path("none"), never_opened.path()});
  WriteFile("player.log", std::string(100000, 'x') + "\nno display\n");
  const ServiceError error = ErrorOf(environment.Multistep({"add", "log", "arm", "fire"}));
  ASSERT_EQ(error.logs_size(), 2);
  EXPECT_EQ(error.logs(0).path(), Path("player.log"));
  EXPECT_EQ(error.logs(1).path(), "logs/faulty_service.INFO");
  EXPECT_THAT(Render(error), AllOf(HasSubstr("no display"), HasSubstr("noted \\x1b[2J1")));
}

TEST_F(OutputTest, VerboseOutputIsLiveAndStaysText) {
  EXPECT_TRUE(Succeeded(ForkHost([] {
    std::array<int, 2> ends;
    ASSERT_EQ(pipe2(ends.data(), O_CLOEXEC), 0);
    dup2(ends[1], STDERR_FILENO);
    Environment environment = Deep({.verbose = true});
    Must(environment.Step("log"));
    std::string shown;
    for (char byte = 0; !shown.ends_with("noted \\x1b[2J") && ReadExactly(ends[0], &byte, 1);)
      shown += byte;
    EXPECT_THAT(shown, HasSubstr("Step(0, 1 actions)"));

    // Nobody reads from here on, and that holds nothing up.
    Must(environment.Step("flood"));
    EXPECT_EQ(ErrorOf(environment.Multistep({"arm", "fire"})).cause(), ServiceError::CRASHED);
  })));
}

}  // namespace
}  // namespace spotter::test
