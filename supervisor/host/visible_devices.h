// CUDA_VISIBLE_DEVICES. The driver decides what is visible; these explain it. Pure.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/host.pb.h"

namespace spotter::internal {

// The entries before the first that cannot name a GPU. An index is put in its plainest form.
std::vector<std::string> ParseVisibleDevices(std::string_view value);

// Sets each device's selector, and the visibility problem. `value` is what the driver was given.
void ExplainVisibleDevices(const std::optional<std::string>& value, CudaReport& report);

// The value that shows a child exactly these devices. The variable does not nest: the second GPU
// of "2,3" is "3", and "1" would be one that the host was never given.
std::string ComposeVisibleDevices(const std::vector<const CudaReport::Gpu*>& gpus);

}  // namespace spotter::internal
