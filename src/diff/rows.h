/* Compares one view's rows and call paths. */
#pragma once

#include "diff/names.h"

/* The compared view has only its `view`. */
void rows_compare(struct compared_view *compared, const struct compared_side sides[SIDES],
		  const struct basis *basis, const struct renaming *renaming);
