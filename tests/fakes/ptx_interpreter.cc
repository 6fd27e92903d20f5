#include "tests/fakes/ptx_interpreter.h"

#include <algorithm>
#include <bit>
#include <sstream>
#include <stdexcept>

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

uint64_t Compute(const std::string& operation, uint64_t x, uint64_t y, uint64_t z) {
  if (operation == "mov.u32" || operation == "mov.u64" || operation == "cvt.u64.u32" ||
      operation == "cvta.to.global.u64" || operation == "ld.param.u64") {
    return x;
  }
  if (operation == "mad.lo.u64" || operation == "mad.wide.u32") return x * y + z;
  if (operation == "add.u64") return x + y;
  if (operation == "min.u64") return std::min(x, y);
  if (operation == "div.u64" && y != 0) return x / y;
  if (operation == "rem.u64" && y != 0) return x % y;
  if (operation == "setp.ge.u64") return x >= y;
  if (operation == "setp.ne.u64") return x != y;
  if (operation == "add.f32") return std::bit_cast<uint32_t>(AsFloat(x) + AsFloat(y));
  throw std::runtime_error("cannot run " + operation);
}

}  // namespace

PtxProgram::PtxProgram(const std::string& text) {
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    const std::vector<std::string> words = Words(line);
    if (line.starts_with(".visible .entry")) {
      entry_ = words[2];
      for (size_t i = 5; i < words.size(); i += 3) parameter_names_.push_back(words[i]);
    } else if (line.ends_with(':')) {
      labels_[line.substr(0, line.size() - 1)] = instructions_.size();
    } else if (line.ends_with(';') && words[0] != ".reg") {
      instructions_.push_back(words);
    }
  }
}

void PtxProgram::RunThread(void** parameters, unsigned block, unsigned width, unsigned lane,
                           const Memory& memory) const {
  std::map<std::string, uint64_t> registers = {
      {"%ctaid.x", block}, {"%ntid.x", width}, {"%tid.x", lane}};
  for (size_t i = 0; i < parameter_names_.size(); ++i) {
    registers[parameter_names_[i]] = *static_cast<uint64_t*>(parameters[i]);
  }
  for (size_t next = 0;;) {
    const std::vector<std::string>& words = instructions_.at(next++);
    const auto value = [&](size_t i) -> uint64_t {
      if (i >= words.size()) return 0;
      return std::isdigit(words[i][0]) ? std::stoull(words[i]) : registers.at(words[i]);
    };
    if (words[0] == "ret") return;
    if (words[0] == "bra" || words[0].starts_with('@')) {
      if (words[0] == "bra" || registers.at(words[0].substr(1))) next = labels_.at(words.back());
    } else if (words[0] == "ld.global.f32") {
      registers[words[1]] = std::bit_cast<uint32_t>(memory(value(2)));
    } else if (words[0] == "st.global.f32") {
      memory(value(1)) = AsFloat(value(2));
    } else {
      registers[words[1]] = Compute(words[0], value(2), value(3), value(4));
    }
  }
}

}  // namespace spotter::test
