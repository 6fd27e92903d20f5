#pragma once
#include "supervisor/model/recovery.h"  // Released programs include it by this path.
