#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/status.h"

namespace spotter::loop_tool {

// The inputs and the output of the addition, in the service's memory.
class Arrays {
 public:
  // Each array has this many extra elements, which reveal a loop that runs past its end.
  static constexpr int64_t kGuard = 64;

  explicit Arrays(int64_t elements);
  Arrays(const Arrays&) = delete;
  Arrays& operator=(const Arrays&) = delete;

  int64_t elements() const { return elements_; }
  const float* a() const { return a_; }
  const float* b() const { return b_; }
  float* c() { return c_; }

  // Fills the first `count` outputs, and the guard after them, with a value that no sum has.
  void ClearOutput(int64_t count);
  // Checks that the first `count` outputs are correct, and that the guard is untouched.
  absl::Status CheckOutput(int64_t count) const;

 private:
  int64_t elements_;
  std::vector<float> storage_;
  float* a_;
  float* b_;
  float* c_;
};

}  // namespace spotter::loop_tool
