/* Finds programs that are not waiting at all, and says where they run. */
#pragma once

#include "report/query.h"

/* The other views' findings must have been added. */
void cpu_find(const struct view_query *asked);
