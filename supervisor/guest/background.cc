#include "supervisor/guest/background.h"

#include <pthread.h>

#include <condition_variable>
#include <csignal>
#include <deque>
#include <functional>
#include <mutex>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/status_macros.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/fork.h"

namespace spotter::internal {
namespace {

// Starts a thread that blocks signals, so that the host's threads get them. `name` has at most 15
// characters. `body` must own all that it uses, because the thread may be detached.
absl::StatusOr<std::thread> StartThread(const char* name, std::function<void()> body) {
  sigset_t blocked;
  sigset_t previous;
  sigfillset(&blocked);
  // Faults stay unblocked, because a blocked one kills the host without running its crash handler.
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  const absl::Cleanup restore = [&] { pthread_sigmask(SIG_SETMASK, &previous, nullptr); };
  try {
    std::thread thread(std::move(body));
    pthread_setname_np(thread.native_handle(), name);
    return thread;
  } catch (const std::system_error& error) {
    return SystemError(ServiceError::NO_PHASE, "start a thread", error.code().value());
  }
}

}  // namespace

class Background::Mailbox {
 public:
  // An empty function ends Run().
  void Post(absl::AnyInvocable<void()> letter) {
    const std::scoped_lock lock(mutex_);
    letters_.push_back(std::move(letter));
    arrived_.notify_one();
  }

  void Run() {
    while (absl::AnyInvocable<void()> letter = Take()) letter();
  }

 private:
  absl::AnyInvocable<void()> Take() {
    std::unique_lock lock(mutex_);
    arrived_.wait(lock, [&] { return !letters_.empty(); });
    absl::AnyInvocable<void()> letter = std::move(letters_.front());
    letters_.pop_front();
    return letter;
  }

  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<absl::AnyInvocable<void()>> letters_;
};

absl::StatusOr<std::shared_ptr<Background>> Background::Acquire() {
  struct Shared {
    std::mutex mutex;
    std::weak_ptr<Background> background;
  };
  auto& shared = PerProcess<Shared>();
  const std::scoped_lock lock(shared.mutex);
  if (std::shared_ptr<Background> current = shared.background.lock()) return current;

  ASSIGN_OR_RETURN(HostFd doorbell, HostFd::EventFd());
  const auto scheduler = std::make_shared<Scheduler>(std::move(doorbell));
  const auto mailbox = std::make_shared<Mailbox>();
  std::shared_ptr<Background> fresh(new Background(scheduler, mailbox));
  ASSIGN_OR_RETURN(fresh->event_thread_,
                   StartThread("spotter-events", [scheduler] { scheduler->Run(); }));
  ASSIGN_OR_RETURN(fresh->callback_thread_,
                   StartThread("spotter-notify", [mailbox] { mailbox->Run(); }));
  shared.background = fresh;
  return fresh;
}

Background::Background(std::shared_ptr<Scheduler> scheduler, std::shared_ptr<Mailbox> mailbox)
    : scheduler_(std::move(scheduler)), mailbox_(std::move(mailbox)) {}

Background::~Background() {
  scheduler_->Stop();
  mailbox_->Post(nullptr);
  for (std::thread* thread : {&callback_thread_, &event_thread_}) {
    if (!thread->joinable()) continue;
    thread->get_id() == std::this_thread::get_id() ? thread->detach() : thread->join();
  }
}

void Background::PostCallback(absl::AnyInvocable<void()> callback) const {
  mailbox_->Post(std::move(callback));
}

}  // namespace spotter::internal
