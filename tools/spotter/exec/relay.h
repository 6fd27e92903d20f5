#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/unique_fd.h"
#include "supervisor/guest/cancellation.h"

namespace spotter::cli {

// Copies one of a child's output streams to one of ours, losing nothing, and keeps its last bytes.
class Relay {
 public:
  // With a `prefix`, each whole line is written after it, as printable text. Without one, the bytes
  // are copied unchanged. After a cancellation, output that `target` cannot take at once is
  // dropped.
  static absl::StatusOr<Relay> Create(int target, std::string prefix,
                                      const Cancellation* cancellation);

  // The end to give to the child. Release it once the child has it.
  int child_fd() const { return child_end_.get(); }
  void ReleaseChildEnd() { child_end_.Reset(); }

  // Poll this descriptor for input, then call Pump(). It is -1 once the stream or target has ended.
  int fd() const { return pipe_.get(); }
  // Returns whether there was anything to carry.
  bool Pump();
  // Carries all that is left. The child's whole tree must be gone.
  void Finish();

  const std::string& tail() const { return tail_; }

 private:
  void Write(std::string_view bytes);
  void WriteLine(std::string_view line);

  int target_ = -1;
  const Cancellation* cancellation_ = nullptr;
  std::string prefix_;
  UniqueFd pipe_;
  UniqueFd child_end_;
  std::string partial_line_;
  std::string tail_;
};

}  // namespace spotter::cli
