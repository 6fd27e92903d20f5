#pragma once

#include <concepts>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "base/call_thread.h"
#include "proto/extras.pb.h"
#include "service/runtime/accidents.h"
#include "service/runtime/benchmark_cache.h"
#include "service/runtime/posted_activity.h"
#include "service/runtime/session.h"

namespace spotter::runtime {

namespace gym = ::compiler_gym;

// Runs `body`, and turns an exception into a status that names its type.
absl::Status CatchExceptions(absl::FunctionRef<absl::Status()> body);

// Implements the protocol's eight calls, for both frames and gRPC. Thread-safe.
class Dispatcher {
 public:
  // Call it on the main thread.
  Dispatcher(SessionFactory factory, std::string working_dir);

  // Prepares for a host that has started this process, and has passed it the socket `offered`.
  // Call it before any call is served.
  void ReportToHost(int offered, int stop_fd);

  // Never throws.
  template <typename Request, typename Reply>
  absl::Status Call(const Request& request, Reply& reply) {
    const auto handle = [&] { return Handle(request, reply); };
    if constexpr (std::same_as<Request, gym::StartSessionRequest>) {
      return RunSessionCode(NewThread(), handle);
    } else if constexpr (std::same_as<Request, gym::EndSessionRequest>) {
      // A slot goes to its own thread to destroy its session.
      return RunSessionCode(nullptr, handle);
    } else if constexpr (requires { request.session_id(); }) {
      return RunSessionCode(ThreadOf(request.session_id()), handle);
    } else {
      return CatchExceptions(handle);
    }
  }

  // The thread that runs a session's calls. Null if any thread may, or there is no such session.
  std::shared_ptr<internal::CallThread> ThreadOf(int64_t session);
  // Null unless sessions run on the main thread, which must then call its Work().
  internal::CallThread* main_thread() const { return main_thread_.get(); }

 private:
  struct Slot {
    ~Slot();

    std::unique_ptr<Session> session;
    std::shared_ptr<internal::CallThread> thread;
    // The number of actions. Empty unless the current action space is discrete.
    std::optional<int64_t> action_count;
    // Whether the client can rebuild the session by replay (see extras.h). It never changes.
    bool replayable = false;
    // The action space that names the actions, until an action replaces it.
    const ActionSpace* first_space = nullptr;
    std::mutex mutex;
  };
  using Indices = google::protobuf::RepeatedField<int32_t>;
  using Events = google::protobuf::RepeatedPtrField<Event>;

  absl::Status Handle(const gym::GetVersionRequest& request, gym::GetVersionReply& reply);
  absl::Status Handle(const gym::GetSpacesRequest& request, gym::GetSpacesReply& reply);
  absl::Status Handle(const gym::StartSessionRequest& request, gym::StartSessionReply& reply);
  absl::Status Handle(const gym::ForkSessionRequest& request, gym::ForkSessionReply& reply);
  absl::Status Handle(const gym::EndSessionRequest& request, gym::EndSessionReply& reply);
  absl::Status Handle(const gym::StepRequest& request, gym::StepReply& reply);
  absl::Status Handle(const gym::AddBenchmarkRequest& request, gym::AddBenchmarkReply& reply);
  absl::Status Handle(const gym::SendSessionParameterRequest& request,
                      gym::SendSessionParameterReply& reply);

  // Returns the thread for a new session, or null if any thread will do.
  std::shared_ptr<internal::CallThread> NewThread() const;
  // Runs `handle` on `thread`, or here if that is null, and then looks for accidents.
  absl::Status RunSessionCode(const std::shared_ptr<internal::CallThread>& thread,
                              absl::FunctionRef<absl::Status()> handle);
  // Adds one action's result to `reply` and `outcome`.
  absl::Status NoteResult(ActionResult result, Slot& slot, gym::StepReply& reply,
                          extras::Outcome& outcome) const;

  absl::StatusOr<std::shared_ptr<Slot>> Find(int64_t id);
  int64_t Insert(std::shared_ptr<Slot> slot);
  // Returns null unless the steps are independent.
  std::unique_ptr<ChildWatch::Call> WatchChildren();
  static std::optional<uint64_t> Digest(const Slot& slot);
  template <typename Reply>
  static void AddCheckpoint(const Slot& slot, Reply& reply);
  absl::Status CheckObservations(const Indices& indices) const;
  absl::Status Observe(Session& session, const Indices& indices, Events& observations,
                       PostedActivity& activity) const;
  absl::StatusOr<std::string> HandleBuiltInParameter(const gym::SessionParameter& parameter);

  const SessionFactory factory_;
  const std::string working_dir_;
  bool on_cuda_ = false;
  SessionTraits traits_;
  ProcessGuard guard_;
  std::optional<ChildWatch> children_;
  std::shared_ptr<internal::CallThread> main_thread_;
  gym::GetVersionReply version_;
  gym::GetSpacesReply spaces_;
  BenchmarkCache benchmarks_;
  internal::ActivityBoard activities_;

  std::mutex mutex_;
  std::map<int64_t, std::shared_ptr<Slot>> sessions_;
  int64_t next_id_ = 0;
};

}  // namespace spotter::runtime
