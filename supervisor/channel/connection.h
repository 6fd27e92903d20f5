#pragma once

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

// Says where in a service's life an operation takes place. The operation's errors quote it.
struct CallSite {
  ServiceError::Phase phase;
  // The words that end an error's summary, such as "during Step".
  std::string when;
  std::string_view method;
  // The call has a timeout of its own, in place of the service's call timeout.
  bool has_own_timeout = false;
  // Set by Connection for the one operation that first found a fatal error.
  bool found_death = false;
};

// A service's processes and the way to reach it. Turns whatever goes wrong into a ServiceError.
//
// A failure that leaves the service's state unknown is fatal: the processes are killed, and every
// later call gives that first error. Thread-safe once Open() has been called.
class Connection {
 public:
  // `name` starts each summary. `context` holds the command and placement for each error.
  Connection(std::string name, ServiceError context, std::unique_ptr<ProcessTree> service,
             Witness witness);
  // Makes a connection for a service that someone else runs.
  explicit Connection(std::string name) : name_(std::move(name)) {}

  const std::string& name() const { return name_; }
  ProcessTree* service() const { return service_.get(); }
  const Witness* witness() const { return witness_.get(); }
  void SetBridge(std::unique_ptr<ProcessTree> bridge) { bridge_ = std::move(bridge); }
  void Open(HostFd offered) { channel_ = std::make_unique<Channel>(std::move(offered)); }
  // A template takes no calls. Its socket goes in the Launch of each service that it is to fork.
  void OpenAsTemplate(HostFd offered) { template_socket_ = std::move(offered); }
  // Returns -1 unless the process is a template.
  int template_fd() const { return template_socket_.get(); }

  // Returns why a call must not be sent, or OK. Such an error is not fatal.
  absl::Status CheckSendable(std::string_view request, CallSite& site,
                             const Deadline& deadline) const;

  // Returns the reply's bytes.
  absl::StatusOr<std::string> Call(frames::Method method, std::string_view request, CallSite& site,
                                   const Deadline& deadline);

  // Returns OK while the service lives. Never waits for it.
  absl::Status Check(CallSite& idle);

  // The fatal error, if one has been found.
  absl::Status failure();

  // Sends SIGTERM, then SIGKILL. Fails if SIGKILL was needed, or the service crashed as it stopped.
  absl::Status Stop(absl::Duration grace, CallSite& site);

  // Waits for `fd`. Fails, without a ServiceError, if the deadline or the service ends first.
  absl::Status Await(int fd, int events, const Deadline& deadline) const;

  // Records an error of Await() or of the frame transport as the fatal error.
  absl::Status FailTransport(const absl::Status& failure, CallSite& site, const Deadline& deadline);

  // Records a fatal error. `what` follows the service's name in the summary.
  absl::Status Fail(ServiceError::Cause cause, std::string_view what, CallSite& site,
                    std::string_view hint);

  // Records a fatal error for a reply that arrived whole, but breaks the protocol as `what` says.
  absl::Status FailBadReply(CallSite& site,
                            std::string_view what = "a reply that cannot be parsed");

 private:
  absl::Status FailLostPeer(std::string_view detail, CallSite& site, absl::Duration time_left);
  // Adds the command, the placement and the method to an error.
  absl::Status Finish(ServiceError error, const CallSite& site) const;
  // Kills the processes and records what `diagnose` says, unless another fatal error came first.
  // Returns the first fatal error.
  absl::Status Record(absl::FunctionRef<ServiceError()> diagnose, CallSite& site);

  const std::string name_;
  const ServiceError context_;
  const std::unique_ptr<ProcessTree> service_;
  const std::unique_ptr<Witness> witness_;
  std::unique_ptr<ProcessTree> bridge_;
  std::unique_ptr<Channel> channel_;
  HostFd template_socket_;
  mutable ShortWaits waits_;

  Mutex mutex_;
  absl::Status failure_;
};

}  // namespace spotter::internal
