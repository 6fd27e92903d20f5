#include "supervisor/guest/scheduler.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <cerrno>
#include <iterator>
#include <utility>

#include "supervisor/error/errors.h"

namespace spotter::internal {
namespace {

// Mapping a stack takes longer than a call, so up to this many finished tasks are kept for reuse.
constexpr size_t kIdleTasks = 256;

constinit thread_local Task* current_task = nullptr;

}  // namespace

Task* Task::Current() { return current_task; }

int Task::Poll(std::span<pollfd> fds, absl::Duration timeout) {
  fds_ = fds;
  deadline_ = Deadline(timeout);
  ready_ = 0;
  fiber_->Yield();
  fds_ = {};
  return ready_;
}

void Task::Wake() {
  if (!woken_.exchange(true)) scheduler_.WakeLoop();
}

void Task::Interrupt() {
  interrupted_ = true;
  Wake();
}

absl::Status Scheduler::Spawn(absl::AnyInvocable<void()> body) {
  std::unique_lock lock(mutex_);
  std::unique_ptr<Task> task;
  if (!idle_.empty()) {
    task = std::move(idle_.back());
    idle_.pop_back();
  } else if (std::unique_ptr<Fiber> fiber = Fiber::Create()) {
    task.reset(new Task(*this, std::move(fiber)));
  } else {
    return SystemError(ServiceError::NO_PHASE, "map a stack", errno);
  }
  task->fiber_->Assign(std::move(body));
  task->interrupted_ = false;
  task->woken_ = true;
  arriving_.push_back(std::move(task));
  if (arriving_.size() == 1 && mode_ == kOwnThread) WakeLoop();
  return absl::OkStatus();
}

void Scheduler::Run() {
  while (AcceptNewTasks()) {
    ResumeDueTasks();
    PollTasks();
  }
}

void Scheduler::RunAll() {
  AcceptNewTasks();
  ResumeDueTasks();
  while (!running_.empty()) {
    PollTasks();
    ResumeDueTasks();
  }
}

void Scheduler::CancelAll() {
  AcceptNewTasks();
  for (const std::unique_ptr<Task>& task : running_) task->Interrupt();
  RunAll();
}

void Scheduler::Stop() {
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  WakeLoop();
}

void Scheduler::WakeLoop() const { eventfd_write(wake_fd_.get(), 1); }

bool Scheduler::AcceptNewTasks() {
  const std::scoped_lock lock(mutex_);
  std::ranges::move(arriving_, std::back_inserter(running_));
  arriving_.clear();
  return !stopping_ || !running_.empty();
}

void Scheduler::ResumeDueTasks() {
  for (std::unique_ptr<Task>& task : running_) {
    const bool woken = task->woken_.exchange(false);
    if (!woken && task->ready_ == 0 && task->deadline_.remaining() > absl::ZeroDuration()) continue;
    current_task = task.get();
    const bool finished = task->fiber_->Resume();
    current_task = nullptr;
    if (!finished) continue;
    const std::scoped_lock lock(mutex_);
    if (idle_.size() < kIdleTasks) idle_.push_back(std::move(task));
    task = nullptr;
    if (stopping_) WakeLoop();
  }
  std::erase(running_, nullptr);
}

// Waits for any task's descriptor or deadline. A descriptor that several tasks share is listed only
// once, because ppoll() rejects more entries than RLIMIT_NOFILE.
void Scheduler::PollTasks() {
  fds_ = {{wake_fd_.get(), POLLIN}};
  absl::Duration timeout = Heartbeat::Slice(absl::InfiniteDuration());
  for (const std::unique_ptr<Task>& task : running_) {
    timeout = std::min(timeout, task->deadline_.remaining());
    for (const pollfd& wanted : task->fds_) {
      if (wanted.fd < 0) continue;
      if (wanted.fd >= std::ssize(places_)) places_.resize(wanted.fd + 1);
      size_t& place = places_[wanted.fd];
      if (place >= fds_.size() || fds_[place].fd != wanted.fd) {
        place = fds_.size();
        fds_.push_back({wanted.fd});
      }
      fds_[place].events = static_cast<int16_t>(fds_[place].events | wanted.events);
    }
  }
  // A poll uses CPU time that the services need, so with more tasks the spinner polls less often.
  const size_t yields = (running_.size() / 2) + 1;
  if (spinner_.Poll(fds_, timeout, yields) <= 0) return Heartbeat::Beat();

  if (eventfd_t count = 0; fds_.front().revents) eventfd_read(wake_fd_.get(), &count);
  for (const std::unique_ptr<Task>& task : running_) {
    for (pollfd& wanted : task->fds_) {
      const int events = wanted.fd < 0 ? 0 : fds_[places_[wanted.fd]].revents;
      wanted.revents =
          static_cast<int16_t>(events & (wanted.events | POLLERR | POLLHUP | POLLNVAL));
      task->ready_ += wanted.revents != 0;
    }
  }
}

}  // namespace spotter::internal
