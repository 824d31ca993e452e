/* Loads and attaches a BPF object, and reads its maps and iterators. */
#pragma once

#include <bpf/libbpf.h>

#include "base/error.h"
#include "base/vector.h"
#include "collect/bpf/core_types.h"

/* Maps whose names begin with "shared_" are made by the first object, and reused by the others. */
struct shared_map {
	char *name;
	int fd;
};

typedef VECTOR(struct shared_map) shared_maps;

/* The descriptor is borrowed. It is -1 if no object has made that map. */
int shared_maps_find(const shared_maps *maps, const char *name);
void shared_maps_free(shared_maps *maps);

struct mapped_array {
	void *bytes;
	size_t size;
};

/* All zeroes is ready to load. The object belongs to its skeleton. */
struct programs {
	struct core_types types; /* the skeleton is opened with their options */
	struct bpf_object *object;
	VECTOR(struct bpf_link *) links;
	VECTOR(struct mapped_array) arrays;
};

/* libbpf's own messages go to standard error only when asked for. */
void programs_show_log(bool show);

/* Explains errno after a step, such as "load", has failed. Returns false. */
bool programs_fail(struct error *error, const char *step);

/*
 * Loads an open skeleton, reusing the maps in `shared` and adding its own to them. Call
 * programs_close() even after a failure.
 */
bool programs_load(struct programs *programs, struct bpf_object_skeleton *skeleton,
		   const struct btf *kernel, shared_maps *shared, struct error *error);
/* Attaches every tp_btf and fentry program that is loaded and set to attach automatically. */
bool programs_attach_tracepoints(struct programs *programs, struct error *error);
/* Keeps a link until programs_close(), and passes it through. It may be NULL. */
struct bpf_link *programs_keep(struct programs *programs, struct bpf_link *link);
/* Maps an array into memory until programs_close(). NULL, with errno set, on failure. */
void *programs_map(struct programs *programs, const struct bpf_map *map);
/* How often the kernel skipped a program because it was already running on that CPU. */
uint64_t programs_misses(const struct programs *programs);
void programs_close(struct programs *programs);

/*
 * Runs an iterator to its end. The handler gets whole records, or none if the program ended the
 * read early. It runs between reads, so the program is not running meanwhile. Returns false if the
 * iterator could not be read to its end.
 */
typedef void iterator_handler(void *context, const void *records, size_t size);
bool run_iterator(const struct bpf_link *link, iterator_handler *handler, void *context);
