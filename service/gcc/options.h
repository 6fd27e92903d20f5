// GCC's optimisation options, and the actions that set them. Pure.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace spotter::gcc {

// One option of GCC. Its values are either `flags`, or `name`=N for N from `least` to `most`.
struct Option {
  int64_t size() const { return flags.empty() ? most - least + 1 : std::ssize(flags); }
  std::string Flag(int64_t choice) const;

  // Such as "-O", "-fdce" or "--param=max-unroll-times".
  std::string name;
  std::vector<std::string> flags;
  int64_t least = 0;
  int64_t most = 0;
};

// Parses the output of --help=optimize -Q or --help=param -Q, from GCC 9 on. The result is sorted
// by name.
std::vector<Option> ParseOptions(std::string_view help);

// For each option: the index of its value, or -1 if it is left out.
using Choices = std::vector<int64_t>;

std::vector<std::string> FlagsOf(const std::vector<Option>& options, const Choices& choices);

struct Move {
  void ApplyTo(const std::vector<Option>& options, Choices& choices) const;

  std::string name;
  size_t option = 0;
  // The option's new choice or, if `relative`, the number to add to its current choice.
  int64_t amount = 0;
  bool relative = false;
  // Whether the action keeps the ABI and the program's meaning, and affects more than metadata.
  bool safe = false;
  // Whether the action can make a correct program behave differently.
  bool breaks_programs = false;
};

std::vector<Move> ListMoves(const std::vector<Option>& options);

}  // namespace spotter::gcc
