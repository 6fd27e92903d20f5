#include "supervisor/process/keeper/keeper.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "base/io.h"
#include "supervisor/process/keeper/launch.h"
#include "supervisor/process/keeper/process_table.h"
#include "supervisor/process/keeper/scratch.h"

namespace spotter::internal {

using std::chrono::milliseconds;

Keeper::Keeper(pid_t host, UniqueFd control, UniqueFd signals, KeeperRequest request)
    : host_(host),
      control_(std::move(control)),
      signals_(std::move(signals)),
      request_(std::move(request)),
      leases_(request_.lease_fds.begin(), request_.lease_fds.end()),
      echo_(UniqueFd(request_.echo_fd)) {}

void Keeper::Run() {
  const StartReport report = Start();
  program_ = report.pid;
  WriteAll(control_.get(), AsBytes(report));
  // After the report, so that it delays no start.
  if (scratch_lock_.valid()) SweepScratch(request_.scratch);

  if (report.outcome == StartReport::kStarted) {
    while (HandleEvents()) continue;
    KillTree();
    leases_.clear();
    AwaitSecondStop();
  }
  if (scratch_lock_.valid()) RemoveScratch(request_.scratch);
}

StartReport Keeper::Start() {
  // The program gets these, and nobody must wait for us to close them too.
  const UniqueFd passed(request_.passed_fd);
  const UniqueFd in(request_.stdio_fds[0]);
  UniqueFd out(request_.stdio_fds[1]);
  UniqueFd err(request_.stdio_fds[2]);

  if (!request_.scratch.empty()) {
    scratch_lock_ = CreateScratch(request_.scratch, request_.scratch_entries);
    if (!scratch_lock_.valid()) return {StartReport::kScratchFailed, errno};
    watch_.Start(request_.scratch, UniqueFd(request_.watch_fd));
    stdout_.CopyTo(request_.scratch + kStdoutFile);
    stderr_.CopyTo(request_.scratch + kStderrFile);
  }
  if (!out.valid()) out = stdout_.OpenPipe();
  if (!err.valid()) err = stderr_.OpenPipe();
  if (!out.valid() || !err.valid()) return {StartReport::kForkFailed, errno};
  return LaunchProgram(request_, {in.get(), out.get(), err.get()});
}

bool Keeper::HandleEvents() {
  // As unsigned numbers, since -1 means for ever.
  int timeout_ms = static_cast<int>(
      std::min<unsigned>(watch_.timeout_ms(), program_ != 0 ? memory_.timeout_ms() : -1));
  if (grace_end_) {
    const auto left = std::chrono::ceil<milliseconds>(*grace_end_ - Clock::now()).count();
    if (left <= 0) return false;
    timeout_ms = static_cast<int>(std::min<int64_t>(left, 60'000));
  }
  std::array<pollfd, 6> fds{{{echo_.fd(), POLLOUT},
                             {stdout_.fd(), POLLIN},
                             {stderr_.fd(), POLLIN},
                             {watch_.listener_fd(), POLLIN},
                             {signals_.get(), POLLIN},
                             {control_.get(), POLLIN}}};
  poll(fds.data(), fds.size(), timeout_ms);
  const auto& [echo, out, err, listener, signals, control] = fds;
  if (echo.revents) echo_.WriteSome();
  if (out.revents) stdout_.Drain();
  if (err.revents) stderr_.Drain();
  if (signals.revents && !HandleSignal()) return false;
  // Any signal will do, since a needless look costs the host little.
  watch_.Update(signals.revents, listener.revents);
  if (control.revents && !HandleCommand()) return false;

  if (program_ != 0 && memory_.Update()) KillTree();
  const bool has_children = Reap(/*block=*/false);
  if (grace_end_) {
    if (has_children) AskChildrenToExit();
    return has_children;
  }
  if (program_ == 0) {
    KillTree();
    leases_.clear();
  }
  return true;
}

// The host may want evidence from the scratch directory.
void Keeper::AwaitSecondStop() {
  shutdown(control_.get(), SHUT_WR);
  std::array<pollfd, 2> fds{{{control_.get(), POLLIN}, {signals_.get(), POLLIN}}};
  while (stop_commanded_ && getppid() == host_ && poll(fds.data(), fds.size(), -1) > 0 &&
         !fds[0].revents) {
    HandleSignal();
  }
}

bool Keeper::HandleSignal() {
  signalfd_siginfo info = {};
  ReadExactly(signals_.get(), &info, sizeof info);
  // Job schedulers and `pkill` send this to every process that they find.
  if (info.ssi_signo == SIGTERM && !request_.host_handles_sigterm) BeginStopping(milliseconds(500));
  // A fork of the host can hold the control socket open, so its end cannot be relied on.
  return getppid() == host_;
}

bool Keeper::HandleCommand() {
  StopCommand stop;
  stop_commanded_ = !stop_commanded_ && ReadExactly(control_.get(), &stop, sizeof stop);
  if (!stop_commanded_ || stop.grace_ms <= 0) return false;
  BeginStopping(milliseconds(stop.grace_ms));
  return true;
}

void Keeper::BeginStopping(milliseconds grace) {
  if (!grace_end_) grace_end_ = Clock::now() + grace;
}

void Keeper::AskChildrenToExit() {
  for (const pid_t child : ListOwnChildren()) {
    const pid_t group = getpgid(child);
    if (!asked_to_exit_.insert(group == request_.process_group ? child : group).second) continue;
    // In this order. An exiting LeakSanitizer stops its own threads, and hangs if they are
    // continued.
    Signal(child, SIGCONT);
    Signal(child, SIGTERM);
  }
}

// A child's id and its group's cannot be reused before we reap it, so these signals never stray.
void Keeper::Signal(pid_t child, int signal) const {
  const pid_t group = getpgid(child);
  const bool shared = group <= 0 || group == getpgrp() || group == request_.process_group;
  kill(shared ? child : -group, signal);
}

// Each death hands us the next generation, however they have changed group or session.
void Keeper::KillTree() {
  if (!Reap(/*block=*/false)) return;
  forced_ = true;
  do {
    // Named too, so that a machine without /proc still loses the program's own group.
    if (program_ != 0) Signal(program_, SIGKILL);
    for (const pid_t child : ListOwnChildren()) Signal(child, SIGKILL);
  } while (Reap(/*block=*/true));
}

bool Keeper::Reap(bool block) {
  for (int flags = block ? 0 : WNOHANG;; flags = WNOHANG) {
    int wait_status = 0;
    const pid_t pid = waitpid(-1, &wait_status, flags);
    if (pid <= 0) return pid == 0;
    if (pid == program_) ReportExit(wait_status);
  }
}

void Keeper::ReportExit(int wait_status) {
  program_ = 0;
  // All that the program wrote is in the pipes. Their end may never come: others can hold them.
  stdout_.Drain();
  stderr_.Drain();
  echo_.Flush();
  const ExitReport report{
      .wait_status = wait_status,
      .forced = forced_ && WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGKILL,
      .stdout_bytes = static_cast<uint32_t>(stdout_.tail().size()),
      .stderr_bytes = static_cast<uint32_t>(stderr_.tail().size()),
      .excess_memory = memory_.excess()};
  // Small enough for the socket's buffer, so a host that is not reading cannot block us.
  // The host never reads the last byte, which keeps its socket readable for all its threads.
  WriteAll(control_.get(),
           std::string(AsBytes(report)).append(stdout_.tail()).append(stderr_.tail()) + '!');
}

}  // namespace spotter::internal
