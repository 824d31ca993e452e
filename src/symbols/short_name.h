/*
 * Shortens the name of a function to fit a width, so that the name itself is cut last.
 *
 * The text is one name, or a place such as "caller > callee". What goes, in this order: an offset;
 * template arguments and parameters; outer namespaces and packages; the callee; the class.
 */
#pragma once

#include "base/text.h"

/* Appends the longest form that fits in `width` columns, or if none does, the shortest. */
void name_shorten(struct buffer *out, const char *text, size_t width);
/* Appends the name alone, with all its scopes but no template arguments or parameters. */
void name_without_arguments(struct buffer *out, const char *name);
/* The columns that the function and its class take. A table keeps that much room for them. */
size_t name_essential_width(const char *text);
