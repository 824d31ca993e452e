/* Perf events that write to one set of mmap pages on each CPU. */
#pragma once

#include "base/cpus.h"
#include "base/error.h"
#include "perf/events.h"
#include "perf/ring.h"
#include "perf/target_filter.h"

struct tap_task {
	uint32_t tid;
	bool with_descendants;
};

/* Whose events to take. */
struct tap_target {
	bool is_machine;
	int cgroup_fd; /* narrows the machine; -1 for none */
	VECTOR(struct tap_task) tasks;
	bool has_command; /* the next child of this thread, from its exec on */
};

struct tap_descriptor {
	int fd;
	uint32_t event, cpu;
	bool starts_itself;
};

struct tap {
	struct perf_events events;
	struct cpu_list cpus;
	uint32_t cpu_count;
	struct perf_ring *rings; /* by CPU */
	uint64_t *marked_losses; /* by CPU: the kernel's count when tap_drain() last marked a gap */
	VECTOR(struct tap_descriptor) descriptors;
	int epoll_fd; /* readable when a ring is filling up */
	int tracefs;  /* -1 until it is needed */
	uint64_t read_format;
	struct target_filter filter;
};

/* `pages` is a power of two, or 0 to suit the number of CPUs. */
struct tap *tap_create(uint32_t pages, struct error *error);
void tap_destroy(struct tap *tap);

struct tap_request {
	const char *name; /* of a tracepoint if it has a colon */
	/* Beside what all events have: an id, a thread, a time and a CPU. */
	struct perf_event_attr attributes;
	const struct tap_target *target; /* NULL for the machine */
	const struct cpu_list *cpus;	 /* NULL or empty for all */
	const char *filter;
	const struct tap_request
		*member;  /* may be NULL; it follows in one group, on the same target */
	bool is_optional; /* a kernel that lacks it is no failure */
	bool starts_now;
};

bool tap_add(struct tap *tap, const struct tap_request *request, struct error *error);
/* Closes all but the first `count` events. Those must not have started. */
void tap_keep_first(struct tap *tap, size_t count);
/* The attributes that an event needs if it is to share a file with those of this tap. */
struct perf_event_attr tap_common_attributes(const struct tap *tap, struct perf_event_attr own);

/* Events start from the last to the first and stop the other way, so add a begin before its end. */
void tap_start(struct tap *tap);
void tap_stop(struct tap *tap);
/* Clears the readiness of `epoll_fd`. Call it before draining the rings. */
void tap_acknowledge(const struct tap *tap);
/*
 * Moves a CPU's records to the end of the buffer. The kernel reports a loss only with that CPU's
 * next record, and none may come. So if the ring has overflowed, a LOST record with a count of 0
 * follows.
 */
void tap_drain(struct tap *tap, uint32_t cpu, struct buffer *records);
/* All the records that found no room so far, or 0 if this kernel does not say. */
uint64_t tap_lost(const struct tap *tap);
/* Whether a CPU has come or gone, even if it has since returned. */
bool tap_cpus_changed(const struct tap *tap);
