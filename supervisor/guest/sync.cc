#include "supervisor/guest/sync.h"

#include <condition_variable>

#include "supervisor/guest/scheduler.h"

namespace spotter::internal {

// Each waiter has its own condition variable: destroying a shared one can hang in a forked child.
struct Condition::Waiter {
  Task* task = Task::Current();
  std::condition_variable thread;
};

bool Condition::Await(std::unique_lock<std::mutex>& lock, absl::FunctionRef<bool()> ready,
                      const Deadline& deadline) {
  while (!ready()) {
    const absl::Duration remaining = Heartbeat::Slice(deadline.remaining());
    if (remaining == absl::ZeroDuration() || deadline.cancelled()) return false;
    Waiter waiter;
    waiters_.push_back(&waiter);
    if (waiter.task) {
      lock.unlock();
      waiter.task->Poll({}, remaining);
      lock.lock();
    } else if (waiter.thread.wait_for(lock, absl::ToChronoNanoseconds(remaining)) ==
               std::cv_status::timeout) {
      lock.unlock();
      Heartbeat::Beat();
      lock.lock();
    }
    std::erase(waiters_, &waiter);
  }
  return true;
}

void Condition::NotifyAll() {
  for (Waiter* waiter : waiters_) waiter->task ? waiter->task->Wake() : waiter->thread.notify_one();
}

Gate::Pass Gate::Enter(Mode mode, const Deadline& deadline) {
  std::unique_lock lock(mutex_);
  const auto has_room = [&] { return inside_ == 0 || (mode == kTogether && mode_ == kTogether); };
  if (!waiting_.empty() || !has_room()) {
    const auto place = waiting_.insert(waiting_.end(), mode);
    const bool entered =
        changed_.Await(lock, [&] { return place == waiting_.begin() && has_room(); }, deadline);
    waiting_.erase(place);
    // The next waiter may now be able to enter, either alongside this one or in its place.
    if (!entered || mode == kTogether) changed_.NotifyAll();
    if (!entered) return nullptr;
  }
  ++inside_;
  mode_ = mode;
  return Pass(this);
}

void Gate::Leave::operator()(Gate* gate) const {
  const std::scoped_lock lock(gate->mutex_);
  if (--gate->inside_ == 0) gate->changed_.NotifyAll();
}

}  // namespace spotter::internal
