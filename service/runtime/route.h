// Parses a request, calls its handler and serialises the reply, for both frames and gRPC.

#pragma once

#include <string>

#include "absl/strings/str_cat.h"
#include "proto/frame_server.h"
#include "service/runtime/dispatcher.h"

namespace spotter::runtime {

inline frames::Reply ErrorReply(const absl::Status& status) {
  return {static_cast<uint16_t>(status.code()), std::string(status.message())};
}

template <typename Request, typename Reply, typename Call>
frames::Reply Answer(const std::string& bytes, const Call& call) {
  Request request;
  if (!request.ParseFromString(bytes))
    return frames::MalformedRequest("a request that cannot be parsed");
  Reply reply;
  const absl::Status status = call(request, reply);
  return status.ok() ? frames::Reply{0, reply.SerializeAsString()} : ErrorReply(status);
}

// `call` has the signature of Dispatcher::Call().
template <typename Call>
frames::Reply Route(frames::Method method, const std::string& bytes, const Call& call) {
  using enum frames::Method;
  switch (method) {
    case kGetVersion:
      return Answer<gym::GetVersionRequest, gym::GetVersionReply>(bytes, call);
    case kGetSpaces:
      return Answer<gym::GetSpacesRequest, gym::GetSpacesReply>(bytes, call);
    case kStartSession:
      return Answer<gym::StartSessionRequest, gym::StartSessionReply>(bytes, call);
    case kForkSession:
      return Answer<gym::ForkSessionRequest, gym::ForkSessionReply>(bytes, call);
    case kEndSession:
      return Answer<gym::EndSessionRequest, gym::EndSessionReply>(bytes, call);
    case kStep:
      return Answer<gym::StepRequest, gym::StepReply>(bytes, call);
    case kAddBenchmark:
      return Answer<gym::AddBenchmarkRequest, gym::AddBenchmarkReply>(bytes, call);
    case kSendSessionParameter:
      return Answer<gym::SendSessionParameterRequest, gym::SendSessionParameterReply>(bytes, call);
    default:
      // UNIMPLEMENTED tells a newer host that this runtime lacks the method.
      return ErrorReply(
          absl::UnimplementedError(absl::StrCat("Unknown method ", static_cast<int>(method))));
  }
}

}  // namespace spotter::runtime
