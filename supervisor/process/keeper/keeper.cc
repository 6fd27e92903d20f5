#include "supervisor/process/keeper/keeper.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "base/io.h"
#include "base/process_table.h"
#include "supervisor/process/keeper/launch.h"
#include "supervisor/process/keeper/scratch.h"

namespace spotter::internal {

using std::chrono::milliseconds;

Keeper::Keeper(pid_t host, UniqueFd control, UniqueFd signals, KeeperRequest request,
               ForkedChild forked)
    : host_(host),
      control_(std::move(control)),
      signals_(std::move(signals)),
      request_(std::move(request)),
      forked_(std::move(forked)),
      leases_(request_.lease_fds.begin(), request_.lease_fds.end()),
      echo_(UniqueFd(request_.echo_fd)) {}

void Keeper::Run() {
  const StartReport report = Start();
  program_ = report.pid;
  WriteAll(control_.get(), AsBytes(report));
  // Sweep after sending the report, so that the sweep does not delay the start.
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
  // The program inherits these descriptors. Our copies close on return, so that peers can see EOF.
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
  const std::array stdio = {in.get(), out.get(), err.get()};
  return forked_.pid ? AdoptChild(std::move(forked_), request_, stdio)
                     : LaunchProgram(request_, stdio);
}

bool Keeper::HandleEvents() {
  // Compare the timeouts as unsigned, so that -1 (no limit) is the largest.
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
  // Treat any signal as a change in the directory, because a needless check costs the host little.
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

// Tells the host that the tree is gone, and waits while it reads the scratch directory.
void Keeper::AwaitSecondStop() {
  WriteAll(control_.get(), kMilestone);
  std::array<pollfd, 2> fds{{{control_.get(), POLLIN}, {signals_.get(), POLLIN}}};
  while (stop_commanded_ && getppid() == host_ && poll(fds.data(), fds.size(), -1) > 0 &&
         !fds[0].revents) {
    HandleSignal();
  }
}

bool Keeper::HandleSignal() {
  signalfd_siginfo info = {};
  ReadExactly(signals_.get(), &info, sizeof info);
  // Job schedulers and `pkill` send SIGTERM to every process that they find, the keeper included.
  if (info.ssi_signo == SIGTERM && !request_.host_handles_sigterm) BeginStopping(milliseconds(500));
  // A new parent means that the host died. Its socket is no guide: a fork of it may hold that open.
  return getppid() == host_;
}

bool Keeper::HandleCommand() {
  StopCommand stop;
  stop_commanded_ = !stop_commanded_ && ReadExactly(control_.get(), &stop, sizeof stop);
  if (stop_commanded_ && stop.grace_ms == StopCommand::kKeepAsTemplate) {
    stop_commanded_ = false;
    leases_.clear();
    memory_ = MemoryWatch(/*limit=*/0);
    return true;
  }
  if (!stop_commanded_ || stop.grace_ms <= 0) return false;
  BeginStopping(milliseconds(stop.grace_ms));
  return true;
}

void Keeper::BeginStopping(milliseconds grace) {
  strays_.Note();
  if (!grace_end_) grace_end_ = Clock::now() + grace;
}

std::vector<pid_t> Keeper::Children() const {
  std::vector<pid_t> children = ListOwnChildren();
  // The list lacks even the program if /proc is missing, or is another PID namespace's.
  if (program_ != 0 && std::ranges::count(children, program_) == 0) children.push_back(program_);
  return children;
}

void Keeper::AskChildrenToExit() {
  for (const pid_t child : Children()) {
    const pid_t group = getpgid(child);
    if (!asked_to_exit_.insert(group == request_.process_group ? child : group).second) continue;
    // SIGCONT must come first: LeakSanitizer stops its threads at exit, and hangs if they are
    // resumed.
    Signal(child, SIGCONT);
    Signal(child, SIGTERM);
  }
}

// A child's id and its group's id cannot be reused until we reap it, so no other process is hit.
void Keeper::Signal(pid_t child, int signal) const {
  const pid_t group = getpgid(child);
  const bool shared = group <= 0 || group == getpgrp() || group == request_.process_group;
  kill(shared ? child : -group, signal);
}

// Kills one generation at a time. As a subreaper we adopt each dead child's own children, even
// those in another group or session.
void Keeper::KillTree() {
  strays_.Note();
  for (bool has_children = Reap(/*block=*/false); has_children;
       has_children = Reap(/*block=*/true)) {
    forced_ = true;
    for (const pid_t child : Children()) Signal(child, SIGKILL);
  }
  strays_.Kill();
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
  // The program's output is already in the pipes. Do not wait for EOF: descendants may hold them.
  stdout_.Drain();
  stderr_.Drain();
  echo_.Flush();
  const ExitReport report{
      .wait_status = wait_status,
      .forced = forced_ && WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGKILL,
      .stdout_bytes = static_cast<uint32_t>(stdout_.tail().size()),
      .stderr_bytes = static_cast<uint32_t>(stderr_.tail().size()),
      .excess_memory = memory_.excess()};
  // The report fits in the socket's buffer, so this cannot block even if the host is not reading.
  WriteAll(control_.get(),
           std::string(AsBytes(report)).append(stdout_.tail()).append(stderr_.tail()) + kMilestone);
}

}  // namespace spotter::internal
