#include "supervisor/process/keeper/launch.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "base/io.h"
#include "base/pass_fd.h"
#include "base/unique_fd.h"

namespace spotter::internal {
namespace {

// Sets the CPUs and the scheduling policy of process `pid`, or of this process if that is 0.
void Schedule(pid_t pid, const KeeperRequest& request) {
  std::array<cpu_set_t, 8> mask{};
  for (const int cpu : request.cpus) CPU_SET_S(cpu, sizeof mask, mask.data());
  if (!request.cpus.empty()) sched_setaffinity(pid, sizeof mask, mask.data());
  if (const sched_param none = {}; request.batch && sched_getscheduler(pid) == SCHED_OTHER)
    sched_setscheduler(pid, SCHED_BATCH, &none);
}

// Runs in the child, and returns only on failure.
StartReport::Outcome ExecProgram(const KeeperRequest& request, pid_t keeper) {
  setpgid(0, request.process_group);
  Schedule(0, request);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != keeper) _exit(1);

  // Reset all signals, because the host's ignored and blocked ones survive exec. The raw system
  // call is needed because glibc refuses to change the two signals that it reserves.
  const std::array<uint64_t, 4> default_action{};
  for (int number = 1; number < NSIG; ++number) {
    syscall(SYS_rt_sigaction, number, default_action.data(), nullptr, sizeof(uint64_t));
  }
  for (const int number : request.ignored_signals) signal(number, SIG_IGN);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);

  if (!request.directory.empty() && chdir(request.directory.c_str()) != 0) {
    return StartReport::kChdirFailed;
  }
  const std::vector<char*> argv = ToArgv(request.argv);
  const std::vector<char*> environment = ToArgv(request.environment);
  // A newly written program gives ETXTBSY while a fork of its writer still has it open. No event
  // reports when that ends, so retry.
  for (int tries_left = 20;; --tries_left) {
    execve(request.program.c_str(), argv.data(), environment.data());
    if (errno != ETXTBSY || tries_left == 0) return StartReport::kExecFailed;
    usleep(10'000);
  }
}

}  // namespace

StartReport LaunchProgram(const KeeperRequest& request, const std::array<int, 3>& stdio) {
  std::array<int, 2> ends;
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return {StartReport::kForkFailed, errno};
  const UniqueFd failures(ends[0]);
  UniqueFd child_end(ends[1]);

  const pid_t keeper = getpid();
  const pid_t pid = fork();
  if (pid < 0) return {StartReport::kForkFailed, errno};
  if (pid == 0) {
    for (int fd = 0; fd < std::ssize(stdio); ++fd) dup2(stdio[fd], fd);
    const StartReport::Outcome outcome = ExecProgram(request, keeper);
    WriteAll(child_end.get(), AsBytes(StartReport{outcome, errno}));
    _exit(1);
  }

  child_end.Reset();
  StartReport failure;
  if (!ReadExactly(failures.get(), &failure, sizeof failure)) return {.pid = pid};
  waitpid(pid, nullptr, 0);
  return failure;
}

StartReport AdoptChild(ForkedChild child, const KeeperRequest& request,
                       const std::array<int, 3>& stdio) {
  Schedule(child.pid, request);
  for (const int fd : {stdio[STDOUT_FILENO], stdio[STDERR_FILENO], request.passed_fd}) {
    if (!SendFd(child.socket.get(), fd)) return {StartReport::kForkFailed, errno};
  }
  if (!WriteAll(child.socket.get(), request.scratch)) return {StartReport::kForkFailed, errno};
  return {.pid = child.pid};
}

}  // namespace spotter::internal
