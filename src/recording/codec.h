/*
 * A codec says which records hold one view's history, and what they have beside the fields that
 * all views share. tick_writer.c and tick_reader.c do the rest.
 */
#pragma once

#include "base/cpus.h"
#include "base/names.h"
#include "base/wire.h"
#include "table/aggregator.h"

/* Where the records of one view go. */
struct codec_sink {
	struct aggregator *aggregator;
	struct name_pool *names;
	const struct cpu_list *cpus; /* that are wanted; empty for all */
};

/* A number is 0, and a function NULL, where the view has no such thing. */
struct tick_codec {
	/* Kinds of record. Those of waits share their fields, and `own` is the view's alone. */
	struct {
		uint32_t entry, direct, open_wait, sample, own, fact;
	} records;
	/* Without fields of its own in the header and the ticks, its records carry its name. */
	struct {
		uint32_t is_recorded, threshold;
	} header;
	uint32_t tick_lost; /* the first of its losses there */
	bool has_only_lost; /* and not the other two */

	/* Of a wait: the kind of its key, and its object. */
	void (*write_key)(struct buffer *record, const struct key *key);
	void (*read_key)(const struct wire_message *record, struct name_pool *names,
			 struct key *key);
	/* Whether all of such a wait is time on a run queue, whatever the record says. */
	bool (*is_runnable)(const struct key *key);

	/* The `own` part of the statistics of waits. Its times are to be shifted, modulo 2^64. */
	void (*write_stats)(struct buffer *record, const struct stats *stats);
	void (*read_stats)(const struct wire_message *record, uint64_t shift_ns,
			   struct stats *stats);

	/* Returns false, and writes nothing, if the entry is of waits. */
	bool (*write_own)(struct buffer *record, const struct key *key, const struct stats *stats);
	void (*read_own)(const struct wire_message *record, struct key key,
			 const struct codec_sink *sink);

	const char *waits;	 /* what a warning calls them */
	bool restores_threshold; /* the view opens with the one that it was recorded with */
	bool has_cpus;		 /* so that a reader can choose some */
	bool has_events;	 /* the file has the view's tracepoints too, to fall back on */
	bool has_perf_samples;	 /* see offcpu_samples.h */
};

extern const struct tick_codec offcpu_codec, lock_codec, c2c_codec;
/* Those three, and then NULL. */
extern const struct tick_codec *const numbered_codecs[];
/* For any other view. It keeps all but the `own` part of statistics. */
extern const struct tick_codec named_codec;
/* The same with that part, for a store. A recording has kwork's events instead. */
extern const struct tick_codec kwork_codec;

/* Whether its records carry the name of their view. */
static inline bool codec_is_named(const struct tick_codec *codec)
{
	return !codec->header.is_recorded;
}

/* A view that is recorded from its own history, tick by tick. */
struct ticked_view {
	const char *name;
	const struct tick_codec *codec;
	struct history *history;
	uint64_t threshold_ns;
	bool has_timer_samples; /* see own_event.h */
	bool lists_every_thread;
};

typedef VECTOR(struct ticked_view) ticked_views;
