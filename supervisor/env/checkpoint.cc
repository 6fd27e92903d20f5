#include "supervisor/env/checkpoint.h"

#include <algorithm>
#include <functional>

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include "proto/extras.h"

namespace spotter::internal {
namespace {

namespace gym = ::compiler_gym;

uint64_t Hash(std::string_view bytes) { return std::hash<std::string_view>()(bytes); }

// Every step pays for this, so the common and the large kinds are not serialised.
uint64_t FingerprintOf(const gym::Event& event) {
  if (event.has_int64_value()) return event.int64_value();
  if (event.has_string_value()) return Hash(event.string_value());
  if (event.has_byte_tensor()) return Hash(event.byte_tensor().value());
  return Fingerprint(event);
}

}  // namespace

uint64_t Fingerprint(const google::protobuf::Message& message) {
  std::string bytes(message.ByteSizeLong(), '\0');
  {
    google::protobuf::io::ArrayOutputStream array(bytes.data(), static_cast<int>(bytes.size()));
    google::protobuf::io::CodedOutputStream stream(&array);
    // Otherwise a map's entries come in any order.
    stream.SetSerializationDeterministic(true);
    message.SerializeWithCachedSizes(&stream);
  }
  return Hash(bytes);
}

void Checkpoint::Note(size_t position, const gym::GetSpacesReply& spaces,
                      const gym::StepRequest& request, const gym::StepReply& reply) {
  Note(position, StateDigestOf(reply));
  for (int i = 0; i < request.observation_space_size(); ++i) {
    const int index = request.observation_space(i);
    if (index < 0 || index >= spaces.observation_space_list_size() ||
        !spaces.observation_space_list(index).deterministic()) {
      continue;
    }
    MoveTo(position);
    if (std::ranges::count(observations_, index, &std::pair<int, uint64_t>::first) == 0)
      observations_.emplace_back(index, FingerprintOf(reply.observation(i)));
  }
}

void Checkpoint::Note(size_t position, std::optional<uint64_t> digest) {
  if (!digest) return;
  MoveTo(position);
  digest_ = digest;
}

std::vector<int> Checkpoint::observations() const {
  std::vector<int> indices;
  indices.reserve(observations_.size());
  for (const auto& [index, fingerprint] : observations_) indices.push_back(index);
  return indices;
}

std::string Checkpoint::FindDifference(const gym::GetSpacesReply& spaces,
                                       const gym::StepReply& reply) const {
  for (int i = 0; i < std::ssize(observations_); ++i) {
    const auto& [index, fingerprint] = observations_[i];
    if (FingerprintOf(reply.observation(i)) != fingerprint)
      return "its observation " + spaces.observation_space_list(index).name();
  }
  return digest_ && StateDigestOf(reply) != digest_ ? "its state digest" : "";
}

void Checkpoint::MoveTo(size_t position) {
  if (std::exchange(position_, position) == position) return;
  digest_.reset();
  observations_.clear();
}

}  // namespace spotter::internal
