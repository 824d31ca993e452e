/* The names that a JIT compiler gives its code in /tmp/perf-PID.map. */
#pragma once

#include <stdint.h>

struct perf_map;

/*
 * Notes where the process's map is, and the credentials to read it with. Returns one reference, or
 * NULL if the process is gone. Call it under watchdog_run().
 */
struct perf_map *perf_map_create(uint32_t pid, uint32_t tid);
/*
 * The same, but it calls the watchdog itself. NULL also if the process has called exec, and so has
 * another start_stack.
 */
struct perf_map *perf_map_create_watched(uint32_t pid, uint32_t tid, uint64_t start_stack);
/* A forked child keeps its parent's JIT-compiled code, and so shares its map. Both accept NULL. */
struct perf_map *perf_map_hold(struct perf_map *map);
void perf_map_release(struct perf_map *map);

/* Reads what the process had written by that time, unless that has been done. */
void perf_map_update(struct perf_map *map, uint64_t time_ns);
/* The name of the latest entry that covers the address, or NULL. It lasts until the next update. */
const char *perf_map_find(struct perf_map *map, uint64_t address, uint64_t *offset);
