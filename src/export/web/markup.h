/*
 * This directory writes the two formats that a browser opens: a report in HTML (html.c), and a
 * flame graph in SVG (svg.c). Each is one file, which is complete without its scripts: those only
 * add sorting, zoom and search.
 *
 * Names come from traced processes. They reach a file only through the functions below, as text or
 * as an attribute's value, and never inside a script or a style sheet. The scripts read them from
 * the document, and put them back only as textContent.
 */
#pragma once

#include <stdio.h>

#include "base/text.h"

/*
 * Safe in HTML and XML, between tags or between double quotes. Controls, and bytes that XML cannot
 * hold, become \xNN.
 */
void markup_write_text(FILE *out, const char *text);
/* Writes <tag class="class">text</tag>. The class may be NULL. Only the text may be untrusted. */
void markup_write_element(FILE *out, const char *tag, const char *class, const char *text);
/* The same, with text that is formatted first. */
void markup_printf_element(FILE *out, const char *tag, const char *class, const char *format, ...)
	PRINTF_LIKE(4);
