/* Parses the kernel's perf records, in either byte order. */
#pragma once

#include "perf/events.h"
#include "symbols/process/process_event.h"

/* Its cursors point into the record. A field that the event does not sample is zero or empty. */
struct perf_record {
	uint32_t type;
	uint16_t misc;
	struct perf_event *event;
	uint64_t time_ns;
	uint32_t pid, tid, cpu;
	struct cursor body; /* of any record but a sample */

	uint64_t ip, address, period, weight, data_source, cgroup_id;
	struct cursor chain; /* of 64-bit addresses and PERF_CONTEXT marks */
	struct cursor raw;
	uint64_t register_abi;
	struct cursor registers, stack; /* the user's */
	uint64_t interrupt_abi;
	struct cursor interrupt_registers;
};

struct record_header {
	uint32_t type;
	uint16_t misc, size;
};

#define RECORD_HEADER_SIZE sizeof(struct record_header)

static inline struct record_header record_header_at(const void *bytes, bool swapped)
{
	struct record_header header;

	memcpy(&header, bytes, sizeof(header));
	if (swapped)
		header = (struct record_header){ .type = __builtin_bswap32(header.type),
						 .misc = __builtin_bswap16(header.misc),
						 .size = __builtin_bswap16(header.size) };
	return header;
}

/*
 * These take a whole record, whose size the caller has checked against its bytes. The first gives
 * only its time, or 0, and its event, which is NULL if that is unknown.
 */
uint64_t perf_peek(struct perf_events *events, const void *bytes, struct perf_event **event);
/* Returns false for a malformed record, and for one of an unknown event. */
bool perf_parse(struct perf_events *events, const void *bytes, struct perf_record *record);

/* Takes the next record from a run of them in this machine's byte order, or returns NULL. */
static inline const void *perf_next_record(struct cursor *records)
{
	if (records->left < RECORD_HEADER_SIZE)
		return NULL;
	return cursor_take(records,
			   MAX(record_header_at(records->next, false).size, RECORD_HEADER_SIZE));
}

/* A FORK or EXIT record. */
struct task_change {
	uint32_t pid, parent_pid, tid, parent_tid;
};

struct task_change perf_task_change(const struct perf_record *record);
/* How many samples a LOST or LOST_SAMPLES record says are missing; 0 for any other. */
uint64_t perf_lost_count(const struct perf_record *record);
/*
 * Returns false for a malformed record, and for one that changes no code in an address space: a
 * mapping of data is still filled in. The path points into the record.
 */
bool perf_process_event(const struct perf_events *events, const struct perf_record *record,
			struct process_event *event);
/* How much of its event a sample stands for. With a fixed period, it need not say so itself. */
static inline uint64_t perf_sample_period(const struct perf_record *sample)
{
	const struct perf_event_attr *attributes = &sample->event->attributes;

	if (attributes->sample_type & PERF_SAMPLE_PERIOD)
		return sample->period;
	return attributes->freq ? 0 : attributes->sample_period;
}
