/* The handlers that took much of a CPU. */
#pragma once

#include "report/query.h"

void kwork_find(const struct view_query *asked);
