#include "supervisor/guest/request_queue.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <exception>
#include <list>
#include <mutex>
#include <new>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/background.h"
#include "supervisor/guest/log.h"
#include "supervisor/guest/sync.h"

namespace spotter::internal {
namespace {

// How many callbacks this thread is inside. A callback that waits for a request must run that
// request's callback itself.
constinit thread_local int callback_depth = 0;

void RunUsersCode(absl::AnyInvocable<void()> callback) {
  ++callback_depth;
  try {
    if (callback) callback();
  } catch (const std::exception& error) {
    Log(LogLevel::kWarning, absl::StrCat("a request's callback threw: ", error.what()));
  } catch (...) {
    Log(LogLevel::kWarning, "a request's callback threw");
  }
  // Destroy the callback before leaving it: its captures may own the object that it was called for.
  callback = nullptr;
  --callback_depth;
}

// Runs `job` on this thread, when no task can be started for it. A job that another job submits is
// queued until that one returns, so a long chain does not deepen the stack.
void RunHere(absl::AnyInvocable<void()> job) {
  static thread_local std::deque<absl::AnyInvocable<void()>>* backlog = nullptr;
  if (backlog) return backlog->push_back(std::move(job));
  std::deque<absl::AnyInvocable<void()>> jobs;
  jobs.push_back(std::move(job));
  for (backlog = &jobs; !jobs.empty(); jobs.pop_front()) jobs.front()();
  backlog = nullptr;
}

absl::Status Refusal(ServiceError::Cause cause, std::string_view why) {
  return ToStatus(NewError(ServiceError::CALL, cause, absl::StrCat("the request ", why)));
}

}  // namespace

// What a queue shares with its requests, which may outlive it.
class RequestQueue::Core {
 public:
  using Lock = std::unique_lock<std::mutex>;

  explicit Core(Order order) : order(order) {}

  const Order order;
  const ForkMark mark;
  // The size of `pending`, for a look without the lock.
  std::atomic<size_t> count = 0;

  // The mutex guards the members below, and every Operation.
  std::mutex mutex;
  Condition changed;
  // The requests that are not complete, oldest first.
  std::list<std::shared_ptr<Operation>> pending;
  // The queue holds the threads from its first request to its shutdown, to avoid restarting them.
  std::shared_ptr<Background> background;
  bool closed = false;
};

// One request. The table gives its stages, and who ends each:
//
//   kQueued     whoever finds that its turn has come
//   kWorking    its task, or if there can be none, whoever began it
//   kFinished   the callback thread, or a callback that waits for it. With no callback, its task
//   kCalling    whoever ended kFinished
//   kComplete
class RequestQueue::Operation final : public Ticket,
                                      public std::enable_shared_from_this<Operation> {
 public:
  using Lock = Core::Lock;

  Operation(std::shared_ptr<Core> core, Parts parts)
      : core_(std::move(core)), parts_(std::move(parts)) {}

  void Enqueue(absl::Status refusal, bool queue_holds_threads) {
    Lock lock(core_->mutex);
    if (core_->closed) refusal.Update(Refusal(ServiceError::CLOSED, "came after the close"));
    background_ = core_->background;
    if (!background_) {
      absl::StatusOr<std::shared_ptr<Background>> acquired = Background::Acquire();
      refusal.Update(acquired.status());
      background_ = std::move(acquired).value_or(nullptr);
      if (queue_holds_threads) core_->background = background_;
    }
    refusal_ = std::move(refusal);
    place_ = core_->pending.insert(core_->pending.end(), shared_from_this());
    if (++core_->count == 1 || core_->order == kAllAtOnce) Begin(lock);
  }

  bool Await(absl::Duration timeout) override {
    if (core_->mark.inherited()) return true;
    if (stage_ == kComplete || timeout <= absl::ZeroDuration()) return stage_ == kComplete;
    const Deadline deadline(timeout);
    Lock lock(core_->mutex);
    if (callback_depth == 0)
      return core_->changed.Await(lock, [&] { return stage_ == kComplete; }, deadline);

    // This thread is the one that would run the callbacks, so it moves things on itself.
    while (stage_ != kComplete && !called_by_this_thread()) {
      const std::shared_ptr<Operation> next =
          core_->order == kInTurn ? FirstToWaitFor(*core_) : shared_from_this();
      const Stage stage = next->stage_;
      if (stage == kQueued) {
        next->Begin(lock);
      } else if (stage == kFinished) {
        next->CallBack(lock);
      } else if (!core_->changed.Await(lock, [&] { return next->stage_ != stage; }, deadline)) {
        break;
      }
    }
    return stage_ == kComplete;
  }

  void Cancel() override {
    if (core_->mark.inherited()) return;
    const Lock lock(core_->mutex);
    CancelLocked();
  }

  absl::Status CheckInherited() const override {
    return core_->mark.inherited() && stage_ < kFinished ? InheritedError("request")
                                                         : absl::OkStatus();
  }

  void CancelLocked() {
    if (task_) return task_->Interrupt();
    refusal_.Update(Refusal(ServiceError::CANCELLED, "was cancelled before it began"));
  }

  // The oldest request that this thread can wait for, or null.
  static std::shared_ptr<Operation> FirstToWaitFor(const Core& core) {
    const auto found = std::ranges::find_if_not(core.pending, &Operation::called_by_this_thread);
    return found == core.pending.end() ? nullptr : *found;
  }

 private:
  enum Stage { kQueued, kWorking, kFinished, kCalling, kComplete };

  bool called_by_this_thread() const {
    return stage_ == kCalling && callback_depth > 0 && caller_ == std::this_thread::get_id();
  }

  // Begin(), Work() and CallBack() may release the lock for a while.

  void Begin(Lock& lock) {
    stage_ = kWorking;
    const auto work = [self = shared_from_this()] {
      Lock own_lock(self->core_->mutex);
      self->Work(own_lock);
    };
    if (background_) {
      const absl::Status spawned = background_->scheduler().Spawn(work);
      if (spawned.ok()) return;
      refusal_.Update(spawned);
    }
    lock.unlock();
    RunHere(work);
    lock.lock();
  }

  void Work(Lock& lock) {
    const absl::Status refusal = refusal_;
    if (refusal.ok()) task_ = Task::Current();
    lock.unlock();
    std::exchange(parts_.work, nullptr)(refusal);
    lock.lock();
    task_ = nullptr;
    stage_ = kFinished;
    if (!parts_.callback || !background_) return CallBack(lock);
    core_->changed.NotifyAll();
    background_->PostCallback([self = shared_from_this()] {
      Lock own_lock(self->core_->mutex);
      if (self->stage_ == kFinished) self->CallBack(own_lock);
    });
  }

  void CallBack(Lock& lock) {
    stage_ = kCalling;
    std::shared_ptr<Background> background = std::move(background_);
    if (parts_.callback) caller_ = std::this_thread::get_id();
    lock.unlock();
    if (parts_.callback) RunUsersCode(std::move(parts_.callback));
    // Release the threads before the request completes, so that its owner is the one to join them.
    background = nullptr;
    lock.lock();

    stage_ = kComplete;
    core_->pending.erase(place_);
    --core_->count;
    core_->changed.NotifyAll();
    if (core_->pending.empty()) return;
    const std::shared_ptr<Operation> next = core_->pending.front();
    if (next->stage_ == kQueued) next->Begin(lock);
  }

  const std::shared_ptr<Core> core_;
  Parts parts_;
  std::atomic<Stage> stage_ = kQueued;
  // Why the call will not be made.
  absl::Status refusal_;
  Task* task_ = nullptr;
  std::thread::id caller_;
  std::list<std::shared_ptr<Operation>>::iterator place_;
  std::shared_ptr<Background> background_;
};

namespace {

// The handle of a request that belongs to no queue. It ends the threads, if it is their last user.
class LoneTicket final : public Ticket {
 public:
  LoneTicket(std::shared_ptr<Ticket> request, std::shared_ptr<Background> background)
      : request_(std::move(request)), background_(std::move(background)) {}
  ~LoneTicket() override {
    if (mark_.inherited()) Abandon(new (std::nothrow) std::shared_ptr(std::move(background_)));
  }

