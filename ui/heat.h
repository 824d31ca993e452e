/* The heat map: a line for each source, and a cell for each CPU or run of CPUs. */
#pragma once

#include "ui/state.h"

/* The table must be grouped by CPU. */
void heat_draw(struct ui *ui, struct area area);
