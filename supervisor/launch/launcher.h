#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "supervisor/guest/request_queue.h"
#include "supervisor/launch/running_service.h"
#include "supervisor/model/spec.h"

namespace spotter::internal {

// Starts or reaches the services of one kind of environment, and may keep some ready. Thread-safe.
class Launcher {
 public:
  // USAGE if the spec or the options contradict themselves.
  static absl::StatusOr<std::shared_ptr<Launcher>> Create(EnvironmentSpec spec,
                                                          ServiceOptions options);

  const EnvironmentSpec& spec() const { return spec_; }
  const ServiceOptions& options() const { return options_; }

  // Returns a spare that suits `device`, or else starts a new service.
  absl::StatusOr<RunningService::Owner> Launch(Device device);

  // Returns once `count` spares are ready. From then on, a spare that is taken is replaced in the
  // background.
  absl::Status KeepSpares(int count);
  // Waits for the spares that are starting, and returns how many are ready.
  int AwaitSpares();
  void StopSpares();

 private:
  Launcher(EnvironmentSpec spec, ServiceOptions options, bool had_directory)
      : spec_(std::move(spec)), options_(std::move(options)), had_directory_(had_directory) {}

  absl::StatusOr<RunningService::Owner> Start(const ServiceOptions& options) const;
  RunningService::Owner TakeSpare(Device device);
  std::vector<Request<void>> Replenish();
  absl::Status AddSpare();

  const EnvironmentSpec spec_;
  const ServiceOptions options_;
  // A directory that never existed is the caller's mistake, and is reported as one.
  const bool had_directory_;

  mutable Templates templates_;
  std::mutex mutex_;
  int wanted_ = 0;
  int starting_ = 0;
  std::deque<RunningService::Owner> spares_;
  // The queue is declared last, so that its requests end before the other members do.
  RequestQueue starts_{RequestQueue::kAllAtOnce};
};

}  // namespace spotter::internal
