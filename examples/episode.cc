// One episode of loop_tool-v0, on whatever device this machine has.

#include <iostream>

#include "supervisor/spotter.h"

namespace {

absl::Status RunEpisode() {
  absl::StatusOr<spotter::Environment> env =
      spotter::Make("loop_tool-v0", {.device = spotter::Device::kAuto});
  if (!env.ok()) return env.status();
  if (const auto first = env->Reset(); !first.ok()) return first.status();

  const absl::StatusOr<spotter::StepResult> step =
      env->Multistep({"toggle_mode", "up", "toggle_mode", "up"});
  if (!step.ok()) return step.status();
  const absl::StatusOr<spotter::Event> tree = env->Observe("loop_tree");
  if (!tree.ok()) return tree.status();
  std::cout << tree->string_value() << "reward: " << step->reward << "\n";
  return absl::OkStatus();
}

}  // namespace

int main() {
  const absl::Status status = RunEpisode();
  if (!status.ok()) std::cerr << spotter::Render(spotter::GetServiceError(status));
  return status.ok() ? 0 : 1;
}
