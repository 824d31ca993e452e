/* The kernel code that comes and goes: modules and BPF programs. kallsyms gives neither an end. */
#pragma once

#include "symbols/kernel/kallsyms.h"

struct code_extent {
	struct address_range range;
	uint64_t identity; /* differs if other code takes the same place; a program's is its id */
	uint32_t function; /* its place among those of its program */
	bool is_program;
};

typedef VECTOR(struct code_extent) code_extents;

/* Replaces the list with what is loaded now, as far as our privileges show it. */
void code_extents_read(code_extents *extents);
/* The innermost: a module's size includes data that lies elsewhere. NULL if there is none. */
const struct code_extent *code_extents_find(const code_extents *extents, uint64_t address);
/* What kallsyms calls a function of a program, for the caller to free. NULL if it has gone. */
char *code_extent_name(const struct code_extent *extent);
