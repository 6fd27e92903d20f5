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

// The last that a session showed of its state through each deterministic observation and through
// its digest, for a replay to be checked against. A plain value.
//
// A position is a count of the journal's entries.
class Checkpoint {
 public:
  void Note(size_t position, const compiler_gym::GetSpacesReply& spaces,
            const compiler_gym::StepRequest& request, const compiler_gym::StepReply& reply);
  void Note(size_t position, std::optional<uint64_t> digest);

  // Whether anything was shown there.
  bool Covers(size_t position) const;

  // The observations that a replay must ask for there.
  std::vector<int> ObservationsAt(size_t position) const;

  // Hashes of what was shown there: by observation, and at -1 of the digest.
  std::map<int, uint64_t> FingerprintsAt(size_t position) const;

  // What differs in the reply to that, or "".
  std::string FindDifference(size_t position, const compiler_gym::GetSpacesReply& spaces,
                             const compiler_gym::StepReply& reply) const;

 private:
  struct Sighting {
    size_t position = 0;
    uint64_t fingerprint = 0;
  };

  std::optional<Sighting> digest_;
  // By index.
  std::map<int, Sighting> observations_;
};

}  // namespace spotter::internal
