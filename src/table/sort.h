/* Orders rows by columns. */
#pragma once

#include "table/table.h"

/* The rows move only at the very end, so the screen can draw them meanwhile. */
void sort_rows(struct row **rows, size_t count, const struct sorting *sorting);
