/* The pane below the table, the page of one row, and the help page. */
#pragma once

#include "ui/state.h"

/* The selected row's stack, beside the view's direct events. */
void details_draw_pane(struct ui *ui, struct area area);
/* Whichever of the two pages is open. */
void details_draw_page(struct ui *ui, struct area area);
