#include "supervisor/process/keeper/shield.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/process_table.h"
#include "supervisor/process/keeper/keeper.h"

namespace spotter::internal {

pid_t ForkBehindShield(pid_t host) {
  const pid_t shield = getpid();
  const pid_t keeper = fork();
  if (keeper <= 0) return keeper == 0 ? shield : host;

  for (const int fd : ListNumberedEntries("/proc/self/fd")) close(fd);
  prctl(PR_SET_PDEATHSIG, kParentDeathSignal);
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGCHLD, SIGTERM, kParentDeathSignal}) sigaddset(&signals, number);
  int status = 0;
  while (getppid() == host && waitpid(keeper, &status, WNOHANG) == 0) {
    if (sigwaitinfo(&signals, nullptr) == SIGTERM) kill(keeper, SIGTERM);
  }
  // The host can see only how the shield ended, and needs to know whether the keeper was killed.
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) raise(SIGKILL);
  _exit(0);
}

}  // namespace spotter::internal
