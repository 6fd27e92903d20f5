// Whole jobs: what the commands of the same names do. Each blocks, is thread-safe, and leaves
// nothing running. Every error carries a ServiceError.

#pragma once

#include "tasks/check/check.h"
#include "tasks/doctor/doctor.h"
#include "tasks/reduce/reduce.h"
#include "tasks/replay/replay.h"
#include "tasks/tune/tune.h"
