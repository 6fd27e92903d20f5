#include "base/race.h"

#include <random>

#include "tests/support/assertions.h"

namespace spotter::test {
namespace {

// Returns how many of 1,000 races the challenger wins, when its true time is `ratio` of the
// holder's.
int CountWins(double ratio) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  std::lognormal_distribution<double> noise(0, 0.05);
  int wins = 0;
  for (int i = 0; i < 1000; ++i) {
    internal::Race race;
    while (!race.over()) race.AddRound(ratio * noise(random), noise(random));
    wins += race.decided() && race.challenger() < race.holder();
  }
  return wins;
}

TEST(RaceTest, NoiseSeldomWinsAndARealGainDoes) {
  EXPECT_LT(CountWins(1), 10);
  EXPECT_GT(CountWins(0.8), 990);
  EXPECT_EQ(CountWins(1.2), 0);
}

}  // namespace
}  // namespace spotter::test
