#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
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
  Dispatcher(SessionFactory factory, std::string working_dir);

  // Starts to tell the host what each session is doing. Call it before any call is served.
  void PublishActivities() { activities_ = internal::ActivityBoard::Create(working_dir_); }

  // Never throws.
  template <typename Request, typename Reply>
  absl::Status Call(const Request& request, Reply& reply) {
    return CatchExceptions([&] { return Handle(request, reply); });
  }

 private:
  struct Slot {
    std::unique_ptr<Session> session;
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

  absl::StatusOr<std::shared_ptr<Slot>> Find(int64_t id);
  int64_t Insert(std::unique_ptr<Session> session, std::optional<int64_t> action_count,
                 bool replayable, const ActionSpace* first_space);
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
  gym::GetVersionReply version_;
  gym::GetSpacesReply spaces_;
  BenchmarkCache benchmarks_;
  internal::ActivityBoard activities_;

  std::mutex mutex_;
  std::map<int64_t, std::shared_ptr<Slot>> sessions_;
  int64_t next_id_ = 0;
};

}  // namespace spotter::runtime
