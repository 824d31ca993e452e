/* Orders rows by columns. */
#pragma once

#include "table/query.h"

void sort_rows(struct row **rows, size_t count, const struct sorting *sorting);
