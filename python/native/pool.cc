#include "python/native/pool.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "python/native/environment.h"
#include "python/native/errors.h"
#include "python/native/options.h"
#include "supervisor/env/pool.h"
#include "supervisor/guest/log.h"
#include "supervisor/guest/wait.h"

namespace spotter::python {
namespace {

class PoolHandle {
 public:
  PoolHandle(Pool pool, std::shared_ptr<Cancellation> cancellation)
      : pool_(std::make_shared<Pool>(std::move(pool))), caller_(std::move(cancellation)) {
    for (int slot = 0; slot < pool_->size(); ++slot) {
      slots_.append(
          nb::cast(new EnvironmentHandle({pool_, &(*pool_)[slot]}), nb::rv_policy::take_ownership));
    }
  }

  nb::tuple slots() const { return nb::tuple(slots_); }

  void Send(int slot, nb::handle action, nb::handle timeout) {
    Action step = ReadAction(action);
    StepOptions options = ReadStepOptions(timeout);
    Start(slot, [&] { return pool_->Send(slot, std::move(step), std::move(options)); });
  }

  void SetForeground(bool wanted) {
    caller_.CheckIdle();
    in_foreground_ = internal::SetForeground(*pool_, wanted);
  }

  void SendReset(int slot, const nb::dict& choices) {
    const EpisodeOptions changes = ReadEpisodeOptions(choices);
    Start(slot, [&] { return pool_->SendReset(slot, changes); });
  }

  // In the background it waits only briefly, so that Python handles an interrupt between waits and
  // no step is cancelled. In the foreground, an interrupt cancels the calls that are still running.
  void Receive(int count, double seconds, nb::list& inbox) {
    if (!in_foreground_)
      return Collect(count, std::min(absl::Seconds(seconds), internal::Heartbeat::kInterval),
                     inbox);
    Outcomes outcomes;
    std::optional<nb::python_error> raised =
        caller_.RunInterruptibly([&] { outcomes = pool_->Recv(sent_); }, FlushLog);
    Deliver(std::move(outcomes), inbox);
    if (raised) throw std::move(*raised);
  }

  void Cancel(nb::list& inbox) {
    caller_.CheckIdle();
    if (sent_ == 0) return;
    caller_.cancellation()->Cancel();
    const absl::Cleanup resume = [&] { caller_.cancellation()->Reset(); };
    Collect(sent_, absl::InfiniteDuration(), inbox);
  }

  void Close() {
    if (caller_.inherited()) return;
    for (int slot = 0; slot < pool_->size(); ++slot) {
      if (CallerOf(slot).state() == Caller::State::kBlocked) CallerOf(slot).CheckIdle();
    }
    const absl::Status closed = caller_.Run([&] { return pool_->Close(); });
    for (int slot = 0; slot < pool_->size(); ++slot) CallerOf(slot).set_sent(false);
    sent_ = 0;
    internal::LogFailure(closed);
    FlushLog();
  }

 private:
  using Outcomes = absl::StatusOr<std::vector<Pool::Outcome>>;

  Caller& CallerOf(int slot) { return nb::cast<EnvironmentHandle&>(slots_[slot]).caller(); }

  // `send` never waits.
  void Start(int slot, absl::FunctionRef<absl::Status()> send) {
    caller_.CheckIdle();
    CallerOf(slot).CheckIdle();
    Unwrap(send());
    CallerOf(slot).set_sent(true);
    ++sent_;
  }

  void Collect(int count, absl::Duration timeout, nb::list& inbox) {
    Outcomes outcomes;
    caller_.Wait([&] { outcomes = pool_->Recv(count, timeout); });
    Deliver(std::move(outcomes), inbox);
  }

  // Outcomes go to the caller's list, where no exception can lose them.
  void Deliver(Outcomes outcomes, nb::list& inbox) {
    Unwrap(outcomes.status());
    for (const Pool::Outcome& outcome : *outcomes) CallerOf(outcome.slot).set_sent(false);
    sent_ -= static_cast<int>(outcomes->size());
    for (auto& [slot, result] : *outcomes) {
      inbox.append(nb::make_tuple(
          slot, result.ok() ? ToTuple(*std::move(result)) : ToException(result.status())));
    }
    FlushLog();
  }

  // `slots_` comes first, so that a slot is the pool's last owner and destroys it without the GIL.
  nb::list slots_;
  const std::shared_ptr<Pool> pool_;
  Caller caller_;
  int sent_ = 0;
  bool in_foreground_ = false;
};

}  // namespace

void BindPool(nb::module_& module) {
  nb::class_<PoolHandle> type(module, "Pool");
  type.def_static("make",
                  [](const nb::dict& options, const nb::dict& choices, int size, int spares) {
                    tasks::Arguments given = ReadOptions(options);
                    given.service.cancellation = Unwrap(Cancellation::Create());
                    const EpisodeOptions episodes = ReadEpisodeOptions(choices);
                    Pool made = Unwrap(Caller(given.service.cancellation).Run([&] {
                      return Pool::Create(given.spec, {size, spares}, given.service, episodes);
                    }));
                    return new PoolHandle(std::move(made), given.service.cancellation);
                  });
  type.def("slots", &PoolHandle::slots);
  type.def("send", &PoolHandle::Send, nb::arg(), nb::arg(), nb::arg().none());
  type.def("set_foreground", &PoolHandle::SetForeground);
  type.def("send_reset", &PoolHandle::SendReset);
  type.def("receive", &PoolHandle::Receive);
  type.def("cancel", &PoolHandle::Cancel);
  type.def("close", &PoolHandle::Close);
}

}  // namespace spotter::python
