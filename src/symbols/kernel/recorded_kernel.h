/* Describes the kernel of a recording, and loads kernel symbols from the best source. */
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
	/*
	 * A symbol, such as _text, whose address shows where KASLR put the kernel. perf calls it
	 * the reference relocation symbol (ref_reloc_sym).
	 */
	char ref_reloc_sym[32];
	uint64_t ref_reloc_address;
	uint64_t end; /* of its text or its data */
	VECTOR(struct module_map) modules;
	struct kallsyms recorded;  /* the symbols embedded in a recording of pxtop's */
	struct prefetch *prefetch; /* see recorded_kernel_prefetch() */
};

/* `path` is that of the module's file, or "[name]". */
void recorded_kernel_add_module(struct recorded_kernel *kernel, const char *path, uint64_t start,
				uint64_t end);
void recorded_kernel_free(struct recorded_kernel *kernel);

/* If its build id is the running kernel's, starts to load kallsyms, which takes a while. */
void recorded_kernel_prefetch(struct recorded_kernel *kernel);
/* Describes the running kernel. Its addresses are zero if kallsyms hides them. */
void recorded_kernel_of_running(struct recorded_kernel *kernel);
/* Whether this is the same build as the running kernel, in this boot or another. */
bool recorded_kernel_is_running(const struct recorded_kernel *kernel);

/* Each may be NULL. With none, names come from the running kernel, and follow its changes. */
struct kernel_sources {
	const char *kallsyms, *vmlinux;		/* paths that the user gave */
	const struct recorded_kernel *recorded; /* if the addresses come from a recording */
};

/*
 * Loads the symbols, at the addresses that they had in the recorded kernel if there is one. The
 * table starts as all zeroes, and the caller frees it even on failure.
 */
bool kernel_sources_load(const struct kernel_sources *sources, struct kallsyms *table,
			 struct error *error);
