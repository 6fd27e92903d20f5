#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "proto/validate.h"
#include "supervisor/guest/sync.h"
#include "supervisor/launch/crash_reporter.h"
#include "supervisor/launch/start.h"
#include "supervisor/model/call_context.h"

namespace spotter::internal {

// How far a call got.
struct CallTrace {
  bool sent = false;
  // The service is dead, and this call was the first to find out. The error describes this call.
  bool found_death = false;
  // The call found the death, and no other call was in flight.
  bool was_alone = false;
  // The call failed, and had used up its time by then.
  bool out_of_time = false;
};

// One service from its start to its end. Service and Environment are both built on this class. It
// behaves as service.h describes, except that a forked child must abandon it.
class RunningService {
 public:
  using Owner = std::unique_ptr<RunningService>;
  // `id` is the environment's, if it has one, for `spotter ps` to show.
  static absl::StatusOr<Owner> Start(const Program& program, const ServiceOptions& options,
                                     const std::string& id = "", Templates* templates = nullptr);
  static absl::StatusOr<Owner> Attach(const std::string& address, const ServiceOptions& options,
                                      OnDisconnect on_disconnect);

  // Calls Stop(), and logs its error.
  ~RunningService();

  // Gives the context for a call's error. It is a function, since the context is costly to copy.
  using Describe = absl::FunctionRef<CallContext(bool sent)>;

  // `timeout` replaces the options' call timeout.
  template <typename Request, typename Reply>
  absl::Status Call(frames::Method method, const Request& request, Reply& reply, Describe describe,
                    CallTrace& trace, std::optional<absl::Duration> timeout = std::nullopt) {
    const auto parse = [&](const std::string& bytes) -> std::string {
      return reply.ParseFromString(bytes) ? FindFault(request, reply)
                                          : "a reply that cannot be parsed";
    };
    return Exchange(method, request.SerializeAsString(), parse, describe, trace, timeout);
  }

  // Returns OK while the service lives. It looks at the process.
  absl::Status Check();
  // Like Check(), but returns only a failure that has been found already.
  absl::Status failure();
  // `grace` replaces the options' stop grace.
  absl::Status Stop(std::optional<absl::Duration> grace = std::nullopt);

  // True if `answer` to a call is a SYSTEM error about a missing file in the working directory.
  bool ReportsLostFile(const absl::Status& answer) const;
  // True if the service is alive but has lost files: its `answer` reports one, or its working
  // directory was removed or emptied.
  bool HasLostItsFiles(const absl::Status& answer = absl::OkStatus());
  // Kills a service that has lost files. The error's hint quotes `answer` if that names the file.
  absl::Status EndForLostFiles(const absl::Status& answer = absl::OkStatus());
  // Records that the service empties its own directory. HasLostItsFiles() then ignores the
  // directory, and looks only at the service's answer.
  void NoteThatItCleansUpItself() { cleans_up_itself_ = true; }

  // Returns the bytes that the service's processes hold, or 0 for an attached or dead service.
  uint64_t MeasureMemory();

  const ServiceOptions& options() const { return options_; }
  const std::string& name() const { return name_; }
  const compiler_gym::GetSpacesReply& spaces() const { return started_.spaces; }
  const compiler_gym::GetVersionReply& version() const { return started_.version; }
  // A hash of the spaces and the versions.
  uint64_t identity() const { return identity_; }
  const Placement& placement() const { return started_.placement; }
  pid_t pid() const { return pid_; }
  const std::string& working_dir() const { return started_.working_dir; }

 private:
  RunningService(Started started, ServiceOptions options, CrashReporter reporter);
  static absl::StatusOr<Owner> Adopt(absl::StatusOr<Started> started, const ServiceOptions& options,
                                     CrashReporter reporter);

  // Describes a reply that holds `got` things in place of `asked`. Returns "" if the counts match.
  static std::string Miscount(int got, int asked, std::string_view things);

  template <typename Request, typename Reply>
  static std::string FindFault(const Request& request, const Reply& reply) {
    if constexpr (requires { reply.observation_size(); }) {
      for (const compiler_gym::Event& observation : reply.observation()) {
        if (std::string fault = FindMalformedTensor(observation); !fault.empty()) return fault;
      }
      return Miscount(reply.observation_size(), request.observation_space_size(), "observations");
    } else if constexpr (requires { reply.reply_size(); }) {
      return Miscount(reply.reply_size(), request.parameter_size(), "parameter replies");
    } else {
      return "";
    }
  }

  // `parse` returns what is wrong with the reply, or "".
  absl::Status Exchange(frames::Method method, const std::string& request,
                        absl::FunctionRef<std::string(const std::string&)> parse, Describe describe,
                        CallTrace& trace, std::optional<absl::Duration> timeout);
  // Adds `context` to an error from the connection. If the error is the service's death, stores the
  // crash report, and returns the one error that every call gets from then on.
  absl::Status Explain(Connection& connection, const absl::Status& status, const CallSite& site,
                       const CallContext& context = {});
  Deadline DeadlineFor(frames::Method method, absl::Duration timeout) const;
  absl::StatusOr<std::shared_ptr<Connection>> Acquire();

  const ServiceOptions options_;
  const std::string name_;
  const uint64_t identity_;
  pid_t pid_ = 0;
  CrashReporter reporter_;
  const ActivityBoard activities_;
  std::atomic<int> calls_in_flight_ = 0;
  std::atomic<bool> cleans_up_itself_ = false;

  Mutex stop_mutex_;
  // Guards started_.connection and failure_.
  std::mutex mutex_;
  Started started_;
  // The connection's fatal error, once it has been explained.
  absl::Status failure_;
  Condition explained_;
};

}  // namespace spotter::internal
