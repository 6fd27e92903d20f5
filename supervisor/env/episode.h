#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "supervisor/env/journal.h"
#include "supervisor/env/service.h"

namespace spotter::internal {

// Calls StartSession, after AddBenchmark if the service asks for that.
absl::StatusOr<compiler_gym::StartSessionReply> OpenSession(Service& service,
                                                            const Benchmark& benchmark,
                                                            int action_space);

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

  const Journal& journal() const { return journal_; }

 private:
  Episode(const Episode&) = default;

  // There must be no session. On failure the journal is as it was.
  absl::StatusOr<compiler_gym::StepReply> StepOneByOne(const std::vector<Action>& actions,
                                                       const std::vector<int>& observations);
  absl::StatusOr<int64_t> EnsureSession();
  absl::Status Replay(int64_t session);
  void EndSession();

  std::shared_ptr<Service> service_;
  Journal journal_;
  std::optional<int64_t> session_;
};

}  // namespace spotter::internal
