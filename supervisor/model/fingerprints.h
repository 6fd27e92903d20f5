#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "proto/compiler_gym.pb.h"

namespace spotter::internal {

// A hash that is the same for equal messages, within one host.
uint64_t Fingerprint(const google::protobuf::Message& message);

// Hashes of a session's latest state digest, and of the latest value of each deterministic
// observation. A replay is checked against them. A plain value.
//
// A position is a count of the journal's entries.
class Fingerprints {
 public:
  void Note(size_t position, const compiler_gym::GetSpacesReply& spaces,
            const compiler_gym::StepRequest& request, const compiler_gym::StepReply& reply);
  void Note(size_t position, std::optional<uint64_t> digest);

  // Returns whether any hash was recorded at `position`.
  bool Covers(size_t position) const;

  // Returns the observations that a replay must ask for at `position`.
  std::vector<int> ObservationsAt(size_t position) const;

  // Returns the hashes recorded at `position`, by observation index. The digest's key is -1.
  std::map<int, uint64_t> HashesAt(size_t position) const;

  // Returns what differs in `reply`, which must answer ObservationsAt(position), or "".
  std::string FindDifference(size_t position, const compiler_gym::GetSpacesReply& spaces,
                             const compiler_gym::StepReply& reply) const;

 private:
  struct Sighting {
    size_t position = 0;
    uint64_t fingerprint = 0;
  };

  std::optional<Sighting> digest_;
  // The key is the observation's index.
  std::map<int, Sighting> observations_;
};

}  // namespace spotter::internal
