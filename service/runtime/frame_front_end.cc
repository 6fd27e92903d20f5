#include "service/runtime/frame_front_end.h"

#include <glog/logging.h>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "proto/frame_server.h"

namespace spotter::runtime {
namespace {

using frames::Method;

frames::Reply Refuse(const absl::Status& status) {
  return {static_cast<uint16_t>(status.code()), std::string(status.message())};
}

template <typename Request, typename Reply>
frames::Reply Answer(Dispatcher& dispatcher, const std::string& bytes) {
  Request request;
  if (!request.ParseFromString(bytes))
    return frames::MalformedRequest("a request that cannot be parsed");
  Reply reply;
  const absl::Status status = dispatcher.Call(request, reply);
  return status.ok() ? frames::Reply{0, reply.SerializeAsString()} : Refuse(status);
}

frames::Reply Route(Dispatcher& dispatcher, Method method, const std::string& bytes) {
  switch (method) {
    case Method::kGetVersion:
      return Answer<gym::GetVersionRequest, gym::GetVersionReply>(dispatcher, bytes);
    case Method::kGetSpaces:
      return Answer<gym::GetSpacesRequest, gym::GetSpacesReply>(dispatcher, bytes);
    case Method::kStartSession:
      return Answer<gym::StartSessionRequest, gym::StartSessionReply>(dispatcher, bytes);
    case Method::kForkSession:
      return Answer<gym::ForkSessionRequest, gym::ForkSessionReply>(dispatcher, bytes);
    case Method::kEndSession:
      return Answer<gym::EndSessionRequest, gym::EndSessionReply>(dispatcher, bytes);
    case Method::kStep:
      return Answer<gym::StepRequest, gym::StepReply>(dispatcher, bytes);
    case Method::kAddBenchmark:
      return Answer<gym::AddBenchmarkRequest, gym::AddBenchmarkReply>(dispatcher, bytes);
    case Method::kSendSessionParameter:
      return Answer<gym::SendSessionParameterRequest, gym::SendSessionParameterReply>(dispatcher,
                                                                                      bytes);
    default:
      // A newer host learns from this what an older runtime lacks.
      return Refuse(
          absl::UnimplementedError(absl::StrCat("Unknown method ", static_cast<int>(method))));
  }
}

}  // namespace

absl::Status ServeFrames(Dispatcher& dispatcher, int offered, int stop_fd) {
  RETURN_IF_ERROR(frames::Greet(offered));
  VLOG(1) << "Serving frames";
  frames::Serve(
      offered,
      [&](Method method, const std::string& bytes) { return Route(dispatcher, method, bytes); },
      stop_fd);
  return absl::OkStatus();
}

}  // namespace spotter::runtime
