#pragma once

namespace spotter {

inline constexpr char kVersion[] = "0.2.0";

}  // namespace spotter
