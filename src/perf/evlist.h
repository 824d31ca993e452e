/* An event list, as in perf: open perf events that write to one set of mmap pages on each CPU. */
#pragma once

#include "base/cpus.h"
#include "base/error.h"
#include "perf/events.h"
#include "perf/ring.h"
#include "perf/target_filter.h"

struct evlist_task {
	uint32_t tid;
	bool with_descendants;
};

/* Whose events to take. */
struct evlist_target {
	bool is_machine;
	int cgroup_fd; /* narrows the machine; -1 for none */
	VECTOR(struct evlist_task) tasks;
	bool has_command; /* the next child of this thread, from its exec on */
	/*
	 * Instead of all that, events open for whole CPUs, and the BPF program `gate_fd` says which
	 * tasks they sample. Side-band records are then of all tasks. It is not for tracepoints.
	 */
	bool is_gated;
	int gate_fd;
};

struct evlist_descriptor {
	int fd;
	uint32_t event, cpu;
	bool starts_itself; /* at an exec, or with the leader of its group */
};

struct evlist_cpu {
	VECTOR(int) fds; /* those of `descriptors` that are on it */
	/* The kernel's count of losses when evlist_drain() last added a LOST record. */
	uint64_t marked_losses;
};

struct evlist {
	struct perf_events events;
	struct cpu_list cpus;
	uint32_t cpu_count;
	struct perf_ring *rings; /* by CPU */
	struct evlist_cpu *by_cpu;
	VECTOR(struct evlist_descriptor) descriptors;
	int epoll_fd; /* readable when a ring is filling up */
	int tracefs;  /* -1 until it is needed */
	uint64_t read_format;
	struct target_filter filter;
};

/* `pages` is a power of two, or 0 to suit the number of CPUs. NULL on failure. */
struct evlist *evlist_create(uint32_t pages, struct error *error);
void evlist_destroy(struct evlist *evlist);

struct evlist_request {
	const char *name; /* of a tracepoint if it has a colon */
	/* Beside what all events have: an id, a thread, a time and a CPU. */
	struct perf_event_attr attributes;
	const struct evlist_target *target; /* NULL for the machine */
	const struct cpu_list *cpus;	    /* NULL or empty for all */
	const char *filter;		    /* in ftrace's syntax; may be NULL */
	/* May be NULL. It is opened on the same target, in a group that this event leads. */
	const struct evlist_request *member;
	bool is_optional; /* a kernel that lacks it is no failure */
	bool starts_now;  /* and not at evlist_start() */
};

/* After a failure, what was opened stays so until evlist_keep_first() or evlist_destroy(). */
bool evlist_add(struct evlist *evlist, const struct evlist_request *request, struct error *error);
/* Closes all but the first `count` events. Those must not have started. */
void evlist_keep_first(struct evlist *evlist, size_t count);
/* The attributes that an event needs if it is to share a file with those of this event list. */
struct perf_event_attr evlist_common_attributes(const struct evlist *evlist,
						struct perf_event_attr own);

/* Events start from the last to the first and stop the other way, so add a begin before its end. */
void evlist_start(struct evlist *evlist);
void evlist_stop(struct evlist *evlist);
/* Clears the readiness of `epoll_fd`. Call it before draining the rings. */
void evlist_acknowledge(const struct evlist *evlist);
/*
 * Moves a CPU's records to the end of the buffer. The kernel reports a loss only with that CPU's
 * next record, and none may come. So if the ring has overflowed, a LOST record with a count of 0
 * follows.
 */
void evlist_drain(struct evlist *evlist, uint32_t cpu, struct buffer *records);
/* All the records that found no room so far, or 0 if this kernel does not say. */
uint64_t evlist_lost(const struct evlist *evlist);
/* Whether a CPU has come or gone, even if it has since returned. */
bool evlist_cpus_changed(const struct evlist *evlist);
