// Usage: spotter-keeper PARENT_PID CONTROL_FD [CHILD_PID CHILD_FD]
//
// Only the library and templates start it: in a process group of its own, with every signal
// blocked. A template has forked the child already, and gives the last two arguments. Templates on
// an older runtime do so too, so these arguments must never change.

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/io.h"
#include "base/pass_fd.h"
#include "base/process_table.h"
#include "supervisor/process/keeper/keeper.h"
#include "supervisor/process/keeper/shield.h"

namespace spotter::internal {
namespace {

// Puts /dev/null on 0 to 2 and the passed descriptor on kPassedFd, and leaves nothing else for a
// child to inherit. The host's spawn also closes descriptors, but not where close_range is refused.
void ArrangeDescriptors(int& control, int& to_child, KeeperRequest& request) {
  std::vector<int*> wanted = request.descriptors();
  wanted.insert(wanted.end(), {&control, &to_child});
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
  const bool adopts = argc == 5;
  if (argc != 3 && !adopts) {
    WriteAll(STDERR_FILENO, "spotter-keeper is a helper that only Spotter starts.\n");
    return 2;
  }
  const auto number = [&](int i) { return static_cast<int>(std::strtol(argv[i], nullptr, 10)); };
  const pid_t host = number(1);
  int control = number(2);
  int to_child = adopts ? number(4) : -1;
  if (adopts) WriteAll(control, AsBytes(getpid()));
  uint64_t size = 0;
  if (!ReadExactly(control, &size, sizeof size)) return 1;
  std::string bytes(size, '\0');
  if (!ReadExactly(control, bytes.data(), size)) return 1;
  KeeperRequest request = DecodeRequest(bytes);
  for (int* fd : request.descriptors()) {
    if (!adopts || *fd < 0) continue;
    *fd = ReceiveFd(control).value_or(UniqueFd()).Release();
    if (*fd < 0) return 1;
  }

  ArrangeDescriptors(control, to_child, request);
  // If the host ignores SIGCHLD then we inherit that, and waitpid() would get no exit statuses.
  signal(SIGCHLD, SIG_DFL);
  const pid_t parent = request.shielded && !adopts ? ForkBehindShield(host) : host;
  UniqueFd signals = ListenForSignals();
  // If the parent died before PR_SET_PDEATHSIG was set, no signal will come, so check now.
  if (!signals.valid() || getppid() != parent) return 1;
  Keeper(parent, UniqueFd(control), std::move(signals), std::move(request),
         {adopts ? number(3) : 0, UniqueFd(to_child)})
      .Run();
  return 0;
}

}  // namespace
}  // namespace spotter::internal

int main(int argc, char** argv) { return spotter::internal::Main(argc, argv); }
