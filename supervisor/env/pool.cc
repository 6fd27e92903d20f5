#include "supervisor/env/pool.h"

#include <algorithm>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "supervisor/env/environment_impl.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/log.h"
#include "supervisor/guest/request_queue.h"
#include "supervisor/guest/scheduler.h"

namespace spotter {

using internal::EnvironmentImpl;
using internal::RequestQueue;
using internal::UsageError;

namespace {

constexpr int kMaxSize = 10'000;

// More starts at once would only slow each other, until they all timed out.
int StartsAtOnce() { return static_cast<int>(std::max(std::thread::hardware_concurrency(), 16U)); }

}  // namespace

class Pool::State {
 public:
  explicit State(std::shared_ptr<internal::Launcher> launcher) : launcher_(std::move(launcher)) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() { internal::LogFailure(Close()); }

  bool inherited() const { return mark_.inherited(); }
  int size() const { return static_cast<int>(environments_.size()); }
  Environment& environment(int slot) { return environments_[slot]; }

  absl::Status Fill(const PoolOptions& pool, const EpisodeOptions& episodes) {
    ASSIGN_OR_RETURN(internal::HostFd doorbell, internal::HostFd::EventFd());
    foreground_ = std::make_unique<internal::Scheduler>(std::move(doorbell),
                                                        internal::Scheduler::kCallersThread);
    const auto turns = pool.measure_alone ? std::make_shared<internal::DeviceTurns>() : nullptr;
    std::vector<std::optional<Environment>> slots(pool.size);
    // The tasks all run on one thread, so they share these variables with no lock.
    auto next = slots.begin();
    absl::Status failure;
    const absl::Status ran = requests_.RunTogether(std::min(pool.size, StartsAtOnce()), [&](int) {
      while (next != slots.end() && failure.ok()) {
        std::optional<Environment>& slot = *next++;
        absl::StatusOr<Environment> started = EnvironmentImpl::Start(launcher_, episodes, turns);
        failure.Update(started.status());
        if (started.ok()) slot = *std::move(started);
      }
      return absl::OkStatus();
    });
    for (std::optional<Environment>& slot : slots) {
      if (slot) environments_.push_back(*std::move(slot));
    }
    outstanding_.resize(size());
    RETURN_IF_ERROR(failure);
    RETURN_IF_ERROR(ran);
    return launcher_->KeepSpares(pool.spares);
  }

  template <typename T, typename Call>
  absl::StatusOr<std::vector<absl::StatusOr<T>>> CallAll(const Call& call) {
    RETURN_IF_ERROR(CheckOpen());
    if (const auto sent = std::ranges::find(outstanding_, true); sent != outstanding_.end())
      return StillOutstanding(sent - outstanding_.begin());
    std::vector<Request<T>> requests;
    requests.reserve(size());
    for (int slot = 0; slot < size(); ++slot) {
      EnvironmentImpl& impl = Idle(slot);
      requests.push_back(requests_.Submit<T>([&call, &impl, slot] { return call(impl, slot); }));
    }
    std::vector<absl::StatusOr<T>> results;
    results.reserve(size());
    for (const Request<T>& request : requests) results.push_back(std::move(request.Wait()));
    return results;
  }

