// libFuzzer's entry points. tests/fuzz/run.sh builds and starts this.

#include <cstdlib>
#include <fstream>
#include <iostream>

#include "tests/fuzz/targets.h"

namespace {

std::string (*check)(std::string_view) = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)

// The first argument is the corpus directory, whose name is the target's.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  const std::string corpus = *argc > 1 ? (*argv)[1] : "";
  std::string names;
  for (const spotter::test::FuzzTarget& target : spotter::test::FuzzTargets()) {
    names += " " + target.name;
    if (!corpus.ends_with("/" + target.name)) continue;
    check = target.check;
    for (size_t i = 0; i < target.seeds.size(); ++i)
      std::ofstream(corpus + "/seed-" + std::to_string(i)) << target.seeds[i];
  }
  if (check) return 0;
  std::cerr << "Choose from:" << names << "\n";
  std::exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  if (const std::string broken = check({data, size}); !broken.empty()) {
    std::cerr << "It is not true that " << broken << "\n";
    std::abort();
  }
  return 0;
}

// NOLINTEND(readability-identifier-naming)
