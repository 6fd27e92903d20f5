#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace spotter::test {

// Runs the few PTX instructions that Spotter emits, one thread at a time. The constructor throws
// std::exception at any other instruction, and Run() at a register that is read before it is
// written.
class PtxProgram {
 public:
  // Checks an address and returns the float there.
  using Memory = std::function<float&(uint64_t address)>;

  struct Work {
    int64_t instructions = 0;
    int64_t longest_thread = 0;
    bool changed_memory = false;
  };

  explicit PtxProgram(const std::string& text);

  const std::string& entry() const { return entry_; }
  size_t parameter_count() const { return parameters_.size(); }
  // The size of the arrays that the program declares. No instruction can use them.
  uint64_t global_bytes() const { return global_bytes_; }

  // Runs the grid's threads, from the one numbered `first`.
  Work Run(const std::vector<uint64_t>& arguments, unsigned first, unsigned blocks, unsigned width,
           const Memory& memory) const;

 private:
  enum class Operation {
    kMove,
    kMultiplyAdd,
    kAdd,
    kMin,
    kDivide,
    kRemainder,
    kAtLeast,
    kDiffers,
    kAddFloats,
    kLoad,
    kStore,
    kBranchIf,
    kReturn
  };
  // Each operand is the number of a slot: a register, a parameter, a constant or a label.
  struct Instruction {
    Operation operation;
    std::array<int, 4> operands;
  };
  struct Slot {
    uint64_t value = 0;
    bool is_set = false;
  };

  Instruction Decode(std::vector<std::string> words);
  int SlotOf(const std::string& name);
  void RunThread(std::vector<Slot>& slots, const Memory& memory, Work& work) const;

  std::string entry_;
  uint64_t global_bytes_ = 0;
  std::map<std::string, int> slot_numbers_;
  // The slots as each thread starts with them. Only constants and labels are set.
  std::vector<Slot> first_slots_;
  std::vector<int> parameters_;
  // The slots of %ctaid.x, %ntid.x and %tid.x.
  std::array<int, 3> position_;
  std::vector<Instruction> instructions_;
};

}  // namespace spotter::test
