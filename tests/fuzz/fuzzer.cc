// libFuzzer's entry points. tests/fuzz/run.sh builds and starts this.

#include <array>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iostream>

#include "tests/fuzz/targets.h"

namespace {

std::string (*check)(std::string_view) = nullptr;

// libFuzzer reads any counters in this section.
[[gnu::section("__libfuzzer_extra_counters"), gnu::used]] std::array<uint8_t, 1 << 16> counters;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier)

// GCC's only form of coverage is one that libFuzzer has dropped, so the linker sends it here.
extern "C" [[gnu::no_sanitize("all"), gnu::no_sanitize_coverage]] void
__wrap___sanitizer_cov_trace_pc() {
  const auto place = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  ++reinterpret_cast<uint8_t*>(&counters)[(place ^ place >> 16) % sizeof counters];
}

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

// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier)
