/* The one table of key bindings, from which the keys and the help both work. */
#pragma once

#include "ui/state.h"

#define KEYS_PER_ACTION (VIEW_LIMIT + 1)
/* Past those of ncurses. It opens the filter box even where / searches. */
#define KEY_FILTER 0x1000

#define ON_TABLE (1U << PAGE_TABLE)
#define ON_FINDING (1U << PAGE_FINDING)
#define ON_FLAME (1U << PAGE_FLAME)
#define ON_HELP (1U << 31)

struct action_binding {
	int keys[KEYS_PER_ACTION]; /* ends with 0 */
	/*
	 * ON_ bits of the pages where it works; 0 for all. Of two bindings of a key, the first that
	 * works is run.
	 */
	uint32_t pages;
	bool needs_store;
	const char *label; /* the keys, as people write them */
	const char *help;
	/* In place of the label and the help, where those depend on the list of views. */
	void (*describe)(struct buffer *label, struct buffer *help);
	void (*run)(struct ui *ui, int key);
};

/* Ends with an entry of zeroes. */
extern const struct action_binding action_bindings[];

/* Appends its keys and what they do. */
void action_describe(const struct action_binding *binding, struct buffer *label,
		     struct buffer *help);
void handle_key(struct ui *ui, int key);
