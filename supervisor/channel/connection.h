#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "proto/frame.h"
#include "supervisor/channel/channel.h"
#include "supervisor/process/process_tree.h"
#include "supervisor/report/witness.h"

namespace spotter::internal {

// A service's processes and the way to reach it. Turns whatever goes wrong into a ServiceError.
//
// A failure that leaves the service's state unknown is fatal: the processes are killed, and every
// later call gives that first error. Thread-safe once Open() has been called.
class Connection {
 public:
  // Where in a service's life something happened.
  struct CallSite {
    ServiceError::Phase phase;
    // Ends a summary: "during Step".
    std::string when;
    std::string_view method;
    // Gets the last word on each error, if it is set. A fatal one comes here only once.
    std::function<void(ServiceError& error, bool fatal)> annotate;
  };

  // `name` starts each summary. `context` holds the command and placement for each error.
  Connection(std::string name, ServiceError context, std::unique_ptr<ProcessTree> service,
             Witness witness);
  // For a service that someone else runs.
  explicit Connection(std::string name) : name_(std::move(name)) {}

  const std::string& name() const { return name_; }
  ProcessTree* service() const { return service_.get(); }
  const Witness* witness() const { return witness_.get(); }
  ProcessTree* bridge() const { return bridge_.get(); }
  void SetBridge(std::unique_ptr<ProcessTree> bridge) { bridge_ = std::move(bridge); }
  void Open(HostFd offered) { channel_ = std::make_unique<Channel>(std::move(offered)); }

  // Why a call must not be sent, or OK. Such an error costs the service nothing.
  absl::Status CheckSendable(std::string_view request, const CallSite& site,
                             const Deadline& deadline) const;

  // Returns the reply's bytes.
  absl::StatusOr<std::string> Call(frames::Method method, std::string_view request,
                                   const CallSite& site, const Deadline& deadline);

  // OK while the service lives. Never waits for it.
  absl::Status Check(const CallSite& idle);

  // The fatal error, if one has been found.
  absl::Status failure();

  // SIGTERM, then SIGKILL. An error if it took SIGKILL, or the service crashed on its way out.
  absl::Status Stop(absl::Duration grace, const CallSite& site);

  // Waits for `fd`. Fails, without a ServiceError, if the deadline or the service ends first.
  absl::Status Await(int fd, int events, const Deadline& deadline) const;

  // Fatal: explains an error of Await() or of the frame transport.
  absl::Status FailTransport(const absl::Status& failure, const CallSite& site,
                             const Deadline& deadline);

  // Fatal. `what` follows the service's name in the summary.
  absl::Status Fail(ServiceError::Cause cause, std::string_view what, const CallSite& site,
                    std::string_view hint);

  // Fatal: a reply arrived whole, but breaks the protocol as `what` says.
  absl::Status FailBadReply(const CallSite& site,
                            std::string_view what = "a reply that cannot be parsed");

 private:
  absl::Status FailLostPeer(std::string_view detail, const CallSite& site);
  // Makes the error that the caller gets.
  absl::Status Finish(ServiceError error, const CallSite& site, bool fatal) const;
  // Kills the processes and records what `diagnose` says, unless another error came first.
  // Returns whichever did.
  absl::Status Record(absl::FunctionRef<ServiceError()> diagnose, const CallSite& site);

  const std::string name_;
  const ServiceError context_;
  const std::unique_ptr<ProcessTree> service_;
  const std::unique_ptr<Witness> witness_;
  std::unique_ptr<ProcessTree> bridge_;
  std::unique_ptr<Channel> channel_;
  mutable ShortWaits waits_;

  Mutex mutex_;
  absl::Status failure_;
};

}  // namespace spotter::internal
