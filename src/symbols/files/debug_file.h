/* Finds the separate files that hold an object's symbols and DWARF. */
#pragma once

#include "symbols/elf/elf_file.h"
#include "symbols/files/debuginfod.h"
#include "symbols/files/file_access.h"

/* Where the files of traced processes are looked for, and how much of them is kept. */
struct debug_sources {
	/* From --symfs and --debuginfod, which add to the usual places. Either may be NULL. */
	struct file_access *symfs;
	struct debuginfod *debuginfod;
	/* When the recording was last written, by the wall clock; 0 for live processes. */
	uint64_t recorded_at_ns;
	bool has_other_vdso; /* the recording's vdso is not this kernel's */
	size_t loaded_limit; /* the bytes of symbols and tables to keep; 0 for the default */
};

/* The search for one object's debug files. The caller sets the first three fields. */
struct debug_search {
	const struct debug_sources *sources;
	const struct file_access *access; /* of a process that maps the object */
	const char *path;		  /* of the object, as that process sees it */
	bool missed;			  /* set if a file was looked for and not found */
	bool pending;			  /* set if a download may yet bring what was not found */
	bool needs_isolation; /* set if a file was passed over that only isolate() may open */
};

/* The caller owns both, and `elf` reads from `fd`. They are NULL and -1 if nothing was found. */
struct debug_file {
	Elf *elf;
	int fd;
};

/* By build id and by .gnu_debuglink. The build id must match, or if there is none, the checksum. */
struct debug_file debug_file_find(struct debug_search *search, Elf *object);
/* The file of DWARF that dwz has factored out of several debug files. */
struct debug_file debug_file_find_shared(struct debug_search *search, const char *name,
					 const struct build_id *id);
