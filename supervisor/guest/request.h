#pragma once

#include <memory>
#include <type_traits>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace spotter {
namespace internal {

class RequestQueue;

// A request, whatever its type.
class Ticket {
 public:
  virtual ~Ticket() = default;
  // Returns whether it is complete.
  virtual bool Await(absl::Duration timeout) = 0;
  virtual void Cancel() = 0;
  // CLOSED if a fork left it behind with no result.
  virtual absl::Status CheckInherited() const = 0;
};

}  // namespace internal

template <typename T>
using ResultOf = std::conditional_t<std::is_void_v<T>, absl::Status, absl::StatusOr<T>>;

// It may take the result, by moving from it.
template <typename T>
using Callback = absl::AnyInvocable<void(ResultOf<T>&)>;

// A call that runs in the background. Copies are handles to the same call, which goes on if they
// are all dropped.
//
// Its callback, if it was given one:
//  - runs exactly once and gets the result, whether that is a reply, an error, a timeout, a
//    cancellation or the closing of the object that the call was made on;
//  - has returned, and been destroyed, before anyone can see the request as complete;
//  - runs on the library's callback thread, perhaps before the call has returned its Request. If no
//    thread can be started, the result is SYSTEM and it runs on the caller's;
//  - runs with no lock held. It may make any call, wait on any request, and close or destroy the
//    object. While it runs, other callbacks wait, but calls and their deadlines do not;
//  - must end a chain of calls at CLOSED, or the closing never ends;
//  - may throw, which is logged and changes nothing.
//
// Thread-safe. In a forked child of the host, a request that was unfinished gives CLOSED.
template <typename T>
class Request {
 public:
  using Result = ResultOf<T>;

  // Never waits. False inside the request's own callback, as WaitFor() is.
  bool done() const { return WaitFor(absl::ZeroDuration()); }

  // Returns done(). If the time runs out, the call goes on.
  bool WaitFor(absl::Duration timeout) const { return ticket_->Await(timeout); }

  // The result, which lasts as long as any handle. Inside the request's own callback it returns at
  // once.
  Result& Wait() const {
    WaitFor(absl::InfiniteDuration());
    if (absl::Status closed = ticket_->CheckInherited(); !closed.ok())
      result_ = std::make_shared<Result>(std::move(closed));
    return *result_;
  }

  // Never waits. The result is CANCELLED, unless the call finishes first. A call that has reached
  // its service costs that process, as any cancellation does.
  void Cancel() const { ticket_->Cancel(); }

 private:
  friend internal::RequestQueue;
  Request(std::shared_ptr<internal::Ticket> ticket, std::shared_ptr<Result> result)
      : ticket_(std::move(ticket)), result_(std::move(result)) {}

  std::shared_ptr<internal::Ticket> ticket_;
  mutable std::shared_ptr<Result> result_;
};

}  // namespace spotter
