#pragma once

#include <memory>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "supervisor/guest/request.h"

namespace spotter::internal {

// The asynchronous calls of one object. It keeps the promises in request.h. Thread-safe. In a
// forked child, new requests give CLOSED and the rest does nothing.
class RequestQueue {
 public:
  enum Order {
    kAllAtOnce,
    // A request begins when the previous one is complete, or its callback waits for a later one.
    kInTurn,
  };

  explicit RequestQueue(Order order);
  RequestQueue(const RequestQueue&) = delete;
  RequestQueue& operator=(const RequestQueue&) = delete;
  ~RequestQueue();

  // Runs `work`, which returns the result, as a task.
  template <typename T, typename Work>
  Request<T> Submit(Work work, Callback<T> callback = nullptr) {
    return Package<T>(this, std::move(work), std::move(callback));
  }

  // Like Submit(), for a call that belongs to no object and so has no queue.
  template <typename T, typename Work>
  static Request<T> SubmitAlone(Work work, Callback<T> callback = nullptr) {
    return Package<T>(nullptr, std::move(work), std::move(callback));
  }

  // Returns once every request is complete, except those whose callbacks this thread is inside.
  void Drain();

  // Runs job(0) to job(count - 1) as tasks, which share one thread. Returns when all have, with the
  // first error.
  absl::Status RunTogether(int count, absl::FunctionRef<absl::Status(int)> job);

  // Cancels every request, and drains.
  void CancelAll();
  // Like CancelAll(), and also makes later requests fail with CLOSED.
  void Shutdown();

 private:
  struct Parts {
    // Sets the result: to its argument, if that is an error, and otherwise by making the call.
    absl::AnyInvocable<void(absl::Status refusal)> work;
    absl::AnyInvocable<void()> callback;
  };
  class Core;
  class Operation;

  template <typename T, typename Work>
  static Request<T> Package(RequestQueue* queue, Work work, Callback<T> callback) {
    using Result = ResultOf<T>;
    auto result = std::make_shared<Result>();
    Parts parts{[result, work = std::move(work)](absl::Status refusal) mutable {
      *result = refusal.ok() ? Result(work()) : Result(std::move(refusal));
    }};
    if (callback)
      parts.callback = [result, callback = std::move(callback)]() mutable { callback(*result); };
    return Request<T>(Enqueue(queue, std::move(parts)), std::move(result));
  }

  static std::shared_ptr<Ticket> Enqueue(RequestQueue* queue, Parts parts);

  const std::shared_ptr<Core> core_;
};

}  // namespace spotter::internal
