/* What stands in place of a table that has no rows. */
#pragma once

#include "ui/state.h"

/* Says why there are none, and which key would show some. */
void empty_draw(const struct ui *ui, struct area area);