  bool Await(absl::Duration timeout) override { return request_->Await(timeout); }
  void Cancel() override { request_->Cancel(); }
  absl::Status CheckInherited() const override { return request_->CheckInherited(); }

 private:
  const ForkMark mark_;
  const std::shared_ptr<Ticket> request_;
  std::shared_ptr<Background> background_;
};

}  // namespace

RequestQueue::RequestQueue(Order order) : core_(std::make_shared<Core>(order)) {}

// NOLINTNEXTLINE(bugprone-exception-escape): what a callback throws is caught where it is called.
RequestQueue::~RequestQueue() {
  if (core_->mark.inherited()) Abandon(new (std::nothrow) std::shared_ptr(core_));
  Shutdown();
}

std::shared_ptr<Ticket> RequestQueue::Enqueue(RequestQueue* queue, Parts parts) {
  const bool inherited = queue && queue->core_->mark.inherited();
  if (queue && !inherited) {
    auto operation = std::make_shared<Operation>(queue->core_, std::move(parts));
    operation->Enqueue(absl::OkStatus(), /*queue_holds_threads=*/true);
    return operation;
  }
  std::shared_ptr<Background> background = Background::Acquire().value_or(nullptr);
  auto operation =
      std::make_shared<Operation>(std::make_shared<Core>(kAllAtOnce), std::move(parts));
  operation->Enqueue(inherited ? InheritedError() : absl::OkStatus(),
                     /*queue_holds_threads=*/false);
  return std::make_shared<LoneTicket>(std::move(operation), std::move(background));
}

void RequestQueue::Drain() {
  if (core_->count == 0 || core_->mark.inherited()) return;
  // A callback may destroy this queue.
  const std::shared_ptr<Core> core = core_;
  while (true) {
    Core::Lock lock(core->mutex);
    const std::shared_ptr<Operation> oldest = Operation::FirstToWaitFor(*core);
    lock.unlock();
    if (!oldest) return;
    oldest->Await(absl::InfiniteDuration());
  }
}

absl::Status RequestQueue::RunTogether(int count, absl::FunctionRef<absl::Status(int)> job) {
  std::vector<Request<void>> requests;
  requests.reserve(count);
  for (int i = 0; i < count; ++i) requests.push_back(Submit<void>([job, i] { return job(i); }));
  absl::Status first_error;
  for (const Request<void>& request : requests) first_error.Update(request.Wait());
  return first_error;
}

void RequestQueue::CancelAll() {
  if (core_->mark.inherited()) return;
  Core::Lock lock(core_->mutex);
  for (const std::shared_ptr<Operation>& operation : core_->pending) operation->CancelLocked();
  lock.unlock();
  Drain();
}

void RequestQueue::Shutdown() {
  if (core_->mark.inherited()) return;
  const std::shared_ptr<Core> core = core_;
  Core::Lock lock(core->mutex);
  core->closed = true;
  lock.unlock();
  CancelAll();
  lock.lock();
  const std::shared_ptr<Background> background = std::move(core->background);
  lock.unlock();
}

}  // namespace spotter::internal
