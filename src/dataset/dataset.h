/*
 * A data set is all that has been captured from one target, or read from a recording or store: a
 * history for each view, with the names and stacks that those refer to. It knows nothing of the
 * command line, the screen or the event loop, and a process may have several.
 *
 * view.h says what a view is. sources.h fills a data set live, playback.h from a recording, and
 * store_playback.h from a store. The code in report/ then queries it.
 */
#pragma once

#include "base/wall_clock.h"
#include "collect/context.h"
#include "collect/source.h"
#include "dataset/view.h"
#include "table/finding_log.h"

struct store;

/* A threshold for direct events, if the user has given one. */
struct threshold_choice {
	bool is_given;
	uint64_t ns;
};

struct dataset_options {
	struct target target;
	struct capture_options capture;
	struct symbol_options symbols;
	struct threshold_choice thresholds[VIEW_LIMIT];
};

/* One view's part of a data set. */
struct view_data {
	struct dataset *dataset;
	const struct view *view;
	struct aggregator aggregator;
	uint64_t threshold_ns;
	void *state; /* the view's own */

	struct source *source;	       /* NULL unless it is capturing */
	const struct decoder *decoder; /* NULL unless it comes from a file */
	const char *source_name;       /* "bpf", "perf" or "file"; NULL if it has never run */
	struct error problem;	       /* why it cannot run; empty if it can */
	bool began;
	bool has_recorded_ticks; /* it comes from a file, as pxtop had it live */
	bool must_reopen;	 /* a setting has changed that its source fixes when it opens */
	bool is_partial;	 /* its source gathers only what another view needs */
};

struct dataset {
	const struct dataset_options *options;
	struct context *ctx;
	struct view_data views[VIEW_LIMIT];
	uint64_t time_ns, previous_time_ns; /* at which the last two ticks ended */
	struct finding_log findings;
	bool has_unjudged_stalls; /* which may yet be added to those */
	/* In order. Each holds until the next. There are none if the time of day is not known. */
	VECTOR(struct clock_anchor) anchors;

	/* A live data set has neither of these pairs. */
	struct recording *recording;
	struct replay *replay;
	struct store *store;
	struct store_player *player;
	struct window extent;	  /* the part of the recording or store that is played */
	struct wall_range wanted; /* of a store: what was asked for */
};

#define for_each_view_data(data, dataset)                                                          \
	for (struct view_data *data = (dataset)->views; data < (dataset)->views + view_count;      \
	     data++)

/*
 * No view runs at first. It takes over the recording, which is NULL for a live data set, even if it
 * fails. The options must outlive it.
 */
struct dataset *dataset_create(const struct dataset_options *options, struct recording *recording,
			       struct error *error);
/* The same for a store. */
struct dataset *dataset_create_of_store(const struct dataset_options *options, struct store *store,
					struct error *error);
/* All of its tables and findings must have been freed. */
void dataset_destroy(struct dataset *dataset);
/* Destroys the sources. The histories can still be queried. */
void dataset_stop(struct dataset *dataset);

static inline bool dataset_is_live(const struct dataset *dataset)
{
	return !dataset->recording && !dataset->store;
}

static inline struct view_data *dataset_view(struct dataset *dataset, const struct view *view)
{
	return &dataset->views[view_index(view)];
}

static inline const struct view_data *dataset_read(const struct dataset *dataset,
						   const struct view *view)
{
	return &dataset->views[view_index(view)];
}

/* These four look at the view whose history this one reads. */
bool dataset_view_runs(const struct dataset *dataset, const struct view *view);
/* Why it cannot run, or NULL. */
const char *dataset_view_problem(const struct dataset *dataset, const struct view *view);
const char *dataset_source_name(const struct dataset *dataset, const struct view *view);
/* It is empty if it holds only what another view needed. */
const struct history *dataset_history(const struct dataset *dataset, const struct view *view);

/* A history in which to look up the names that threads have now; or NULL. */
const struct history *dataset_living_threads(const struct dataset *dataset);
/* One more than the highest CPU that a key can have; 0 if that is not known. */
uint32_t dataset_cpu_count(const struct dataset *dataset);

/* The wall time of one of its times, or 0. */
uint64_t dataset_wall_ns(const struct dataset *dataset, uint64_t time_ns);
struct wall_range dataset_wall_range(const struct dataset *dataset, struct window window);
/* Adds an anchor that is later than the others, unless it agrees with the last. */
void dataset_add_anchor(struct dataset *dataset, struct clock_anchor anchor);

struct threshold dataset_threshold(const struct dataset *dataset, const struct view *view);
/* It applies from the next event on, and leaves the history alone. */
void dataset_set_threshold(struct dataset *dataset, const struct view *view, uint64_t value);

/* Replaces the handles that the resolver has finished with by their stacks. */
void dataset_resolve(struct dataset *dataset);
/* Drops what has ended by then in every view, and the dated findings from before. */
void dataset_forget(struct dataset *dataset, uint64_t until_ns);

/* The enum recorded_as bits. */
static inline uint32_t view_recorded_as(struct view_data *data)
{
	const struct view_recording *recording = &data->view->recording;

	return recording->recorded_as ? recording->recorded_as(data) : RECORDED_AS_TICKS;
}
