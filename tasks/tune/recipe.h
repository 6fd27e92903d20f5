// Turns a TuningRecipe into a search.

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "supervisor/env/environment.h"
#include "tasks/tune/strategies.h"

namespace spotter::tasks {

// The observations that a service with a recipe must have.
inline constexpr char kCommandLine[] = "command_line";
inline constexpr char kCodeSize[] = "code_size";
inline constexpr char kValidation[] = "validation";
// A service that has this observation races each build against the last, and reports no difference
// that is within the noise.
inline constexpr char kNoise[] = "RuntimeNoise";
// A service may list the functions outside the program that it calls, one on each
// line.
inline constexpr char kExternalCalls[] = "external_calls";

bool Offers(const Environment& environment, std::string_view observation);

// Returns the spec's recipe. A service that was given by its command or address has none, so it
// gets the first registered recipe whose observations it offers.
std::optional<TuningRecipe> FindRecipe(const Environment& environment);

// `actions` are the names in the action space that is in use.
std::unique_ptr<Strategy> NewStrategyFor(const TuningRecipe& recipe,
                                         const std::vector<std::string>& actions, uint64_t seed);

}  // namespace spotter::tasks
