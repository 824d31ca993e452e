/*
 * A row's key as names alone: its process, thread, cgroup, lock or caller, and never a pid or an
 * address. Rows of different runs that have equal labels are about the same thing. That is what
 * keeps a Prometheus series going when a process restarts.
 */
#pragma once

#include "dataset/view.h"

struct row_label {
	const char *name;
	char *value;	     /* untrusted; empty if it is not known */
	bool has_few_values; /* such as a state, and unlike a name */
};

/* All zeroes is none. */
struct labels {
	VECTOR(struct row_label) list;
};

/* Appends those of the fields that the row was grouped by. Its whole stack is none of them. */
void row_labels(const struct view *view, const struct row *row, struct labels *labels);
void labels_free(struct labels *labels);

/* For views. A name that the row has lost to an overflow becomes "[other]". */
void labels_add_name(struct labels *labels, const struct row *row, const char *name,
		     const char *value);
void labels_add_category(struct labels *labels, const char *name, const char *value);
