/* Finds the separate files that hold an object's symbols and DWARF. */
#pragma once

#include "symbols/elf/elf_file.h"
#include "symbols/files/access.h"
#include "symbols/files/debuginfod.h"

struct debug_sources {
	/* The places that the user has allowed, beside the usual ones. Either may be NULL. */
	struct access *symfs;
	struct debuginfod *debuginfod;
	/* When the recording was last written, by the wall clock; 0 for live processes. */
	uint64_t recorded_at_ns;
	bool has_other_vdso;
	size_t loaded_limit; /* the bytes of symbols and tables to keep; 0 for the default */
};

struct debug_search {
	const struct debug_sources *sources;
	const struct access *access; /* of a process that maps the object */
	const char *path;	     /* of the object, as that process sees it */
	bool missed;		     /* set if a file was looked for and not found */
	bool pending;		     /* set if a download may yet bring what was not found */
	bool needs_isolation; /* set if a file was passed over that only isolate() may open */
};

/* `elf` reads from `fd`. Both are unset, NULL and -1, if nothing was found. */
struct debug_file {
	Elf *elf;
	int fd;
};

/* By build id and by .gnu_debuglink. The build id must match, or if there is none, the checksum. */
struct debug_file debug_file_find(struct debug_search *search, Elf *object);
/* The file of DWARF that dwz has factored out of several debug files. */
struct debug_file debug_file_find_shared(struct debug_search *search, const char *name,
					 const struct build_id *id);
