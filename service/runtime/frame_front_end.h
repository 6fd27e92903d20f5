#pragma once

#include "service/runtime/dispatcher.h"

namespace spotter::runtime {

// Greets the host on `offered` and answers its calls, until it leaves or `stop_fd` is readable.
absl::Status ServeFrames(Dispatcher& dispatcher, int offered, int stop_fd);

}  // namespace spotter::runtime
