#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "proto/verdict.h"
#include "supervisor/env/environment.h"

namespace spotter {

struct TuneProgress {
  // From 0 to 1.
  double done = 0;
  int64_t steps = 0;
  double baseline = 0;
  double best = 0;
  // Empty during the search. After it, what is being done, such as "Validating the best".
  std::string_view stage;
};

struct TuneOptions {
  enum class Search { kAuto, kGreedy, kRandom };

  // The search ends at whichever comes first. With neither, it takes 8 s, or 30 s for a compiler.
  // A compiler's time covers all but the start of its services, and is overrun by at most 2 s. If
  // the baseline alone needs longer, Tune() fails with TIMED_OUT.
  std::optional<absl::Duration> time;
  std::optional<int64_t> steps;
  std::optional<uint64_t> seed;
  // How many candidates are tried at once. The default is 1, or for a compiler the CPUs.
  std::optional<int> jobs;
  Search search = Search::kAuto;
  // A file for the best object or bitcode. It needs a TuningRecipe.
  std::optional<std::string> output;
  // Gives up a compiler's candidate that takes far longer than the baseline did, since some orders
  // of passes never end. Otherwise only the call timeout limits it.
  bool cut_off_slow_candidates = true;
  // It may run on the library's event thread, so it must neither block nor call the library.
  std::function<void(const TuneProgress&)> on_progress;
};

// What a real compiler says of the winner.
struct Inspection {
  Verdict::Result verdict = Verdict::kSkip;
  // The verdict with its reason, in the service's own words.
  std::string validation;
  // The compiler's own command for the result.
  std::string command;
  // The command of the first plan that led the search and then failed validation, if one did.
  std::string rejected_command;
  // Bytes of machine code. They are unset where no ELF object can be made.
  std::optional<int64_t> baseline_code_size;
  std::optional<int64_t> code_size;
  // How many plans led the search, and then failed validation or lost external calls.
  int64_t rejections = 0;
};

struct TuneResult {
  Placement placement;
  std::string benchmark;
  std::string action_space;
  // The best actions by name, and the same in the form that `spotter run --actions` takes.
  std::vector<std::string> actions;
  std::string action_list;
  // The spec's state_observation after those actions.
  std::string state;

  // The observation that was measured.
  std::string metric;
  double baseline = 0;
  double best = 0;
  // Such as "-Os". Empty if the baseline is to take no action.
  std::string baseline_name;
  bool improved = false;
  // The best was measured again, after the search.
  bool confirmed = false;
  bool interrupted = false;
  std::optional<Inspection> inspection;

  uint64_t seed = 0;
  int jobs = 0;
  // How many candidates were tried, and how many of those crashed, hung or were refused.
  int64_t steps = 0;
  int64_t crashes = 0;
  int64_t refusals = 0;
  std::string first_failure;
  int recoveries = 0;
  // Each new best value, after how many candidates. The first is the baseline.
  std::vector<std::pair<int64_t, double>> history;

  // A failure after the baseline was measured. The other fields still hold the best so far.
  absl::Status error;
  // For a compiler's Runtime: the noise of the last timing, as a share of the time.
  std::optional<double> noise;
};

// Searches for the actions that do the most for the spec's first reward. Of `episodes`, it reads
// the benchmark and the action space. Cancelling `service.cancellation` ends the search with the
// best so far, which for a compiler is returned at once. Tune() resets the cancellation.
absl::StatusOr<TuneResult> Tune(const EnvironmentSpec& spec, const TuneOptions& options = {},
                                ServiceOptions service = {}, const EpisodeOptions& episodes = {});

}  // namespace spotter
