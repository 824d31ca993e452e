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
struct recorded_kernel {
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
void recorded_kernel_add_module(struct recorded_kernel *origin, const char *path, uint64_t start,
				uint64_t end);
void recorded_kernel_free(struct recorded_kernel *origin);

/* If its build id is the running kernel's, starts to load kallsyms, which takes a while. */
void recorded_kernel_prefetch(struct recorded_kernel *origin);
/* Describes the running kernel. Its addresses are zero if kallsyms hides them. */
void recorded_kernel_of_running(struct recorded_kernel *origin);
/* Whether this is the same build as the running kernel, in this boot or another. */
bool recorded_kernel_is_running(const struct recorded_kernel *origin);

/* Each may be NULL. With none, names come from the running kernel, and follow its changes. */
struct kernel_sources {
	const char *kallsyms, *vmlinux;
	const struct recorded_kernel *origin;
};

/* Loads the symbols, at the addresses that they had in the origin. */
bool kernel_sources_load(const struct kernel_sources *sources, struct kallsyms *table,
			 struct error *error);
