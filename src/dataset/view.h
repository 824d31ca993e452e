/*
 * A view is one kind of time, such as waiting for locks. It is a folder under views/ that fills in
 * this table, and a line in views/list.def. From the table alone it gets its tab on the screen, the
 * filter box, history, every batch format, and a place in recordings.
 *
 * Code outside views/ and cli/ names no view, and `make lint` checks that. A view needs only the
 * members that are marked as required: the rest may be zero, and each says what it then gets.
 * doc/contributing.md walks through a small one.
 */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "table/trend.h"

struct context;
struct dataset;
struct details;
struct labels;
struct path_builder;
struct time_use_sink;
struct view_data;
struct view_query;

/*
 * A table has two forms. The screen opens with the brief one, which the default report has too. A
 * view that is named in batch has the full one, and so has the screen at the press of a key.
 */
enum table_form {
	FORM_BRIEF = 1,
	FORM_FULL,
};

/* On a narrow screen the columns with the highest drop order go first; 0 always stays. */
struct placement {
	const struct column *column;
	uint8_t drop_order;
	enum table_form only_in; /* 0 for both */
};

/* The metrics that a table shows, from the left, and the order of its rows. */
struct layout {
	const struct placement *metrics;
	struct sorting order; /* all zeroes for the view's weight */
};

struct grouping {
	const char *name;
	uint32_t fields;		     /* enum key_field bits */
	const struct placement *key_columns; /* they follow the metrics */
	const struct layout *layout;	     /* NULL for the view's */
};

struct alias {
	const char *name;
	const char *column;
};

struct kind_name {
	const char *name;
	uint32_t kind;
	/* If flame graphs are coloured by kind: the colour, and a mark to tell it by without. */
	enum tone tone;
	char mark;
};

#define COLOURED_KIND_LIMIT 3

/* A counter for Prometheus, named pxtop_VIEW_NAME_total. */
struct exported_counter {
	const char *name, *help;
	const char *column;
	const char *times; /* a second column, by which a mean becomes a sum; or NULL */
};

#define EXPORTED_COUNTER_LIMIT 6 /* in one view */

/* What the screen's slider sets. */
struct threshold {
	enum threshold_unit {
		THRESHOLD_NS,	  /* the length from which an event is also listed singly */
		THRESHOLD_CYCLES, /* the least latency of a load */
		THRESHOLD_SHARE,  /* the smallest share that is shown */
	} unit;
	uint64_t value;
};

enum recorded_as {
	RECORDED_AS_TICKS = 1 << 0,  /* its own history */
	RECORDED_AS_EVENTS = 1 << 1, /* the perf events that its live decoder reads */
};

/* Where Enter leads from a row. */
struct drill_down {
	const struct view *view; /* NULL for nowhere */
	const char *grouping;
	uint32_t pid, tid; /* to keep; 0 for any */
};

/* Where its entries come from. */
struct view_source {
	const struct entry_type *entries; /* NULL if its keys and statistics are the plain ones */
	/* One of these four is required. With a collector, the live decoder is the fallback. */
	const struct collector_type *collector;
	/* The first that suits a file is used, and the last is the live one. */
	const struct decoder_type *const *decoders;
	struct source *(*open)(struct view_data *data, struct error *error);
	const struct view *history_of; /* whose entries it shows in another way */

	const struct view *const *inputs; /* the views that must run for it to be whole */

	/* Opens other views' sources that its own needs. `connect` runs once all of those are open.
	 */
	void (*open_helpers)(struct view_data *data);
	void (*connect)(struct view_data *data);
	/* Runs once every source has delivered a tick, and before the tick is closed. */
	void (*finish_tick)(struct view_data *data);
	/*
	 * Looks at the latest tick once its stacks have names, and adds any stall to the data set's
	 * log. `is_last` says that no tick will follow.
	 */
	void (*find_stalls)(struct view_data *data, bool is_last);
	/* Refuses a selection that can match nothing on this machine. */
	bool (*check)(const struct view_data *data, const struct selection *selection,
		      struct error *error);
	/* For `pxtop doctor`, which cannot call `open`. Says how the view works, or why not. */
	bool (*probe)(struct context *ctx, const char **how, struct error *error);

	/* In place of a threshold in nanoseconds. */
	struct threshold (*threshold)(const struct view_data *data);
	void (*set_threshold)(struct view_data *data, uint64_t value);

