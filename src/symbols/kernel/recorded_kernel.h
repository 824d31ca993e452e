/* The kernel that a recording came from, and where its symbols can be had. */
#pragma once

#include "base/error.h"
#include "symbols/elf/elf_file.h"
#include "symbols/kernel/kallsyms.h"

struct module_map {
	char *name;
	struct address_range range;
};

/* All zeroes is a kernel of which nothing is known. */
struct kernel_origin {
	char *release;
	struct build_id build_id;
	char anchor[32]; /* a symbol whose address tells where the kernel was loaded */
	uint64_t anchor_address;
	uint64_t end; /* of its text or its data */
	VECTOR(struct module_map) modules;
	struct kallsyms recorded; /* the symbols that a recording of pxtop's carries */
	struct prefetch *prefetch;
};

/* `path` is that of the module's file, or "[name]". */
void kernel_origin_add_module(struct kernel_origin *origin, const char *path, uint64_t start,
			      uint64_t end);
void kernel_origin_free(struct kernel_origin *origin);

/* If its build id is the running kernel's, starts to load kallsyms, which takes a while. */
void kernel_origin_prefetch(struct kernel_origin *origin);
/* Describes the running kernel. Its addresses are zero if kallsyms hides them. */
void kernel_origin_of_running(struct kernel_origin *origin);
/* Whether this is the same build as the running kernel, in this boot or another. */
bool kernel_origin_is_running(const struct kernel_origin *origin);

/* Each may be NULL. With none, names come from the running kernel, and follow its changes. */
struct kernel_sources {
	const char *kallsyms, *vmlinux;
	const struct kernel_origin *origin;
};

/* Loads the symbols, at the addresses that they had in the origin. */
bool kernel_sources_load(const struct kernel_sources *sources, struct kallsyms *table,
			 struct error *error);
