/* The findings above a table, and the jumps from there to the evidence. */
#pragma once

#include "ui/state.h"

/* Draws as many as suit the area, and returns the lines that they took. */
int findings_draw(struct ui *ui, struct area area);
/* The advice and the path of the selected finding, in place of a row's details. */
void findings_draw_pane(struct ui *ui, struct area area);
/* The path of the open finding, with the evidence for each hop. */
void findings_add_page(line_list *lines, struct ui *ui, int width);
/* Adds the culprits to the target, and says so. */
void findings_follow(struct ui *ui);
/* Goes from the selected finding or thread to its rows in another view or grouping. */
void findings_jump(struct ui *ui);
/* Undoes the last jump. Returns false if there was none. */
bool findings_return(struct ui *ui);
