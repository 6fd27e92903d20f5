#pragma once

#include <cstdint>

#include "absl/time/time.h"

namespace spotter::llvm {

// Decides when a session offers a checkpoint. docs/architecture.md gives the reasons. A plain
// value.
class CheckpointPolicy {
 public:
  void NotePass(absl::Duration took, bool changed) {
    unsaved_work_ += took;
    changed_ = changed_ || changed;
  }
  // The user has been shown something that depends on every detail of the module, such as its text.
  void NoteExactView() { must_save_ = must_save_ || changed_; }

  bool IsDue(int64_t instructions) const {
    return must_save_ ||
           unsaved_work_ > kWorkPerSave * (kFixedCost + kCostPerInstruction * instructions);
  }
  void NoteSave() {
    unsaved_work_ = absl::ZeroDuration();
    changed_ = must_save_ = false;
  }

 private:
  // Passes run for this many times the cost of a save before the next one. That bounds both the
  // share of time that goes on saving, and the length of a replay.
  static constexpr int kWorkPerSave = 32;
  // What a save costs, as measured on LLVM 19.
  static constexpr absl::Duration kFixedCost = absl::Microseconds(100);
  static constexpr absl::Duration kCostPerInstruction = absl::Nanoseconds(500);

  absl::Duration unsaved_work_;
  bool changed_ = false;
  // An empty checkpoint is offered at once, because the client retries a replay only if it has one.
  bool must_save_ = true;
};

}  // namespace spotter::llvm