  template <typename Call>
  absl::Status Send(int slot, Call call) {
    RETURN_IF_ERROR(CheckOpen());
    if (slot < 0 || slot >= size()) {
      return UsageError(absl::StrCat("there is no slot ", slot),
                        absl::StrCat("Choose from 0 to ", size() - 1, "."));
    }
    if (outstanding_[slot]) return StillOutstanding(slot);
    EnvironmentImpl& impl = Idle(slot);
    // The task queues the outcome itself, since a callback would cost a hand-over to another
    // thread.
    auto task = [this, slot, &impl, call = std::move(call)] {
      Outcome outcome{slot, call(impl)};
      const std::scoped_lock lock(mutex_);
      finished_.push_back(std::move(outcome));
      if (std::ssize(finished_) >= awaited_) arrived_.NotifyAll();
      return absl::OkStatus();
    };
    if (in_foreground_) {
      RETURN_IF_ERROR(foreground_->Spawn([task = std::move(task)] { task().IgnoreError(); }));
    } else if (const Request<void> request = requests_.Submit<void>(std::move(task));
               request.done()) {
      // A request that got no thread or stack has failed by now.
      RETURN_IF_ERROR(request.Wait());
    }
    outstanding_[slot] = true;
    ++outstanding_count_;
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Outcome>> Recv(int count, absl::Duration timeout) {
    RETURN_IF_ERROR(CheckOpen());
    if (count < 1 || count > outstanding_count_) {
      return UsageError(absl::StrCat("cannot receive ", count, " outcomes, with ",
                                     outstanding_count_, " outstanding"),
                        "Each Send() or SendReset() gives one.");
    }
    if (in_foreground_) foreground_->RunAll();
    std::unique_lock lock(mutex_);
    awaited_ = count;
    arrived_.Await(
        lock, [&] { return std::ssize(finished_) >= count; }, internal::Deadline(timeout));
    std::vector<Outcome> outcomes;
    for (; !finished_.empty() && std::ssize(outcomes) < count; finished_.pop_front()) {
      outstanding_[finished_.front().slot] = false;
      --outstanding_count_;
      outcomes.push_back(std::move(finished_.front()));
    }
    return outcomes;
  }

  bool SetForeground(bool wanted) {
    if (outstanding_count_ == 0) in_foreground_ = wanted;
    return in_foreground_;
  }

  absl::Status Close() {
    if (inherited()) return internal::InheritedError();
    if (std::exchange(closed_, true)) return absl::OkStatus();
    requests_.CancelAll();
    if (foreground_) foreground_->CancelAll();
    launcher_->StopSpares();
    for (Environment& each : environments_) each.impl_->requests_.Shutdown();
    absl::Status closed =
        requests_.RunTogether(size(), [&](int slot) { return environment(slot).impl_->Close(); });
    requests_.Shutdown();
    foreground_.reset();
    return closed;
  }

 private:
  absl::Status CheckOpen() const {
    if (inherited()) return internal::InheritedError();
    return closed_ ? internal::ClosedError("pool") : absl::OkStatus();
  }

  // Waits for the slot's own requests. It must run on the caller's thread, which may be the one
  // that runs their callbacks.
  EnvironmentImpl& Idle(int slot) {
    environment(slot).impl_->requests_.Drain();
    return *environment(slot).impl_;
  }

  static absl::Status StillOutstanding(int64_t slot) {
    return UsageError(absl::StrCat("the last outcome of slot ", slot, " has not been received"),
                      "Call Recv() first.");
  }

  const internal::ForkMark mark_;
  const std::shared_ptr<internal::Launcher> launcher_;
  std::vector<Environment> environments_;
  // For each slot, whether it has been sent a call whose outcome has not been received.
  std::vector<bool> outstanding_;
  int outstanding_count_ = 0;
  bool closed_ = false;
  // Runs the calls that are sent while `in_foreground_` is true. See internal::SetForeground().
  std::unique_ptr<internal::Scheduler> foreground_;
  bool in_foreground_ = false;

  std::mutex mutex_;
  internal::Condition arrived_;
  std::deque<Outcome> finished_;
  // How many outcomes Recv() waits for. Waking it for fewer would only take a CPU from a service.
  int awaited_ = 0;

  RequestQueue requests_{RequestQueue::kAllAtOnce};
};

absl::StatusOr<Pool> Pool::Create(const EnvironmentSpec& spec, const PoolOptions& pool,
                                  const ServiceOptions& options, const EpisodeOptions& episodes) {
  if (pool.size < 1 || pool.size > kMaxSize || pool.spares < 0 || pool.spares > kMaxSize) {
    return UsageError(absl::StrCat("a pool takes from 1 to ", kMaxSize,
                                   " environments, and from 0 to as many spares"));
  }
  ServiceOptions each = options;
  if (spec.address.empty() && !pool.every_cpu)
    each.resources.siblings = std::max(each.resources.siblings, pool.size);
  // Slots on different kinds of device would give rewards on different scales.
  if (spec.address.empty() && pool.size > 1 && each.resources.when_full == WhenFull::kFallBack)
    each.resources.when_full = WhenFull::kFail;
  ASSIGN_OR_RETURN(auto launcher, internal::Launcher::Create(spec, std::move(each)));
  Pool created(new State(std::move(launcher)));
  RETURN_IF_ERROR(created.state_->Fill(pool, episodes));
  return created;
}

Pool::Pool(State* state) : state_(state) {}
Pool::Pool(Pool&&) noexcept = default;
Pool& Pool::operator=(Pool&&) noexcept = default;
Pool::~Pool() = default;

int Pool::size() const { return state_->size(); }

Environment& Pool::operator[](int slot) { return state_->environment(slot); }

absl::StatusOr<std::vector<absl::StatusOr<Event>>> Pool::Reset(const EpisodeOptions& changes) {
  return state_->CallAll<Event>([&](EnvironmentImpl& impl, int slot) {
    if (!changes.seed) return impl.Reset(changes);
    EpisodeOptions own = changes;
    own.seed = *changes.seed + slot;
    return impl.Reset(own);
  });
}

absl::StatusOr<std::vector<absl::StatusOr<StepResult>>> Pool::Step(
    const std::vector<Action>& actions) {
  if (std::ssize(actions) != size()) {
    return UsageError(absl::StrCat("got ", actions.size(), " actions for a pool of ", size()),
                      "Give one for each slot, or use Send().");
  }
  return state_->CallAll<StepResult>(
      [&](EnvironmentImpl& impl, int slot) { return impl.Multistep({actions[slot]}); });
}

absl::Status Pool::Send(int slot, Action action) { return Send(slot, std::move(action), {}); }

absl::Status Pool::Send(int slot, Action action, StepOptions options) {
  // The action is moved and not copied, because copies slow a quick step.
  std::vector<Action> actions;
  actions.push_back(std::move(action));
  return state_->Send(
      slot, [actions = std::move(actions), options = std::move(options)](EnvironmentImpl& impl) {
        return impl.Multistep(actions, options);
      });
}

absl::Status Pool::SendReset(int slot, EpisodeOptions changes) {
  return state_->Send(
      slot, [changes = std::move(changes)](EnvironmentImpl& impl) -> absl::StatusOr<StepResult> {
        ASSIGN_OR_RETURN(Event first, impl.Reset(changes));
        return StepResult{.observation = std::move(first), .info = impl.reset_info()};
      });
}

absl::StatusOr<std::vector<Pool::Outcome>> Pool::Recv(int count, absl::Duration timeout) {
  return state_->Recv(count, timeout);
}

bool internal::SetForeground(Pool& pool, bool wanted) { return pool.state_->SetForeground(wanted); }

absl::Status Pool::Close() { return state_->Close(); }

}  // namespace spotter
