/* A cache line in words and in a picture, for the screen and for text alike. All is untrusted. */
#pragma once

#include "views/c2c/line.h"

const char *sharing_name(enum sharing sharing);
/* Appends "stats.hits", or "stats+0x8" without DWARF. Returns false if it is in no variable. */
bool access_describe_field(const struct line_access *access, struct buffer *out);
/* Appends "0,2-3". */
void access_describe_cpus(const struct line_access *access, struct buffer *out);
/* Appends the first few fields at these bytes, or else their offsets. */
void line_describe_fields(const struct cache_line *line, uint64_t bytes, struct buffer *out);
/* The same for a sentence, without template arguments. */
void line_say_fields(const struct cache_line *line, uint64_t bytes, struct buffer *out);
/* Appends the name of its most sampled variable. Returns false if it has none. */
bool line_describe_variable(const struct cache_line *line, struct buffer *out);
/* Appends one sentence. */
void line_advise(const struct cache_line *line, struct buffer *out);

/* These append lines of text. The first is a ruler, or the titles. */
void line_draw_bytes(const struct cache_line *line, word_list *lines);
void line_tabulate(const struct cache_line *line, word_list *lines);
