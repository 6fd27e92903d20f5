// Interprets CUDA_VISIBLE_DEVICES, to explain which GPUs the driver chose to show. Pure.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/host.pb.h"

namespace spotter::internal {

// Returns the entries up to the first malformed one. Indices are normalised: " +01" gives "1".
std::vector<std::string> ParseVisibleDevices(std::string_view value);

// Sets each device's selector, and the visibility problem. `value` is what the driver was given.
void ExplainVisibleDevices(const std::optional<std::string>& value, CudaReport& report);

// Returns the value that shows a child exactly `gpus`. Indices are not relative to the host's
// value: if that is "2,3", its second GPU is "3", and "1" is a GPU that the host was never given.
std::string ComposeVisibleDevices(const std::vector<const CudaReport::Gpu*>& gpus);

}  // namespace spotter::internal
