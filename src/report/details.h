/* Lines of text with which a view explains one row, below it in text or beside it on the screen. */
#pragma once

#include "table/column.h"

enum details_place {
	DETAILS_IN_TEXT,
	DETAILS_IN_VERBOSE_TEXT,
	DETAILS_IN_PANE, /* where the row may be NULL */
	DETAILS_ON_PAGE,
};

/* How the screen lays a line out. */
enum detail_form {
	DETAIL_VERBATIM,
	DETAIL_WRAPPED,
	DETAIL_HANGING, /* wrapped, with its later lines indented */
	DETAIL_HEADING,
};

struct detail {
	enum detail_form form;
	enum tone tone;
	char *text; /* untrusted */
};

/* All zeroes, with a place, is empty. */
struct details {
	enum details_place place;
	struct buffer title; /* of the pane */
	VECTOR(struct detail) lines;
};

/* Copies the text. */
void details_add(struct details *details, enum detail_form form, enum tone tone, const char *text);
void details_free(struct details *details);
