#include "supervisor/guest/background.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <utility>

#include "base/status_macros.h"
#include "supervisor/guest/fork.h"

namespace spotter::internal {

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
  ASSIGN_OR_RETURN(GuestThread events,
                   GuestThread::Start("spotter-events", [scheduler] { scheduler->Run(); }));
  fresh->event_thread_.emplace(std::move(events));
  ASSIGN_OR_RETURN(GuestThread callbacks,
                   GuestThread::Start("spotter-notify", [mailbox] { mailbox->Run(); }));
  fresh->callback_thread_.emplace(std::move(callbacks));
  shared.background = fresh;
  return fresh;
}

Background::Background(std::shared_ptr<Scheduler> scheduler, std::shared_ptr<Mailbox> mailbox)
    : scheduler_(std::move(scheduler)), mailbox_(std::move(mailbox)) {}

Background::~Background() {
  scheduler_->Stop();
  mailbox_->Post(nullptr);
}

void Background::PostCallback(absl::AnyInvocable<void()> callback) const {
  mailbox_->Post(std::move(callback));
}

}  // namespace spotter::internal
