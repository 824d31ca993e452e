/* A view is its collector, its columns and its groupings. Adding one adds a line to view.c. */
#pragma once

#include "table/access.h"
#include "table/trend.h"

/* On a narrow screen the columns with the highest drop order go first; 0 always stays. */
struct placement {
	const struct column *column;
	uint8_t drop_order;
	enum engine engine; /* if only one has such a figure */
};

struct grouping {
	const char *name;
	uint32_t fields;
	const struct placement *names; /* the columns that follow the figures in a table */
};

struct alias {
	const char *name;
	const char *column;
};

/* A kwork class or lock type. */
struct kind_name {
	const char *name;
	uint32_t kind;
};

/* Every list ends with an entry of zeroes. */
struct view {
	const char *name;
	const char *description;
	const char *events;	     /* what it counts: "runs" or "waits" */
	const struct view *draws_on; /* if it has no source and no history of its own */
	const struct collector_type *collector;
	/* Of perf records. The first that suits a file is used, and the last is the live one. */
	const struct decoder_type *const *decoders;
	const char *record_command;
	bool is_recorded_by_tick; /* from its own history, and not as its decoder's events */
	uint64_t default_threshold_ns;
	bool has_stacks;
	bool has_lines; /* its rows are cache lines, and it has an engine and no collector */
	bool has_load;	/* its self time is CPU time, and its rows can be chosen by CPU */
	bool (*adapt)(struct key *key, const struct selection *selection); /* see struct query */
	entry_measure *load; /* what the timeline shows of it */
	const char *load_help;
	const struct column *const *columns;
	const struct placement *figures;
	struct sorting order;			  /* all zeroes for the total */
	const struct column *const *direct_names; /* those that describe a direct event in a line */
	const struct grouping *groupings;	  /* the first is the default */
	const struct alias *aliases;		  /* perf's names for sort keys */
	const struct kind_name *kinds;
};

#define VIEW_COUNT 5

extern const struct view kwork_view, lock_view, offcpu_view, c2c_view, threads_view;
extern const struct view *const views[VIEW_COUNT];

/* These return NULL for an unknown name. */
const struct view *view_named(const char *name);
const struct column *view_column(const struct view *view, const char *name);
const struct grouping *view_grouping(const struct view *view, const char *name);

static inline const struct view *view_source(const struct view *view)
{
	return view->draws_on ? view->draws_on : view;
}

static inline struct sorting view_order(const struct view *view)
{
	return view->order.count ? view->order
				 : (struct sorting){ .keys = { &column_total }, .count = 1 };
}

const struct decoder_type *view_live_decoder(const struct view *view);
size_t view_index(const struct view *view);
const char *kind_name(const struct kind_name *kinds, uint32_t kind);
/* A bit for each kind that has this name, or this name and a ":suffix"; 0 if there is none. */
uint64_t view_kinds_named(const struct view *view, const char *name);

typedef VECTOR(const struct column *) column_list;

/* How a user has asked to see one view. */
struct view_settings {
	const struct grouping *grouping;
	struct sorting sorting;
	struct selection selection;
	uint64_t threshold_ns;
	enum engine engine;
	bool has_own_threshold, has_own_grouping; /* the user has set them */
	column_list figures;			  /* empty for the view's own */
	bool metrics_give_way;			  /* on a narrow screen, from the right */
};

/* Also gives the engine's own order, unless the user has chosen one. */
void c2c_view_set_engine(struct view_settings *settings, enum engine engine);

typedef VECTOR(struct placement) placement_list;

/* The row's heaviest culprit, and where it was. Those of lock and offcpu differ only in name. */
struct value get_culprit(const struct row *row, struct buffer *scratch);
struct value get_culprit_place(const struct row *row, struct buffer *scratch);

/* Appends the columns of a table, left to right. */
void view_layout(const struct view *view, const struct view_settings *settings,
		 placement_list *layout);
/* The share of one CPU that the table's self time comes to. */
double table_load_percent(const struct table *table);
/* "1520 waits, 1.20 s in 2.00 s" */
void view_summarise(const struct view *view, const struct view_settings *settings,
		    const struct table *table, struct buffer *out);
