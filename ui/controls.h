/* The line with the threshold slider and the filter box. Each says how much it hides. */
#pragma once

#include "ui/state.h"

void controls_draw(struct ui *ui, struct pen pen);
/* Appends what the filter hides, such as "8.02 s" or "3 rows". Returns false if that is nothing. */
bool controls_describe_filtered(const struct ui *ui, struct buffer *out);
