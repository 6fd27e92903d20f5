#include "proto/extras.h"

#include <google/protobuf/unknown_field_set.h>

namespace spotter::internal {
namespace {

using google::protobuf::Message;
using google::protobuf::UnknownField;

constexpr int kReplayableField = 2000;
constexpr int kStateDigestField = 2001;

void Set(Message& message, int number, uint64_t value) {
  message.GetReflection()->MutableUnknownFields(&message)->AddFixed64(number, value);
}

std::optional<uint64_t> Get(const Message& message, int number) {
  const auto& fields = message.GetReflection()->GetUnknownFields(message);
  for (int i = 0; i < fields.field_count(); ++i) {
    const UnknownField& field = fields.field(i);
    if (field.number() == number && field.type() == UnknownField::TYPE_FIXED64)
      return field.fixed64();
  }
  return std::nullopt;
}

}  // namespace

void SetReplayable(Message& request) { Set(request, kReplayableField, 1); }

bool IsReplayable(const Message& request) { return Get(request, kReplayableField) == 1; }

void SetStateDigest(Message& reply, uint64_t digest) { Set(reply, kStateDigestField, digest); }

std::optional<uint64_t> StateDigestOf(const Message& reply) {
  return Get(reply, kStateDigestField);
}

}  // namespace spotter::internal
