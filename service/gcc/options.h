// GCC's optimisation options, and the actions that set them. Pure.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace spotter::gcc {

// Either a list of flags, or `name`=N for a range of numbers.
struct Option {
  int64_t size() const { return flags.empty() ? most - least + 1 : std::ssize(flags); }
  std::string Flag(int64_t choice) const;

  // Such as "-O", "-fdce" or "--param=max-unroll-times".
  std::string name;
  std::vector<std::string> flags;
  int64_t least = 0;
  int64_t most = 0;
};

// From the output of --help=optimize -Q or --help=param -Q, sorted by name.
std::vector<Option> ParseOptions(std::string_view help);

// For each option: the index of its value, or -1 if it is left out.
using Choices = std::vector<int64_t>;

std::vector<std::string> FlagsOf(const std::vector<Option>& options, const Choices& choices);

struct Move {
  void ApplyTo(const std::vector<Option>& options, Choices& choices) const;

  std::string name;
  size_t option = 0;
  // The choice to make, or what to add to it.
  int64_t amount = 0;
  bool relative = false;
  // It keeps the ABI and the program's meaning, and does more than drop metadata.
  bool safe = false;
};

std::vector<Move> ListMoves(const std::vector<Option>& options);

}  // namespace spotter::gcc
