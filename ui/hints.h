/* The bottom line: the keys that matter on this page, a prompt, or a notice. */
#pragma once

#include "ui/state.h"

struct hint {
	const char *keys, *meaning;
	int key;  /* what a click on it presses, or 0 */
	int rank; /* the higher, the sooner it goes from a narrow screen */
};

void hints_draw_footer(struct ui *ui, struct pen pen);
/* Draws those that fit, in their order. The list ends with an entry of zeroes. */
void hints_draw(struct ui *ui, struct pen *pen, const struct hint *hints);
