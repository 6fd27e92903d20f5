#pragma once

#include <sys/types.h>

#include <string>

#include "absl/status/statusor.h"
#include "proto/compiler_gym.pb.h"
#include "proto/host.pb.h"
#include "supervisor/guest/fork.h"
#include "supervisor/guest/request.h"
#include "supervisor/model/options.h"

namespace spotter {

// One compiler service, and the protocol's eight calls. Owns the service's processes and working
// directory, which end with this object or with the host.
//
// Every error carries a ServiceError. After REJECTED or a call that was never sent, the service
// lives on. Any other failure, a timeout, cancellation or CUDA error included, leaves its state
// unknown: it is killed, and every later call gives that first error. No call is ever sent twice.
//
// Thread-safe; calls block their own thread and run in parallel. In a forked child of the host,
// calls fail with CLOSED and destruction leaves the service alone.
class Service {
 public:
  // Chooses a device, starts the program and returns once it answers. On failure nothing remains.
  static absl::StatusOr<Service> Start(const Program& program, const ServiceOptions& options = {});

  // Reaches a running gRPC service at "host:port" or "unix:path". Spotter never stops that one.
  static absl::StatusOr<Service> Attach(const std::string& address,
                                        const ServiceOptions& options = {});

  // A moved-from Service may only be assigned to or destroyed.
  Service(Service&&) noexcept;
  Service& operator=(Service&&) noexcept;
  // Calls Stop(), and logs its error.
  ~Service();

  absl::StatusOr<compiler_gym::GetVersionReply> GetVersion();
  absl::StatusOr<compiler_gym::GetSpacesReply> GetSpaces();
  absl::StatusOr<compiler_gym::StartSessionReply> StartSession(
      const compiler_gym::StartSessionRequest& request);
  absl::StatusOr<compiler_gym::ForkSessionReply> ForkSession(
      const compiler_gym::ForkSessionRequest& request);
  absl::StatusOr<compiler_gym::EndSessionReply> EndSession(
      const compiler_gym::EndSessionRequest& request);
  absl::StatusOr<compiler_gym::StepReply> Step(const compiler_gym::StepRequest& request);
  absl::StatusOr<compiler_gym::AddBenchmarkReply> AddBenchmark(
      const compiler_gym::AddBenchmarkRequest& request);
  absl::StatusOr<compiler_gym::SendSessionParameterReply> SendSessionParameter(
      const compiler_gym::SendSessionParameterRequest& request);

  // OK while it lives; otherwise why it does not. Never waits for the service.
  absl::Status status() const;

  // The next four values never change. An attached service has pid 0 and no working directory.
  const compiler_gym::GetSpacesReply& spaces() const;
  const Placement& placement() const;
  pid_t pid() const;
  const std::string& working_dir() const;

  // Sends SIGTERM, then SIGKILL to the whole tree after the grace. Nothing remains either way, but
  // it is an error if that took SIGKILL or the service crashed on its way out. May be repeated.
  absl::Status Stop();

  // Each call has a form that runs in the background, and any number run at once. See request.h.
  // Stop() and destruction return only when every request is complete.
  static Request<Service> StartAsync(Program program, ServiceOptions options = {},
                                     Callback<Service> callback = nullptr);
  static Request<Service> AttachAsync(std::string address, ServiceOptions options = {},
                                      Callback<Service> callback = nullptr);
  Request<compiler_gym::GetVersionReply> GetVersionAsync(
      Callback<compiler_gym::GetVersionReply> callback = nullptr);
  Request<compiler_gym::GetSpacesReply> GetSpacesAsync(
      Callback<compiler_gym::GetSpacesReply> callback = nullptr);
  Request<compiler_gym::StartSessionReply> StartSessionAsync(
      compiler_gym::StartSessionRequest request,
      Callback<compiler_gym::StartSessionReply> callback = nullptr);
  Request<compiler_gym::ForkSessionReply> ForkSessionAsync(
      compiler_gym::ForkSessionRequest request,
      Callback<compiler_gym::ForkSessionReply> callback = nullptr);
  Request<compiler_gym::EndSessionReply> EndSessionAsync(
      compiler_gym::EndSessionRequest request,
      Callback<compiler_gym::EndSessionReply> callback = nullptr);
  Request<compiler_gym::StepReply> StepAsync(compiler_gym::StepRequest request,
                                             Callback<compiler_gym::StepReply> callback = nullptr);
  Request<compiler_gym::AddBenchmarkReply> AddBenchmarkAsync(
      compiler_gym::AddBenchmarkRequest request,
      Callback<compiler_gym::AddBenchmarkReply> callback = nullptr);
  Request<compiler_gym::SendSessionParameterReply> SendSessionParameterAsync(
      compiler_gym::SendSessionParameterRequest request,
      Callback<compiler_gym::SendSessionParameterReply> callback = nullptr);
  Request<void> StopAsync(Callback<void> callback = nullptr);

 private:
  class State;
  explicit Service(State* state);

  internal::ForkSafePtr<State> state_;
};

}  // namespace spotter
