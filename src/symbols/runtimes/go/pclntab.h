/*
 * Go's pclntab gives the name, line and frame size at each address of its code. The runtime needs
 * it, so it survives stripping. Go 1.18 and 1.20 each changed its format.
 */
#pragma once

#include "symbols/runtimes/runtime.h"

struct pclntab {
	uint8_t *bytes; /* of the whole table, into which the cursors point */
	size_t size;
	struct cursor names, units, files, values, functions;
	uint64_t function_count;
	uint64_t text; /* the address from which the functions' are counted */
	uint8_t instruction_bytes;
	bool is_of_1_18;
	uint8_t wrapper_id; /* the kind of function that Go's own tracebacks leave out */
	/* From `go:func.*`, which has the trees of inlined calls. It is empty if it was not found.
	 */
	struct buffer function_data;
};

struct go_function {
	uint64_t start, end;
	const char *name;
	struct cursor record; /* its struct _func, and all that follows */
};

/* Returns false if the file has no table of a known format. Free it even so. */
bool pclntab_load(struct pclntab *table, const struct elf_contents *file);
void pclntab_free(struct pclntab *table);

bool pclntab_find(const struct pclntab *table, uint64_t address, struct go_function *function);
/* A search through all of them. */
bool pclntab_find_named(const struct pclntab *table, const char *name,
			struct go_function *function);
/* How far the stack pointer has moved since the function was entered; negative if unknown. */
int32_t pclntab_frame_bytes(const struct pclntab *table, const struct go_function *function,
			    uint64_t address);
/* Appends the calls that are inlined at the address, and then the function. They borrow names. */
void pclntab_frames(const struct pclntab *table, const struct go_function *function,
		    uint64_t address, frame_list *frames);
