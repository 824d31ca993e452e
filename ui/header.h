/* The lines above the table. */
#pragma once

#include "ui/state.h"

#define HEADER_LINES 3

/* The tabs and the target; the summary, the window, losses and cost; then controls.h's line. */
void header_draw(struct ui *ui, struct area area);
/* One tab and the gap after it. */
void header_draw_tab(struct ui *ui, struct pen *pen, const struct view *view, bool is_running);
