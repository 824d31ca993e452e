/*
 * The names that processes go by, on this machine or in a recording. An index turns a name that was
 * given to -p into pids, or else says which names are near it.
 */
#pragma once

#include "base/map.h"
#include "collect/tasks/target.h"
#include "table/key.h"

#define KNOWN_NAME_SIZE 256

enum name_kind {
	NAME_OF_PROCESS,
	NAME_OF_THREAD,
	NAME_OF_PROGRAM, /* its argv[0], executable or interpreter's script */
	NAME_OF_SCRIPT,	 /* any of its arguments. It is only ever suggested */
};

struct known_name {
	uint32_t pid;
	enum name_kind kind;
	char process[COMM_SIZE];
	char text[KNOWN_NAME_SIZE]; /* in the index, it ends at its NUL */
};

/* All zeroes is empty. */
struct name_index {
	struct map names; /* its keys are struct known_name */
	bool is_cut;	  /* it has only the first 15 bytes of any name, so those must do */
};

/* `process` is that process's own name, or "" if that is unknown. */
void name_index_add(struct name_index *index, uint32_t pid, const char *process,
		    enum name_kind kind, const char *text);
void name_index_clear(struct name_index *index);

bool name_index_matches(const struct name_index *index, const struct known_name *known,
			const char *wanted);
/* Appends the pids that have that name, and are not yet in the list. */
void name_index_find(const struct name_index *index, const char *wanted, id_list *pids);
/* Sets an error that suggests the nearest names, and is false. `file` is NULL for this machine. */
bool name_index_fail(const struct name_index *index, const char *typed, const char *file,
		     struct error *error);

/* Whether the kernel would cut `name` to `comm`, or it is just that. */
bool comm_is_of(const char *comm, const char *name);

#define for_each_known_name(known, index)                                                          \
	map_for_each(const char, value_of_##known, &(index)->names)                                \
		for (const struct known_name *known = map_key(value_of_##known); known;            \
		     known = NULL)
