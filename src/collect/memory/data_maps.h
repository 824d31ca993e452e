/* Tells which cache line an address is in, across processes that share memory. */
#pragma once

#include "base/map.h"
#include "entries/c2c.h"
#include "symbols/process/process_event.h"

/* Memory that is private has a pid and an address, and shared memory a file and an offset. */
struct line_key {
	uint64_t file;	/* a hash; 0 for private memory and for the kernel's */
	uint64_t place; /* the address, or the offset in the file */
	uint64_t pid;
};

struct line_place {
	struct line_key key;
	/* Of the line. If it is shared, this is in the first process that was seen with it. */
	uint64_t address;
	const char *mapping; /* lasts until the next call; NULL if the address is in none */
};

/* All zeroes is empty. */
struct data_maps {
	struct map processes;
	struct map bases; /* from a shared file to the address of its start */
	bool is_live;	  /* so /proc is read */
};

/* Follows a mapping, fork, exec or exit. If `is_live`, mappings come from /proc instead. */
void data_maps_apply(struct data_maps *maps, const struct process_event *event);
struct line_place data_maps_find(struct data_maps *maps, uint32_t pid, uint32_t tid,
				 uint64_t address);
/* Calls back for each process that is known to have the line, with its lowest address of it. */
void data_maps_list_users(const struct data_maps *maps, const struct line_key *key,
			  void (*found)(void *context, uint32_t pid, uint64_t address),
			  void *context);
void data_maps_clear(struct data_maps *maps);

/* With its address, this tells one line from another. It is never NO_LINE. */
static inline uint32_t line_id_of(const struct line_key *key)
{
	return (uint32_t)hash_bytes(key, sizeof(*key), 0) | 1;
}
