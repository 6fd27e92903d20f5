// What Spotter's own host and runtime add to the protocol. The additions travel as fields that
// CompilerGym does not define, so other peers skip them. docs/protocol.md lists them.

#pragma once

#include <cstdint>
#include <optional>

#include <google/protobuf/message.h>

namespace spotter::internal {

// In a StartSessionRequest: the client can rebuild this session and its forks by replay. So it
// wants digests, and has no use for the session once its connection is lost.
void SetReplayable(google::protobuf::Message& request);
bool IsReplayable(const google::protobuf::Message& request);

// In the reply to a Step or a SendSessionParameter: the session's state afterwards.
void SetStateDigest(google::protobuf::Message& reply, uint64_t digest);
std::optional<uint64_t> StateDigestOf(const google::protobuf::Message& reply);

}  // namespace spotter::internal
