/*
 * An object's dynamic linking: which function each slot of its GOT stands for, and which functions
 * it exports. The tables are read when they are first needed, and each answer is cached.
 */
#pragma once

#include "base/map.h"
#include "symbols/elf/image.h"

/* A function of the object itself, or one that it imports. All zeroes if it is not known. */
struct callee {
	uint64_t address;
	const char *import;
	const char *library; /* the soname that the import's version is from; may be NULL */
};

/* The definitions of one name in .dynsym. */
struct export
{
	uint64_t addresses[4]; /* one for each version that has code of its own */
	size_t count;
	bool is_ifunc;
};

/* Set `elf` and zero the rest. Set `file` before each call. */
struct linkage {
	Elf *elf;
	struct image_file file;
	bool has_failed; /* a read failed, so the answer may be different another time */

	bool has_sections;
	GElf_Shdr got, got_plt, symbols, names, versions, needed_versions;
	VECTOR(GElf_Shdr) unread; /* sections of relocations, cut to what is left of each */
	size_t relocations_read;
	struct map slots;   /* by address */
	struct map exports; /* by name */
};

void linkage_free(struct linkage *linkage);
size_t linkage_bytes(const struct linkage *linkage);

/* Reads up to `size` bytes of a segment that has these flags, and returns how many. */
size_t linkage_read(struct linkage *linkage, uint64_t address, uint32_t flags, void *bytes,
		    size_t size);
/*
 * The function that a call through the GOT slot at this address reaches. It is not known for a
 * variable, or for a local ifunc. The names last as long as the linkage.
 */
struct callee linkage_slot(struct linkage *linkage, uint64_t address);
/* It has no addresses if the object exports no such function. */
struct export linkage_export(struct linkage *linkage, const char *name);
