// Usage: spotter-keeper HOST_PID CONTROL_FD PASSED_FD WATCH_FD ECHO_FD
//
// Only the library starts it: in a new session, with every signal blocked. The last three
// descriptors may be -1.

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

#include <cstdlib>
#include <utility>

#include "base/io.h"
#include "supervisor/process/keeper/keeper.h"
#include "supervisor/process/keeper/process_table.h"

namespace spotter::internal {
namespace {

struct Descriptors {
  UniqueFd control;
  UniqueFd passed;
  UniqueFd watch;
  UniqueFd echo;
};

// Leaves /dev/null on 0 to 2, the passed descriptor on kPassedFd, and nothing else that a child
// could inherit. The spawn's own closing is not enough: it gives up where close_range is refused.
Descriptors ArrangeDescriptors(int control, int passed, int watch, int echo) {
  // It is the host's stderr, whose number is about to be taken.
  echo = fcntl(echo, F_DUPFD_CLOEXEC, kPassedFd + 1);
  for (const int fd : ListNumberedEntries("/proc/self/fd")) {
    if (fd != control && fd != passed && fd != watch && fd != echo) close(fd);
  }
  const int null = open("/dev/null", O_RDWR);
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) dup2(null, fd);

  const auto move_up = [](int fd) {
    const UniqueFd old(fd);
    return UniqueFd(fcntl(fd, F_DUPFD_CLOEXEC, kPassedFd + 1));
  };
  Descriptors fds{move_up(control), move_up(passed), move_up(watch), UniqueFd(echo)};
  if (fds.passed.valid()) fds.passed.Reset(dup2(fds.passed.get(), kPassedFd));
  return fds;
}

UniqueFd ListenForSignals() {
  // A host that ignores SIGCHLD hands that on, and then no child leaves a status.
  signal(SIGCHLD, SIG_DFL);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  prctl(PR_SET_PDEATHSIG, kParentDeathSignal);
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGCHLD, SIGTERM, kParentDeathSignal}) sigaddset(&signals, number);
  return UniqueFd(signalfd(-1, &signals, SFD_CLOEXEC));
}

int Main(int argc, char** argv) {
  if (argc != 6) {
    WriteAll(STDERR_FILENO, "spotter-keeper is a helper that only Spotter starts.\n");
    return 2;
  }
  const auto number = [&](int i) { return static_cast<int>(std::strtol(argv[i], nullptr, 10)); };
  const pid_t host = number(1);
  Descriptors fds = ArrangeDescriptors(number(2), number(3), number(4), number(5));
  UniqueFd signals = ListenForSignals();
  // No signal comes if the host died before we asked for one.
  if (!signals.valid() || getppid() != host) return 1;

  uint64_t size = 0;
  if (!ReadExactly(fds.control.get(), &size, sizeof size)) return 1;
  std::string request(size, '\0');
  if (!ReadExactly(fds.control.get(), request.data(), size)) return 1;

  Keeper keeper(host, std::move(fds.control), std::move(signals), std::move(fds.echo));
  keeper.Run(DecodeRequest(request), std::move(fds.passed), std::move(fds.watch));
  return 0;
}

}  // namespace
}  // namespace spotter::internal

int main(int argc, char** argv) { return spotter::internal::Main(argc, argv); }
