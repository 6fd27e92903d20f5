#include "base/call_thread.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <array>
#include <system_error>

#include "absl/strings/str_cat.h"

namespace spotter::internal {
namespace {

constinit thread_local CallThread* current_thread = nullptr;

}  // namespace

CallThread::~CallThread() {
  Stop();
  if (own_thread_.joinable()) own_thread_.join();
}

std::shared_ptr<CallThread> CallThread::Current() {
  return current_thread ? current_thread->shared_from_this() : nullptr;
}

absl::Status CallThread::Run(absl::FunctionRef<void()> call) {
  std::unique_lock lock(mutex_);
  if (id_ == std::this_thread::get_id()) {
    lock.unlock();
    call();
    return absl::OkStatus();
  }
  if (id_ == std::thread::id()) {
    try {
      own_thread_ = std::thread([this] { Work(); });
    } catch (const std::system_error& error) {
      return absl::ResourceExhaustedError(absl::StrCat("cannot start a thread: ", error.what()));
    }
    id_ = own_thread_.get_id();
  }
  Job job{call};
  jobs_.push_back(&job);
  if (wake_fd_ >= 0) eventfd_write(wake_fd_, 1);
  changed_.notify_all();
  changed_.wait(lock, [&] { return job.done; });
  return absl::OkStatus();
}

bool CallThread::AwaitReadable(int fd, int wake_fd, Spinner& spinner) {
  std::array<pollfd, 2> fds{{{fd, POLLIN}, {wake_fd, POLLIN}}};
  std::unique_lock lock(mutex_);
  while (jobs_.empty() && !fds[0].revents) {
    wake_fd_ = wake_fd;
    lock.unlock();
    spinner.Poll(fds, absl::InfiniteDuration());
    if (eventfd_t count = 0; fds[1].revents) eventfd_read(wake_fd, &count);
    lock.lock();
    wake_fd_ = -1;
  }
  return jobs_.empty();
}

void CallThread::Work() {
  current_thread = this;
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return stopping_ || !jobs_.empty(); });
    if (jobs_.empty()) break;
    Job& job = *jobs_.front();
    jobs_.pop_front();
    lock.unlock();
    job.call();
    lock.lock();
    job.done = true;
    changed_.notify_all();
  }
  current_thread = nullptr;
}

void CallThread::Stop() {
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
}

}  // namespace spotter::internal
