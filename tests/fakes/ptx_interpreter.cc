#include "tests/fakes/ptx_interpreter.h"

#include <algorithm>
#include <bit>
#include <sstream>
#include <stdexcept>
#include <utility>

namespace spotter::test {
namespace {

std::vector<std::string> Words(std::string line) {
  std::ranges::replace_if(
      line, [](char c) { return std::string_view(",;[]()").find(c) != std::string::npos; }, ' ');
  std::istringstream stream(line);
  std::vector<std::string> words;
  for (std::string word; stream >> word;) words.push_back(word);
  return words;
}

float AsFloat(uint64_t bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits)); }

}  // namespace

PtxProgram::PtxProgram(const std::string& text)
    : position_{SlotOf("%ctaid.x"), SlotOf("%ntid.x"), SlotOf("%tid.x")} {
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    const std::vector<std::string> words = Words(line);
    if (line.starts_with(".visible .entry")) {
      entry_ = words[2];
      for (size_t i = 5; i < words.size(); i += 3) parameters_.push_back(SlotOf(words[i]));
    } else if (line.starts_with(".visible .global .b8")) {
      global_bytes_ += std::stoull(words.back());
    } else if (line.ends_with(':')) {
      const int label = SlotOf(line.substr(0, line.size() - 1));
      first_slots_[label] = {instructions_.size(), true};
    } else if (line.ends_with(';') && words[0] != ".reg") {
      instructions_.push_back(Decode(words));
    }
  }
}

PtxProgram::Instruction PtxProgram::Decode(std::vector<std::string> words) {
  using enum Operation;
  static const auto& operations =
      *new std::map<std::string, Operation>{{"mov.u32", kMove},
                                            {"mov.u64", kMove},
                                            {"cvt.u64.u32", kMove},
                                            {"cvta.to.global.u64", kMove},
                                            {"ld.param.u64", kMove},
                                            {"mad.lo.u64", kMultiplyAdd},
                                            {"mad.wide.u32", kMultiplyAdd},
                                            {"add.u64", kAdd},
                                            {"min.u64", kMin},
                                            {"div.u64", kDivide},
                                            {"rem.u64", kRemainder},
                                            {"setp.ge.u64", kAtLeast},
                                            {"setp.ne.u64", kDiffers},
                                            {"add.f32", kAddFloats},
                                            {"ld.global.f32", kLoad},
                                            {"st.global.f32", kStore},
                                            {"bra", kBranchIf},
                                            {"ret", kReturn}};
  // The guard of a branch becomes its last operand. Only branches may have one.
  if (words[0].starts_with('@') && words[1] == "bra") {
    words = {"bra", words[2], words[0].substr(1)};
  } else if (words[0] == "bra") {
    words.emplace_back("1");
  }
  if (!operations.contains(words[0])) throw std::runtime_error("cannot run " + words[0]);
  words.resize(5, "0");
  return {operations.at(words[0]),
          {SlotOf(words[1]), SlotOf(words[2]), SlotOf(words[3]), SlotOf(words[4])}};
}

int PtxProgram::SlotOf(const std::string& name) {
  const auto [entry, is_new] = slot_numbers_.try_emplace(name, first_slots_.size());
  if (is_new)
    first_slots_.push_back(std::isdigit(name[0]) ? Slot{std::stoull(name), true} : Slot());
  return entry->second;
}

PtxProgram::Work PtxProgram::Run(const std::vector<uint64_t>& arguments, unsigned first,
                                 unsigned blocks, unsigned width, const Memory& memory) const {
  Work work;
  std::vector<Slot> slots;
  for (unsigned thread = first; thread < blocks * width; ++thread) {
    slots = first_slots_;
    for (size_t i = 0; i < parameters_.size(); ++i) slots[parameters_[i]] = {arguments[i], true};
    slots[position_[0]] = {thread / width, true};
    slots[position_[1]] = {width, true};
    slots[position_[2]] = {thread % width, true};
    RunThread(slots, memory, work);
  }
  return work;
}

void PtxProgram::RunThread(std::vector<Slot>& slots, const Memory& memory, Work& work) const {
  using enum Operation;
  size_t next = 0;
  for (int64_t count = 1;; ++count) {
    const Instruction& instruction = instructions_.at(next++);
    const auto read = [&](int operand) {
      const Slot& slot = slots[instruction.operands[operand]];
      if (!slot.is_set) throw std::runtime_error("a register is read before it is written");
      return slot.value;
    };
    const auto write = [&](uint64_t value) { slots[instruction.operands[0]] = {value, true}; };
    switch (instruction.operation) {
      case kMove:
        write(read(1));
        break;
      case kMultiplyAdd:
        write(read(1) * read(2) + read(3));
        break;
      case kAdd:
        write(read(1) + read(2));
        break;
      case kMin:
        write(std::min(read(1), read(2)));
        break;
      case kDivide:
        write(read(1) / read(2));
        break;
      case kRemainder:
        write(read(1) % read(2));
        break;
      case kAtLeast:
        write(read(1) >= read(2));
        break;
      case kDiffers:
        write(read(1) != read(2));
        break;
      case kAddFloats:
        write(std::bit_cast<uint32_t>(AsFloat(read(1)) + AsFloat(read(2))));
        break;
      case kLoad:
        write(std::bit_cast<uint32_t>(memory(read(1))));
        break;
      case kStore:
        work.changed_memory |= std::exchange(memory(read(0)), AsFloat(read(1))) != AsFloat(read(1));
        break;
      case kBranchIf:
        if (read(1)) next = read(0);
        break;
      case kReturn:
        work.instructions += count;
        work.longest_thread = std::max(work.longest_thread, count);
        return;
    }
  }
}

}  // namespace spotter::test