	bool is_machine_wide;  /* it ignores the target's tasks, and its keys have CPUs */
	bool samples_culprits; /* its samples say where other views' culprits ran: see runners.h */
	bool lists_every_thread; /* each tick has them all, with their names */
};

struct view_recording {
	const char *command; /* that records it, for errors to suggest */
	/* NULL for ticks alone. A view that has this function has ticks only if it has a codec. */
	uint32_t (*recorded_as)(struct view_data *data);
	const struct tick_codec *codec; /* NULL for the one that serves any view */
	/* For a store, if that differs. A view that runs only if it is named is never stored. */
	const struct tick_codec *store_codec;
	bool has_timer_samples; /* perf is to see them as cpu-clock's */
	bool sums_samples;	/* its live source's samples are in the file only as sums */

	const struct view *const *instead; /* the views to record for one that has no history */
	bool is_optional; /* if a file lacks it and it is not named, it is left out without a word
			   */
	/* Whether the screen is to open this file with it. */
	bool (*shows_file_best)(const struct dataset *dataset);
	/* Runs once its part of a file has a decoder. */
	void (*on_replay)(struct view_data *data);
};

/* How its entries become rows. See struct query. */
struct view_rows {
	bool (*select)(struct key *key, const struct selection *selection);
	struct cause (*cause)(const struct key *key);
	const struct refinement *refinement;
	/* Makes its entries, in place of a walk of its history. See entry_walk. */
	void (*walk)(const struct view_query *asked, struct window window, struct estimator how);
	/* Completes the query, and calls table_build(). */
	void (*build)(const struct view_query *asked, struct query *query, struct table *table);
	/* Adds what it has found in the window to the query's findings. */
	void (*find)(const struct view_query *asked);
};

/* How a row becomes the paths of a flame graph or profile. See call_paths.h. */
struct view_paths {
	void (*walk)(struct path_builder *builder,
		     const struct row *row); /* NULL for task and stack */
	bool has_counts;		     /* of events, beside their weights */
	bool is_coloured_by_kind; /* its `kinds` must then be the first numbers, in order */
	bool is_preferred;	  /* a profile of several views opens with this one */
};

/* What diff tells the changes of. See time_use.h. Without it, only the view's rows are compared. */
struct view_uses {
	uint32_t fields; /* to group by */
	void (*add)(const struct view_query *asked, const struct row *row,
		    const struct time_use_sink *sink);
};

/* Each adds fields to an object that has some, so it begins with a comma. */
struct view_json {
	void (*view)(FILE *out, const struct view_data *data, const struct table *table);
	void (*summary)(FILE *out, const struct table *table);
	void (*row)(FILE *out, const struct row *row);
	void (*culprit)(FILE *out, const struct culprit *culprit);
};

struct view_prometheus {
	const struct exported_counter *counters;
	uint32_t (*fields)(uint32_t fields); /* to group by, given those of the grouping */
};

/* Its words. All but the first two may be NULL. */
struct view_words {
	const char *events;	     /* what it counts, such as "waits" */
	const char *load_help;	     /* what its timeline shows */
	const char *subject;	     /* what heads its table, such as "Lock waits" */
	const char *kind;	     /* what its kinds are, such as "state" */
	const char *legend;	     /* below its table in text */
	const char *trend_of;	     /* if that is not the total */
	const char *start_prompt;    /* what starting it does, if it runs only when named */
	const char *no_rows;	     /* in text */
	const char *never_any_rows;  /* on the screen: why there may have been none at any time */
	const char *no_rows_now;     /* the same, if there was some load at other times */
	const char *no_name_matched; /* a warning, if rows were chosen by name */
};

/* Every list ends with an entry of zeroes. */
struct view {
	/* Required, like a source and the first two words. */
	const char *name;
	const char *description;
	const struct column *const *columns;
	const struct grouping *groupings; /* the first is the default */
	struct layout layout;

	/* The default on the screen and in text, if that is another. */
	const char *grouping_for_people;

	struct view_source source;
	struct view_recording recording;
	struct view_rows rows;
	struct view_paths paths;
	struct view_uses uses;
	struct view_json json;
	struct view_prometheus prometheus;
	struct view_words words;

