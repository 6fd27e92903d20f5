// The state of loop_tool-v0: a nest of loops that computes C[i] = A[i] + B[i]. Plain data.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace spotter::loop_tool {

// A loop runs the loops inside it `size` times, and then covers `tail` further elements.
struct Loop {
  int64_t size = 1;
  int64_t tail = 0;
  bool threaded = false;
};

// A loop in the form that back ends run. It steps through its range by `stride` elements, at most
// `trips` times, and passes each piece to the next level. The innermost level's stride is 1.
struct Level {
  int64_t stride;
  int64_t trips;
  bool threaded;
};

class Schedule {
 public:
  // In the order of the action spaces.
  enum Action { kToggleMode, kUp, kDown, kToggleThread, kSplit };
  static constexpr int kMaxDepth = 8;

  explicit Schedule(int64_t elements);

  // An action that would not leave a valid nest does nothing. The loops always cover `elements`.
  void Apply(Action action);

  int64_t elements() const { return elements_; }
  // Outermost first.
  const std::vector<Loop>& loops() const { return loops_; }

  // The cursor, and its loop's size and tail.
  std::vector<int64_t> ActionState() const;
  // Prints the loop nest exactly as CompilerGym does, trailing spaces included.
  std::string LoopTree(bool cuda) const;
  std::vector<Level> Lower() const;
  // Returns a string that is different for every state.
  std::string Digest() const;

 private:
  // How many elements the loops from `depth` inwards cover.
  int64_t ElementsFrom(size_t depth) const;
  void Resize(int change);
  void Split();

  int64_t elements_;
  std::vector<Loop> loops_;
  size_t cursor_ = 0;
  // Whether up and down move the cursor, rather than resize its loop.
  bool selecting_ = false;
};

}  // namespace spotter::loop_tool
