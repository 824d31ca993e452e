/* The columns that the cpu and wall views share. */
#pragma once

#include "dataset/view.h"

extern const struct column column_self, column_total_with_callees, column_total_share,
	column_function, column_object;

/* For the grouping by function. */
extern const struct placement function_key_columns[];
extern const struct layout function_layout;

/* Appends "program's function > the one that ran". Returns false if the stack has no frame. */
bool describe_running_place(const struct stack *stack, struct buffer *out);
