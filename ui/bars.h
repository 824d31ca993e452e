/* The lines above and below the table. */
#pragma once

#include "ui/state.h"

#define HEADER_LINES 3

/* Tabs, target, window, losses and cost; the summary; the slider and the filter box. */
void bars_draw_header(struct ui *ui, struct area area);
/* The key hints, or a notice. */
void bars_draw_footer(struct ui *ui, struct area area);
