/* The pieces of JSON that views use for their own fields. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* With its quotes; NULL is null. */
void json_write_string(FILE *out, const char *text);
/* These two write a comma, and then a field. */
void json_add_text(FILE *out, const char *name, const char *text);
void json_add_number(FILE *out, const char *name, bool is_known, uint64_t number);
