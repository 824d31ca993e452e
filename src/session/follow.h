/* Adds the culprits of findings to the target. */
#pragma once

#include "report/query.h"

/* It adds every process on their paths, and appends the names of those that were new. */
void follow_culprits(struct dataset *dataset, const struct findings *findings,
		     struct buffer *added);
/* The same for the findings of the last tick. */
void follow_latest_culprits(struct dataset *dataset, const struct display *display);
