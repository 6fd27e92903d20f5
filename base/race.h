// Decides which of two noisy contestants is better, from rounds in which each takes a turn. Pure.

#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace spotter::internal {

// `values` must not be empty.
inline double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// A contestant wins if it takes 9 rounds of 9 or 14 of 15, which one that is no better does about
// twice in a thousand races. Its lead must also be larger than the noise.
class Race {
 public:
  static constexpr int kFewestRounds = 9;
  static constexpr int kMostRounds = 15;

  // The lower cost takes the round.
  void AddRound(double challenger, double holder) {
    challenger_.push_back(challenger);
    holder_.push_back(holder);
    wins_ += challenger < holder;
    losses_ += challenger > holder;
  }

  int rounds() const { return static_cast<int>(holder_.size()); }
  // Whether more rounds are pointless.
  bool over() const {
    return rounds() == kMostRounds || (rounds() >= kFewestRounds && (decided() || !winnable()));
  }
  bool decided() const {
    return rounds() >= kFewestRounds && std::max(wins_, losses_) >= kShareToWin * rounds() &&
           std::abs(challenger() - holder()) > noise();
  }

  // The median costs. The methods from here on need at least one round.
  double challenger() const { return Median(challenger_); }
  double holder() const { return Median(holder_); }
  // How far a typical measurement lies from its own median, added up for the two contestants.
  double noise() const { return Deviation(challenger_) + Deviation(holder_); }

 private:
  static constexpr double kShareToWin = 0.93;

  bool winnable() const {
    return std::max(wins_, losses_) + kMostRounds - rounds() >= kShareToWin * kMostRounds;
  }

  static double Deviation(std::vector<double> values) {
    const double median = Median(values);
    for (double& value : values) value = std::abs(value - median);
    return Median(values);
  }

  std::vector<double> challenger_;
  std::vector<double> holder_;
  int wins_ = 0;
  int losses_ = 0;
};

}  // namespace spotter::internal
