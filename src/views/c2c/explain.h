/* A cache line as a finding, as details, and as call paths. */
#pragma once

#include "report/call_paths.h"
#include "report/details.h"
#include "report/query.h"

void c2c_find(const struct view_query *asked);
void c2c_details(const struct row *row, struct details *details);
void c2c_walk_paths(struct path_builder *builder, const struct row *row);
