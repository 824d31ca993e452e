/* Finds the uses of time that have changed, and says how. */
#pragma once

#include "diff/names.h"

/* Sets the comparison's changes, its basis and its busy times. It must have its views. */
void changes_find(struct comparison *comparison, const struct compared_side sides[SIDES],
		  const struct renaming *renaming);
