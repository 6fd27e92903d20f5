#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace spotter::test {

// Runs the few PTX instructions that loop_tool emits, one thread at a time. Throws
// std::exception at any other, and at a register that is read before it is written.
class PtxProgram {
 public:
  // Checks an address and returns the float there.
  using Memory = std::function<float&(uint64_t address)>;

  explicit PtxProgram(const std::string& text);

  const std::string& entry() const { return entry_; }
  void RunThread(void** parameters, unsigned block, unsigned width, unsigned lane,
                 const Memory& memory) const;

 private:
  std::string entry_;
  std::vector<std::string> parameter_names_;
  // Each is its words: the guard if any, the operation, then the operands.
  std::vector<std::vector<std::string>> instructions_;
  std::map<std::string, size_t> labels_;
};

}  // namespace spotter::test
