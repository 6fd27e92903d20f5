#include "tools/spotter/signals.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

#include "base/status_macros.h"

namespace spotter::cli {
namespace {

std::atomic<bool> interrupted = false;
std::atomic<pid_t> forward_to = 0;
// Never destroyed, since the signal can come at any time.
std::shared_ptr<Cancellation>* target = nullptr;

}  // namespace

absl::StatusOr<std::shared_ptr<Cancellation>> CancelOnInterrupt() {
  ASSIGN_OR_RETURN(std::shared_ptr<Cancellation> cancellation, Cancellation::Create());
  target = new std::shared_ptr<Cancellation>(cancellation);
  struct sigaction action = {};
  action.sa_handler = [](int) {
    interrupted = true;
    (*target)->Cancel();
  };
  sigaction(SIGINT, &action, nullptr);
  return cancellation;
}

bool WasInterrupted() { return interrupted; }

void ForwardSignals(pid_t pid) {
  forward_to = pid;
  struct sigaction action = {};
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  action.sa_sigaction = [](int signal, siginfo_t* info, void*) {
    const pid_t child = forward_to;
    // When a terminal hangs up, only its session's leader is told.
    const bool ours_alone = info->si_code <= 0 || (signal == SIGHUP && getsid(0) == getpid());
    if (child != 0 && ours_alone && info->si_pid != child) kill(child, signal);
  };
  for (const int signal :
       {SIGALRM, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH}) {
    // Under nohup, for one.
    if (struct sigaction before = {};
        sigaction(signal, nullptr, &before) == 0 && before.sa_handler == SIG_IGN)
      continue;
    sigaction(signal, &action, nullptr);
  }
}

void DieBy(int signal) {
  prctl(PR_SET_DUMPABLE, 0);
  std::signal(signal, SIG_DFL);
  raise(signal);
  _exit(128 + signal);
}

}  // namespace spotter::cli
