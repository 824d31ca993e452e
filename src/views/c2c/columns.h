/* The columns of the c2c view, and which of them each engine shows. */
#pragma once

#include "dataset/view.h"

extern const struct column *const c2c_columns[];
extern const struct grouping c2c_groupings[];

struct layout c2c_choose_layout(const struct view_data *data);