	size_t state_size; /* of view_data's `state` */
	void (*clear_state)(struct view_data *data);
	bool runs_only_if_named;
	bool is_printed_only_if_named; /* it costs nothing more, but would repeat the others */
	bool has_stacks;
	/*
	 * Its rows are of code: they have hot lines, can be grouped by function, and can be
	 * weighted by latency, which its `rows.walk` must do.
	 */
	bool is_profile;

	bool shows_findings; /* above its table. The screen opens with such a view */
			     /*
			      * NULL if the weight of a row is its time. Otherwise it is its count, and this is the unit,
			      * such as "samples". The order, the timeline, trends and flame graphs go by the weight.
			      */
	const char *count_unit;
	/* The columns that describe a direct event, and its first threshold. NULL if it has none.
	 */
	const struct column *const *direct_columns;
	uint64_t default_threshold_ns;

	const struct kind_name *kinds;
	const struct alias *aliases; /* perf's names for sort keys */

	/* In place of `layout`, if that depends on what was captured. */
	struct layout (*choose_layout)(const struct view_data *data);
	/* Appends a few words on the whole table. NULL for view_summarise_events(). */
	void (*summarise)(const struct view_data *data, const struct table *table,
			  struct buffer *out);
	/* Appends the lines that --with-summary adds. */
	void (*add_totals)(const struct table *table, struct buffer *out);
	/* Appends "held by ..."; the last clause goes apart, so that a title can leave it out. */
	void (*describe_culprit)(const struct culprit *culprit, struct buffer *out,
				 const char **clause);
	/* Names a row, in place of the labels that its fields give. See labels.h. */
	void (*label)(const struct row *row, struct labels *labels);

	/* Explains a row, in place of its stack. See details.h. */
	void (*details)(const struct row *row, struct details *details);
	/* Of the pane that shows them, given the room that it shares with the table. */
	int32_t (*pane_height)(int32_t room);
	/* NULL if Enter opens the row's own page. */
	struct drill_down (*drill_down)(const struct row *row);

	/* What its timeline shows. NULL for the weight: a mean number of threads, or a rate. */
	entry_measure *load;
	void (*describe_load)(double load_per_ns, struct buffer *out);
	entry_measure *trend; /* of one row; NULL for the weight */
	/* The CPU time in a row, if the view has a heat map. */
	uint64_t (*cpu_time_ns)(const struct stats *stats);
};

typedef VECTOR(const struct view *) view_list;

#define VIEW_LIMIT 9 /* each has a digit as its key */

/* views/list.c defines these. */
extern const struct view *const views[];
extern const size_t view_count;

const char *view_name(const struct view *view);
size_t view_index(const struct view *view);
bool view_list_has(const view_list *list, const struct view *view);
void view_list_remove(view_list *list, const struct view *unwanted);
/* Appends "a, b and c", of the views that pass the test, or if that is NULL, of all. */
void views_describe(bool (*passes)(const struct view *view), const char *conjunction,
		    struct buffer *out);

/* These return NULL for an unknown name. */
const struct view *view_named(const char *name);
const struct column *view_column(const struct view *view, const char *name);
const struct grouping *view_grouping(const struct view *view, const char *name);

bool view_is_input_of(const struct view *view, const struct view *reader);
/* The view that has `source.samples_culprits`, or NULL. */
const struct view *view_sampling_culprits(void);
/* Its column for the culprit, or NULL. */
const struct column *view_culprit_column(const struct view *view);

const char *kind_name(const struct kind_name *kinds, uint32_t kind);
/* A bit for each kind that has this name, or this name and a ":suffix"; 0 if there is none. */
uint64_t view_kinds_named(const struct view *view, const char *name);

/* The view whose history it reads, which is most often itself. */
static inline const struct view *view_owning_history(const struct view *view)
{
	return view->source.history_of ? view->source.history_of : view;
}

static inline entry_measure *view_weight(const struct view *view)
{
	return view->count_unit ? entry_count : entry_total_ns;
}

static inline bool view_lists_events(const struct view *view)
{
	return view->direct_columns;
}

static inline bool view_has_threshold(const struct view *view)
{
	return view->direct_columns || view->source.threshold;
}

static inline const char *view_subject(const struct view *view)
{
	return view->words.subject ? view->words.subject : view->name;
}

const struct entry_type *view_entry_type(const struct view *view);
/* NULL if it has none. */
const struct decoder_type *view_live_decoder(const struct view *view);

static inline const char *view_record_command(const struct view *view)
{
	return view->recording.command ? view->recording.command : "pxtop record";
}
