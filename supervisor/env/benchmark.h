#pragma once
#include "supervisor/model/benchmark.h"  // Released programs include it by this path.
