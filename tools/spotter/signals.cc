#include "tools/spotter/signals.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>

#include "base/status_macros.h"

namespace spotter::cli {
namespace {

std::atomic<bool> interrupted = false;
std::atomic<pid_t> forward_to = 0;
// The cancellation is never destroyed, since a signal can come at any time.
std::shared_ptr<Cancellation>* target = nullptr;

constinit std::vector<int> ignored;

void CancelOn(int signal) {
  struct sigaction action = {};
  action.sa_handler = [](int) {
    interrupted = true;
    (*target)->Cancel();
  };
  sigaction(signal, &action, nullptr);
}

}  // namespace

absl::StatusOr<std::shared_ptr<Cancellation>> CancelOnInterrupt() {
  for (int signal = 1; signal < SIGRTMIN; ++signal) {
    struct sigaction action = {};
    if (sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN)
      ignored.push_back(signal);
  }
  ASSIGN_OR_RETURN(std::shared_ptr<Cancellation> cancellation, Cancellation::Create());
  target = new std::shared_ptr<Cancellation>(cancellation);
  CancelOn(SIGINT);
  // The kernel spares PID 1 from a signal that has no handler, so `docker stop` would wait in vain.
  if (getpid() == 1) CancelOn(SIGTERM);
  return cancellation;
}

void AlsoCancelOn(int signal) {
  if (std::ranges::count(ignored, signal) == 0) CancelOn(signal);
}

const std::vector<int>& InheritedIgnoredSignals() { return ignored; }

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
