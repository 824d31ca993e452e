/* What diff compares of the offcpu view: see report/time_use.h. */
#pragma once

#include "report/time_use.h"

#define OFFCPU_USE_FIELDS (BY_PID | BY_KIND | BY_STACK | BY_REASON | BY_OBJECT)

void offcpu_add_uses(const struct view_query *asked, const struct row *row,
		     const struct time_use_sink *sink);
