#pragma once

#include "python/native/values.h"

namespace spotter::python {

// Adds gym_spotter._core.Pool, which _core.pyi describes.
void BindPool(nb::module_& module);

}  // namespace spotter::python
