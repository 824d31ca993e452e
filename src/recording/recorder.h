/* Writes a perf.data file as a run proceeds. */
#pragma once

#include "collect/perf/decoder.h"
#include "recording/codec.h"
#include "recording/finding_records.h"

/* What a user can ask of a recording. */
struct record_options {
	char *const *arguments; /* pxtop's own, for the header */
	bool samples_cpu;	/* with cpu-clock, to which the next two apply */
	bool has_addresses;
	uint64_t frequency; /* 0 for the default, like the next */
	uint64_t ring_pages;
	bool has_threshold; /* with which views open, unless they restore their own */
	uint64_t threshold_ns;
};

struct recorder_plan {
	const char *path;
	const struct record_options *options;
	ticked_views views;   /* borrowed */
	bool needs_data_maps; /* for a decoder whose events will be added */
};

struct recorder;

/* The arguments must outlive it. */
struct recorder *recorder_create(struct context *ctx, const struct recorder_plan *plan,
				 struct error *error);
void recorder_destroy(struct recorder *recorder);
/* Adds the events that a decoder reads. If that fails, the recorder is as it was. */
bool recorder_add_events(struct recorder *recorder, const struct decoder_type *type,
			 struct error *error);

/* Writes the header, under a temporary name, and starts the events. */
bool recorder_begin(struct recorder *recorder, struct error *error);
/* On standard error. */
void recorder_list_events(const struct recorder *recorder);
/* Gives the file its name, once the run is known to have begun. */
bool recorder_publish(struct recorder *recorder, struct error *error);
/* Readable when recorder_drain() is due. */
int recorder_fd(const struct recorder *recorder);
bool recorder_drain(struct recorder *recorder, struct error *error);
/*
 * Drains too, and takes the ticks that end by `until_ns` from the plan's histories. A
 * stack that has not been named is left out.
 */
bool recorder_take_ticks(struct recorder *recorder, uint64_t until_ns, struct error *error);
/* Each of these two is written with the next ticks. */
void recorder_note_whole_run(struct recorder *recorder, char *const *command);
void recorder_add_finding(struct recorder *recorder, const struct finding *finding,
			  view_namer *name_of);
void recorder_stop(struct recorder *recorder);

/* The size of the file so far. */
uint64_t recorder_bytes(const struct recorder *recorder);

enum recorder_room {
	ROOM_ENOUGH,
	ROOM_NEAR_FULL_DISK,
	ROOM_NEAR_ULIMIT,
};

/* Unless there is enough, the recording must stop now if it is to be whole. */
enum recorder_room recorder_room(const struct recorder *recorder);

struct recorder_totals {
	uint64_t bytes, samples;
	uint64_t lost;		 /* of perf events */
	uint64_t lost_in_ticks;	 /* by the views' own collectors */
	uint64_t summed_directs; /* off-CPU waits that reached the threshold, but had no stack */
};

bool recorder_finish(struct recorder *recorder, struct recorder_totals *totals,
		     struct error *error);
