// Usage: spotter-keeper HOST_PID CONTROL_FD
//
// Only the library starts it: in a process group of its own, with every signal blocked.

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/io.h"
#include "supervisor/process/keeper/keeper.h"
#include "supervisor/process/keeper/process_table.h"
#include "supervisor/process/keeper/shield.h"

namespace spotter::internal {
namespace {

// Puts /dev/null on 0 to 2 and the passed descriptor on kPassedFd, and leaves nothing else for a
// child to inherit. The host's spawn also closes descriptors, but not where close_range is refused.
void ArrangeDescriptors(int& control, KeeperRequest& request) {
  std::vector<int*> wanted = request.descriptors();
  wanted.push_back(&control);
  for (int* fd : wanted) *fd = fcntl(*fd, F_DUPFD_CLOEXEC, kPassedFd + 1);
  for (const int fd : ListNumberedEntries("/proc/self/fd")) {
    if (std::ranges::none_of(wanted, [&](const int* kept) { return *kept == fd; })) close(fd);
  }
  const int null = open("/dev/null", O_RDWR);
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) dup2(null, fd);
  request.passed_fd = dup2(UniqueFd(request.passed_fd).get(), kPassedFd);
}

UniqueFd ListenForSignals() {
  prctl(PR_SET_PDEATHSIG, kParentDeathSignal);
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGCHLD, SIGTERM, kParentDeathSignal, DirectoryWatch::kSignal})
    sigaddset(&signals, number);
  return UniqueFd(signalfd(-1, &signals, SFD_CLOEXEC));
}

int Main(int argc, char** argv) {
  if (argc != 3) {
    WriteAll(STDERR_FILENO, "spotter-keeper is a helper that only Spotter starts.\n");
    return 2;
  }
  const auto number = [&](int i) { return static_cast<int>(std::strtol(argv[i], nullptr, 10)); };
  const pid_t host = number(1);
  int control = number(2);
  uint64_t size = 0;
  if (!ReadExactly(control, &size, sizeof size)) return 1;
  std::string bytes(size, '\0');
  if (!ReadExactly(control, bytes.data(), size)) return 1;
  KeeperRequest request = DecodeRequest(bytes);

  ArrangeDescriptors(control, request);
  // If the host ignores SIGCHLD then we inherit that, and waitpid() would get no exit statuses.
  signal(SIGCHLD, SIG_DFL);
  const pid_t parent = request.shielded ? ForkBehindShield(host) : host;
  UniqueFd signals = ListenForSignals();
  // If the parent died before PR_SET_PDEATHSIG was set, no signal will come, so check now.
  if (!signals.valid() || getppid() != parent) return 1;
  Keeper(parent, UniqueFd(control), std::move(signals), std::move(request)).Run();
  return 0;
}

}  // namespace
}  // namespace spotter::internal

int main(int argc, char** argv) { return spotter::internal::Main(argc, argv); }
