/* Builds what the screen shows from the history. Keys may be handled and drawn meanwhile. */
#pragma once

#include "ui/state.h"

/* Empties what no longer suits the view or the page. It must follow every key. */
void refresh_discard(struct ui *ui);
bool refresh_is_due(struct ui *ui);
/* Does what is due, unless a key makes it needless. */
void refresh_build(struct ui *ui);
/* Frees what has been replaced. */
void refresh_sweep(struct ui *ui);
void refresh_free(struct ui *ui);
