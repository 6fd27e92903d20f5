#pragma once
#include "supervisor/env/service.h"
#include "supervisor/model/spec.h"  // Released programs include it by this path.
