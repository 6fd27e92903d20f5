#include "service/runtime/frame_front_end.h"

#include <glog/logging.h>

#include "base/status_macros.h"
#include "service/runtime/route.h"

namespace spotter::runtime {

absl::Status ServeFrames(Dispatcher& dispatcher, int offered, int stop_fd) {
  RETURN_IF_ERROR(frames::Greet(offered));
  VLOG(1) << "Serving frames";
  const auto call = [&](const auto& request, auto& reply) {
    return dispatcher.Call(request, reply);
  };
  frames::Serve(
      offered,
      [&](frames::Method method, const std::string& bytes) { return Route(method, bytes, call); },
      stop_fd);
  return absl::OkStatus();
}

}  // namespace spotter::runtime
