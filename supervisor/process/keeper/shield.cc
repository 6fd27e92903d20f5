#include "supervisor/process/keeper/shield.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "supervisor/process/keeper/keeper.h"
#include "supervisor/process/keeper/process_table.h"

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
  while (getppid() == host && waitpid(keeper, nullptr, WNOHANG) == 0) {
    if (sigwaitinfo(&signals, nullptr) == SIGTERM) kill(keeper, SIGTERM);
  }
  _exit(0);
}

}  // namespace spotter::internal
