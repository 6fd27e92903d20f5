#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "proto/frame.h"
#include "supervisor/channel/channel.h"
#include "supervisor/process/process_tree.h"

namespace spotter::internal {

// A service's processes and the way to reach it. Turns whatever goes wrong into a ServiceError.
//
// A failure that leaves the service's state unknown is fatal: the processes are killed, and every
// later call gives that first error. Thread-safe once Open() has been called.
class Connection {
 public:
  // Where in a service's life something happened.
  struct Moment {
    ServiceError::Phase phase;
    // Ends a summary: "during Step".
    std::string when;
    std::string_view method;
  };

  // `name` starts each summary. `context` holds the command and placement for each error.
  // `service` is null if someone else runs it.
  Connection(std::string name, ServiceError context, std::unique_ptr<ProcessTree> service);

  const std::string& name() const { return name_; }
  ProcessTree* service() const { return service_.get(); }
  ProcessTree* bridge() const { return bridge_.get(); }
  void SetBridge(std::unique_ptr<ProcessTree> bridge) { bridge_ = std::move(bridge); }
  void Open(HostFd offered) { channel_.emplace(std::move(offered)); }

  // Returns the reply's bytes.
  absl::StatusOr<std::string> Call(frames::Method method, std::string_view request,
                                   const Moment& moment, const Deadline& deadline);

  // OK while the service lives. Never waits for it.
  absl::Status Check();

  // SIGTERM, then SIGKILL. An error if it took SIGKILL, or the service crashed on its way out.
  absl::Status Stop(absl::Duration grace);

  // Waits for `fd`. Fails, without a ServiceError, if the deadline or the service ends first.
  absl::Status Await(int fd, int events, const Deadline& deadline) const;

  // Fatal: explains an error of Await() or of the frame transport.
  absl::Status FailTransport(const absl::Status& failure, const Moment& moment,
                             const Deadline& deadline);

  // Fatal. `what` follows the service's name in the summary.
  absl::Status Fail(ServiceError::Cause cause, std::string_view what, const Moment& moment,
                    std::string_view hint);

  // Fatal: a reply arrived whole, but breaks the protocol as `what` says.
  absl::Status FailBadReply(const Moment& moment,
                            std::string_view what = "a reply that cannot be parsed");

 private:
  absl::Status FailLostPeer(std::string_view detail, const Moment& moment);
  ServiceError DiagnoseEnd(const ProcessExit& exit, const Moment& moment) const;
  ServiceError WithContext(ServiceError error, const Moment& moment) const;
  // Records `error` unless another came first, and returns whichever did.
  absl::Status Record(ServiceError error, const Moment& moment);

  const std::string name_;
  const ServiceError context_;
  const std::unique_ptr<ProcessTree> service_;
  std::unique_ptr<ProcessTree> bridge_;
  std::optional<Channel> channel_;

  std::mutex mutex_;
  absl::Status failure_;
};

}  // namespace spotter::internal
