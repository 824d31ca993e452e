/*
 * Follows the target's forks, execs, mappings and exits, which perf calls side-band events, from
 * mmap pages on every CPU.
 */
#pragma once

#include "base/error.h"
#include "symbols/resolver.h"

struct sideband;

/*
 * Unless `follows_all`, only the processes given to sideband_follow() and their children count.
 * NULL if the events cannot be opened.
 */
struct sideband *sideband_create(struct resolver *resolver, bool follows_all, struct error *error);
void sideband_destroy(struct sideband *sideband);

/*
 * Readable when any CPU has records. After a burst that is at most 1,000 times a second, and 100
 * times while the records are only of other processes.
 */
int sideband_fd(const struct sideband *sideband);
void sideband_follow(struct sideband *sideband, uint32_t pid);
/* Gives the resolver, in order of time, every event from before this call. */
void sideband_drain(struct sideband *sideband);
/* While it is, frequent events are read in large batches, and so late. */
void sideband_set_thrifty(struct sideband *sideband, bool is_thrifty);
/* Opens pages for CPUs that have come online. */
void sideband_check_cpus(struct sideband *sideband);
/* How many times the pages have overflowed since the last call. */
uint64_t sideband_take_losses(struct sideband *sideband);
