/* Marks the target's tasks in the kernel, once for all collectors. See bpf/tasks.bpf.c. */
#pragma once

#include "bpf/collector.h"
#include "collect/bpf/features.h"
#include "collect/bpf/programs.h"
#include "collect/tasks/target.h"

struct target_marker;

/*
 * Marks the tasks that exist, and goes on marking their children until it is destroyed. The
 * features must have passed check_btf(). Returns NULL on failure.
 */
struct target_marker *target_marker_create(const struct target *target, shared_maps *shared,
					   struct features *features, struct error *error);
void target_marker_destroy(struct target_marker *target_marker);

/*
 * Calls back once for each user process that is in the target now, with one of its threads. Returns
 * false if they could not all be listed.
 */
bool target_marker_list(struct target_marker *target_marker,
			void (*found)(void *context, uint32_t pid, uint32_t tid), void *context);
struct own_namespace target_marker_namespace(const struct target_marker *target_marker);
/* A program for perf events, that lets them sample only the target. The marker owns it. */
int target_marker_gate_fd(const struct target_marker *target_marker);
/* How many tasks the kernel had no memory to mark. The marker may be NULL. */
uint64_t target_marker_failures(const struct target_marker *target_marker);
/*
 * Marks one more process and its descendants, and calls back for each that was no target before.
 * Returns whether there was any.
 */
bool target_marker_add(struct target_marker *target_marker, uint32_t pid,
		       void (*found)(void *context, uint32_t pid, uint32_t tid), void *context);
