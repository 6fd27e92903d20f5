#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "supervisor/env/pool.h"
#include "tasks/tune/recipe.h"
#include "tasks/tune/subject.h"
#include "tools/spotter/flags.h"
#include "tools/spotter/output/progress.h"

namespace spotter::cli {

struct Tally {
  void Count(const absl::Status& candidate);

  uint64_t seed = 0;
  int64_t steps = 0;
  int64_t crashes = 0;
  int64_t refusals = 0;
  std::string first_failure;
  // After how many candidates the best became what, from the baseline on.
  std::vector<std::pair<int64_t, double>> history;
};

// What a real compiler says of the winner.
struct Inspection {
  std::string validation;
  // The plan that failed validation, if one did. The baseline has taken its place.
  std::string rejected_command;
  std::string command;
  // Empty where no ELF object can be made.
  std::optional<int64_t> baseline_code_size;
  std::optional<int64_t> code_size;
  Event product;
};

// One run of `tune`, on one benchmark.
class Tuner {
 public:
  // Starts the services and measures the baseline. `flags` must outlive it.
  static absl::StatusOr<std::unique_ptr<Tuner>> Start(const Flags& flags);

  // Searches, then trims and confirms the best. After an error, that is still the best that was
  // seen.
  absl::Status Run();

  // Only if there is a recipe.
  absl::StatusOr<Inspection> Inspect();

  const EnvironmentSpec& spec() const { return spec_; }
  const Environment& environment() { return pool_[0]; }
  const std::optional<Recipe>& recipe() const { return recipe_; }
  const std::string& metric() const { return metric_; }
  const Search& search() const { return *search_; }
  const Tally& tally() const { return tally_; }
  int jobs() const { return pool_.size(); }
  int recoveries() const;

 private:
  Tuner(const Flags& flags, EnvironmentSpec spec, Pool pool, std::optional<Recipe> recipe)
      : flags_(flags),
        spec_(std::move(spec)),
        pool_(std::move(pool)),
        recipe_(std::move(recipe)),
        progress_(/*wanted=*/!flags.on_progress) {}

  absl::Status Prepare(Objective objective);
  absl::Status Explore(absl::Duration limit);
  absl::Status Work(EnvironmentSubject& job, const internal::Deadline& deadline);
  void Shorten(absl::Duration limit);
  // Of the plan that was last played.
  absl::StatusOr<Inspection> Examine(bool validate);

  const Flags& flags_;
  const EnvironmentSpec spec_;
  Pool pool_;
  const std::optional<Recipe> recipe_;
  std::string metric_;
  std::deque<EnvironmentSubject> jobs_;
  std::unique_ptr<Search> search_;
  ProgressLine progress_;

  // The jobs are tasks on one thread, so they share these and the search with no lock.
  Tally tally_;
  int64_t begun_ = 0;
  absl::Status fatal_error_;
};

}  // namespace spotter::cli
