#pragma once

namespace spotter {

inline constexpr char kVersion[] = "0.1.0";

}  // namespace spotter
