/* The two ends of an HTML or SVG file, with the style sheets and scripts that are built in. */
#pragma once

#include "export/web/flame_graph.h"

struct html_document {
	FILE *out;
	struct short_text nonce; /* by which its security policy knows its own style and script */
};

/* Writes all up to the content of the body. The title is untrusted. */
struct html_document html_begin(FILE *out, const char *title);
void html_end(const struct html_document *document);

/* Writes a whole file: a title, some lines of notes, and the graphs one below the other. */
void svg_write(FILE *out, const char *title, const word_list *notes,
	       const struct flame_graph *graphs, size_t count);
