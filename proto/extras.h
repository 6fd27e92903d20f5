// What Spotter's own host and runtime add to the protocol. The additions travel as fields that
// CompilerGym does not define, so other peers skip them. docs/protocol.md lists them.
//
// None of it uses reflection, whose first use costs a process over a millisecond.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <google/protobuf/unknown_field_set.h>

#include "proto/compiler_gym.pb.h"
#include "proto/extras.pb.h"

namespace spotter::internal {

inline constexpr int kReplayableField = 2000;
inline constexpr int kStateDigestField = 2001;
inline constexpr int kHeaderField = 2002;
inline constexpr int kCheckpointField = 2003;
inline constexpr int kUnlistedActionField = 2004;
inline constexpr int kMessageField = 2005;

inline std::optional<uint64_t> FindExtra(const google::protobuf::UnknownFieldSet& fields,
                                         int number) {
  for (int i = 0; i < fields.field_count(); ++i) {
    const google::protobuf::UnknownField& field = fields.field(i);
    if (field.number() == number && field.type() == google::protobuf::UnknownField::TYPE_FIXED64)
      return field.fixed64();
  }
  return std::nullopt;
}

inline std::vector<std::string_view> FindExtraBytes(const google::protobuf::UnknownFieldSet& fields,
                                                    int number) {
  std::vector<std::string_view> found;
  for (int i = 0; i < fields.field_count(); ++i) {
    const google::protobuf::UnknownField& field = fields.field(i);
    if (field.number() == number &&
        field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED)
      found.emplace_back(field.length_delimited());
  }
  return found;
}

// One message of extras.proto travels in kMessageField. The type of `carrier` says which it is.
template <typename Carrier>
void Attach(Carrier& carrier, const google::protobuf::MessageLite& extra) {
  // Clang cannot link GCC's build of the overload that takes a temporary string.
  const std::string bytes = extra.SerializeAsString();
  carrier.mutable_unknown_fields()->AddLengthDelimited(kMessageField, bytes);
}
// Returns nothing if no message is attached, or if it cannot be parsed.
template <typename Extra, typename Carrier>
std::optional<Extra> Attached(const Carrier& carrier) {
  const auto found = FindExtraBytes(carrier.unknown_fields(), kMessageField);
  if (found.empty()) return std::nullopt;
  Extra extra;
  return extra.ParseFromString(found.back()) ? std::optional(std::move(extra)) : std::nullopt;
}

inline extras::Traits TraitsOf(const compiler_gym::GetSpacesReply& spaces) {
  return Attached<extras::Traits>(spaces).value_or(extras::Traits());
}

inline extras::SpaceDetails DetailsOf(const compiler_gym::Space& space) {
  return Attached<extras::SpaceDetails>(space).value_or(extras::SpaceDetails());
}

inline void SetSeed(compiler_gym::StartSessionRequest& request, uint64_t seed) {
  extras::Start start;
  start.set_seed(seed);
  Attach(request, start);
}

// A session is replayable if the client can rebuild it and its forks by replay. Such a client wants
// digests, and has no use for the session once its connection is lost.
inline void SetReplayable(compiler_gym::StartSessionRequest& request) {
  request.mutable_unknown_fields()->AddFixed64(kReplayableField, 1);
}
inline bool IsReplayable(const compiler_gym::StartSessionRequest& request) {
  return FindExtra(request.unknown_fields(), kReplayableField) == 1;
}

// The reply to a Step or a SendSessionParameter carries a digest of the session's new state.
template <typename Reply>
void SetStateDigest(Reply& reply, std::optional<uint64_t> digest) {
  if (digest) reply.mutable_unknown_fields()->AddFixed64(kStateDigestField, *digest);
}
template <typename Reply>
std::optional<uint64_t> StateDigestOf(const Reply& reply) {
  return FindExtra(reply.unknown_fields(), kStateDigestField);
}

// The reply to a Step or a ForkSession may carry a checkpoint of the session. A StartSessionRequest
// that carries one starts its session in that state.
template <typename Message>
void SetCheckpoint(Message& message, std::string_view checkpoint) {
  message.mutable_unknown_fields()->AddLengthDelimited(kCheckpointField, checkpoint);
}
template <typename Message>
std::optional<std::string_view> CheckpointOf(const Message& message) {
  const auto found = FindExtraBytes(message.unknown_fields(), kCheckpointField);
  return found.empty() ? std::nullopt : std::optional(found.front());
}

// An unlisted action has no index in its discrete space, so that no search or policy can draw it.
// It is sent as a string event that holds its name.
inline void AddUnlistedAction(compiler_gym::ActionSpace& space, std::string_view name) {
  space.mutable_unknown_fields()->AddLengthDelimited(kUnlistedActionField, name);
}
inline std::vector<std::string_view> UnlistedActionsOf(const compiler_gym::ActionSpace& space) {
  return FindExtraBytes(space.unknown_fields(), kUnlistedActionField);
}

// Headers that travel with a source, by their absolute paths, for a machine that lacks them.
inline void AddHeader(compiler_gym::Benchmark& benchmark, const std::string& path,
                      std::string_view text) {
  benchmark.mutable_unknown_fields()->AddLengthDelimited(kHeaderField, (path + '\0').append(text));
}
inline std::map<std::string_view, std::string_view> HeadersOf(
    const compiler_gym::Benchmark& benchmark) {
  std::map<std::string_view, std::string_view> headers;
  for (const std::string_view both : FindExtraBytes(benchmark.unknown_fields(), kHeaderField)) {
    if (const size_t end = both.find('\0'); end != both.npos)
      headers[both.substr(0, end)] = both.substr(end + 1);
  }
  return headers;
}

}  // namespace spotter::internal
