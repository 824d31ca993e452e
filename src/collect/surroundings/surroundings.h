/*
 * This directory measures what lies around the target's waits, and adds it to the scheduler
 * collector's ticks as facts (entries/facts.h). Each part works only while some wait calls for it,
 * so a quiet machine pays nothing:
 *
 *   object_names.c   names the object of a wait
 *   peers.c          who is at the other end of a pipe, socket or file lock
 *   outsiders.c      what those are doing, if they are outside the target
 *   troubles.c       which processes lacked a CPU or waited for a disk. For them:
 *   cgroup_limits.c    the limits that they are under
 *   cpu_rivals.c       who had their CPUs
 *   disks.c            what the disks did, and for whom
 *   transactions.c   which of PostgreSQL's sessions could hold a lock
 *
 * probes.c runs the BPF iterators, and task_usage.c keeps each thread's counters between two runs.
 */
#pragma once

#include "table/aggregator.h"

struct context;

/* If its iterators cannot be loaded, it warns, and only names objects. */
struct surroundings *surroundings_create(struct context *ctx, struct aggregator *aggregator);
/* It accepts NULL. */
void surroundings_destroy(struct surroundings *surroundings);

/* Takes the first readings. The waits that are already open must be in the aggregator. */
void surroundings_begin(struct surroundings *surroundings);
/* It becomes readable when surroundings_look() is due. */
int surroundings_fd(const struct surroundings *surroundings);
void surroundings_look(struct surroundings *surroundings);
/* Call it once the aggregator has all of the tick's waits. */
void surroundings_end_tick(struct surroundings *surroundings);

/* Keeps an object until the record of its wait, which follows it. */
void surroundings_see_object(struct surroundings *surroundings, const struct object_record *record);
/* Returns a reference to the wait's object, or NULL. An ended wait stands for `weight_ns` of
 * waiting on that. */
struct wait_object *surroundings_see_wait(struct surroundings *surroundings,
					  const struct wait_record *record, const struct wait *wait,
					  bool is_open, uint64_t weight_ns);

/* Appends "&dentry" for an address in such an object. `surroundings` may be NULL. */
bool surroundings_name_slab(struct surroundings *surroundings, uint64_t address,
			    struct buffer *name);
