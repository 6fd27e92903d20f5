// Every parser of ours that reads another program's bytes, with what must hold for any input.

#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace spotter::test {

struct FuzzTarget {
  std::string name;
  // Returns the property that `input` breaks, or "".
  std::string (*check)(std::string_view input);
  // Good inputs, to mutate.
  std::vector<std::string> seeds;
};

std::vector<FuzzTarget> FuzzTargets();

}  // namespace spotter::test
