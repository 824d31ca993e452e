/* The table of rows, fitted to the width of the screen. */
#pragma once

#include "ui/state.h"

void list_draw(struct ui *ui, struct area area);
/* Appends its columns, also those that a narrow screen drops. */
void list_layout(const struct ui *ui, placement_list *layout);
/* The column beside this one, going round at the ends. The sorted one is shown at any width. */
const struct column *list_neighbour_column(const struct ui *ui, const struct column *column,
					   bool rightward);
/* Selects the first row from `start` on that has the search text, going round at the end. */
void list_search(struct ui *ui, size_t start);
