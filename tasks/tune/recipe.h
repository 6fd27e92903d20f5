// What `tune` knows of the two real compilers, beyond what any service tells it. Pure.

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "supervisor/env/environment.h"
#include "tasks/tune/strategies.h"

namespace spotter::cli {

// Both have these observations, and this action space.
inline constexpr char kCommandLine[] = "command_line";
inline constexpr char kCodeSize[] = "code_size";
inline constexpr char kValidation[] = "validation";
inline constexpr char kSafeActions[] = "safe";

struct Recipe {
  // Its actions are settings, whose order hardly matters, and not passes.
  bool settings = false;
  // The action to beat, and what people call it.
  std::string baseline;
  std::string baseline_flag;
  // The observation that holds the result.
  std::string product;
};

// Empty for any other service.
std::optional<Recipe> FindRecipe(const Environment& environment);

// The search that suits it. `actions` are the names of the space in use.
std::unique_ptr<Strategy> NewStrategyFor(const Recipe& recipe,
                                         const std::vector<std::string>& actions, uint64_t seed);

}  // namespace spotter::cli
