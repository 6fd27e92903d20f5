// The fuzz targets, on mutations that are the same every time.

#include <random>

#include "absl/strings/escaping.h"
#include "tests/fuzz/targets.h"
#include "tests/support/assertions.h"

namespace spotter::test {
namespace {

void Mutate(std::string& input, const std::string& donor, std::mt19937& random) {
  const size_t at = random() % (input.size() + 1);
  const size_t size = random() % 16;
  switch (random() % 5) {
    case 0:
      input.replace(at, 1, 1, static_cast<char>(random()));
      break;
    case 1:
      input.erase(at, size);
      break;
    case 2:
      input.insert(at, size, "\n\0\xff\x1b 9"[random() % 6]);
      break;
    case 3:
      input.insert(at, donor, random() % donor.size(), 4 * size);
      break;
    default:
      input.resize(at);
  }
}

class PropertyTest : public ::testing::TestWithParam<FuzzTarget> {};

INSTANTIATE_TEST_SUITE_P(Parsers, PropertyTest, ::testing::ValuesIn(FuzzTargets()),
                         [](const auto& info) { return info.param.name; });

TEST_P(PropertyTest, HoldsForAnyInput) {
  const FuzzTarget& target = GetParam();
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  const auto seed = [&] { return target.seeds[random() % target.seeds.size()]; };
  for (int round = 0; round < 3000; ++round) {
    std::string input = seed();
    for (int i = 0; i < round % 5; ++i) Mutate(input, seed(), random);
    ASSERT_EQ(target.check(input), "") << absl::CHexEscape(input);
  }
}

}  // namespace
}  // namespace spotter::test
