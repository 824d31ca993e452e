/*
 * The kernel code that comes and goes: modules and BPF programs. kallsyms does not say where either
 * ends.
 */
#pragma once

#include "symbols/kernel/kallsyms.h"

/* The addresses of a module, or of one function of a BPF program. */
struct code_extent {
	struct address_range range;
	uint64_t identity; /* differs if other code takes the same place; a program's is its id */
	uint32_t function; /* its index among the functions of its program */
	bool is_program;
};

typedef VECTOR(struct code_extent) code_extents;

/* Replaces the list with what is loaded now, as far as our privileges show it. */
void code_extents_read(code_extents *extents);
/*
 * The extent that holds the address, or NULL. Extents can overlap, since a module's size includes
 * data that lies elsewhere. The one that starts last wins.
 */
const struct code_extent *code_extents_find(const code_extents *extents, uint64_t address);

struct bpf_function {
	struct code_extent extent;
	char *name; /* as in kallsyms; NULL if the program went before it could be asked */
};

/*
 * Functions of BPF programs, oldest first, named by asking the kernel about each program. Programs
 * come and go often, and pxtop's own are loaded after kallsyms is read. Reading it again for each
 * would hold up the caller, which may be the loop that drains the ring buffers.
 */
typedef VECTOR(struct bpf_function) bpf_functions;

/* Names the function of a program's extent, unless it is already the latest at the address. */
void bpf_functions_add(bpf_functions *functions, const struct code_extent *extent,
		       uint64_t address);
/* The latest that held the address, even if it has gone, or NULL. An addition invalidates it. */
const struct bpf_function *bpf_functions_find(const bpf_functions *functions, uint64_t address);
void bpf_functions_free(bpf_functions *functions);
