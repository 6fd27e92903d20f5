#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "proto/compiler_gym.pb.h"

namespace spotter::internal {

// A hash that is the same for equal messages, within one host.
uint64_t Fingerprint(const google::protobuf::Message& message);

// What a session last showed of its state, for a replay to be checked against. A plain value.
class Checkpoint {
 public:
  // These take note of a reply that came after `position` entries of the journal. One that shows
  // nothing deterministic leaves the checkpoint where it was.
  void Note(size_t position, const compiler_gym::GetSpacesReply& spaces,
            const compiler_gym::StepRequest& request, const compiler_gym::StepReply& reply);
  void Note(size_t position, std::optional<uint64_t> digest);

  // Empty if nothing has been shown.
  std::optional<size_t> position() const { return position_; }

  // The observations that a replay must ask for there.
  std::vector<int> observations() const;

  // What differs in the reply to that, or "".
  std::string FindDifference(const compiler_gym::GetSpacesReply& spaces,
                             const compiler_gym::StepReply& reply) const;

 private:
  void MoveTo(size_t position);

  std::optional<size_t> position_;
  std::optional<uint64_t> digest_;
  // Each one's index and fingerprint.
  std::vector<std::pair<int, uint64_t>> observations_;
};

}  // namespace spotter::internal
