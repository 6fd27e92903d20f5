#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "base/unique_fd.h"

namespace spotter::internal {

// Copies the program's output to the host's stderr, with control characters escaped. If the reader
// falls behind, output is dropped, so neither the program nor the keeper ever waits for it.
class Echo {
 public:
  // Does nothing if `target` is invalid.
  explicit Echo(UniqueFd target) : target_(std::move(target)) {}

  void Add(std::string_view bytes);

  // Poll this for writing, then call WriteSome(). -1 while there is nothing to write.
  int fd() const { return queue_.empty() ? -1 : target_.get(); }
  void WriteSome();

  // Writes the queued output, but gives up on a slow reader after about 300 ms.
  void Flush();

 private:
  void AddByte(unsigned char byte);
  void Escape(std::string_view bytes);

  UniqueFd target_;
  std::string queue_;
  // The bytes so far of an incomplete UTF-8 character.
  std::string partial_;
  bool dropping_ = false;
};

}  // namespace spotter::internal
