/* The fields that only the c2c view has in JSON. */
#pragma once

#include "dataset/view.h"

void c2c_add_json_engine(FILE *out, const struct view_data *data, const struct table *table);
void c2c_add_json_line(FILE *out, const struct row *row);
