#pragma once
#include "supervisor/guest/request.h"  // Released programs include it by this path.
