#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "supervisor/env/selection.h"
#include "supervisor/env/service.h"

namespace spotter::internal {

// One session on a service, with a journal of all that made it what it is.
//
// The protocol does not undo a step that fails half-way. So a session that refuses a step is
// dropped, and the next call rebuilds it from the journal. Not thread-safe.
class Episode {
 public:
  // Makes no call: the session is started when it is first needed.
  Episode(std::shared_ptr<Service> service, std::shared_ptr<const Benchmark> benchmark,
          int action_space);
  Episode& operator=(const Episode&) = delete;
  ~Episode() { EndSession(); }

  // With no actions, only observes.
  absl::StatusOr<compiler_gym::StepReply> Step(const std::vector<Action>& actions,
                                               const std::vector<int>& observations);
  absl::StatusOr<std::string> SendParameter(const compiler_gym::SessionParameter& parameter);
  absl::StatusOr<std::unique_ptr<Episode>> Fork();

  // For when the service is about to be stopped, and may be too stuck to answer.
  void ForgetSession() { session_.reset(); }

  const ActionSpace& action_space() const { return table_->space(); }
  std::vector<std::string> action_names() const;

 private:
  struct TakenAction {
    Event event;
    // The space that it was taken in, which names it.
    std::shared_ptr<const ActionTable> table;
  };
  using Entry = std::variant<TakenAction, compiler_gym::SessionParameter>;

  Episode(const Episode&) = default;

  // There must be no session. On failure the journal is as it was.
  absl::StatusOr<compiler_gym::StepReply> StepOneByOne(const std::vector<Action>& actions,
                                                       const std::vector<int>& observations);
  absl::StatusOr<int64_t> EnsureSession();
  absl::StatusOr<int64_t> StartSession();
  absl::Status Replay(int64_t session);
  void EndSession();
  // Adds the benchmark and the actions, `pending` last, to the service's error.
  absl::Status Annotate(const absl::Status& status, const std::vector<std::string>& pending = {});

  std::shared_ptr<Service> service_;
  std::shared_ptr<const Benchmark> benchmark_;
  int action_space_;
  std::shared_ptr<const ActionTable> table_;
  std::vector<Entry> journal_;
  std::optional<int64_t> session_;
  // The service's death as this episode first met it, so that later calls take no blame for it.
  absl::Status death_;
};

}  // namespace spotter::internal
