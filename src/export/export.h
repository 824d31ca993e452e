/*
 * The batch formats. A snapshot is the tables and findings of one window, and a format is a
 * function that writes one. Each file here is one format, and works from the columns and operations
 * that a view declares. The layouts of perf's own commands are formats too, but live with their
 * views.
 */
#pragma once

#include "collect/perf/observer.h"
#include "report/cost.h"
#include "report/query.h"
#include "report/timeline.h"

struct view_snapshot {
	const struct view *view;
	const struct view_data *data;
	const struct view_settings *settings;
	const char *source;
	const char *unavailable; /* the reason; the table is then empty */
	bool is_by_latency;
	struct table table;
};

/* What Prometheus's counters carry from one snapshot to the next. All zeroes is the start. */
struct running_totals {
	struct map named[VIEW_LIMIT], rest[VIEW_LIMIT];
	uint64_t lost[VIEW_LIMIT];
	uint64_t observed_ns, untraced_ns;
};

void running_totals_free(struct running_totals *totals);

struct snapshot {
	const struct dataset *dataset;
	const struct display *display;
	const char *subject;	   /* what was profiled, in a few words; untrusted */
	const word_list *warnings; /* of the run so far */
	const timeline *slices;	   /* for a format that has a timeline. It may exceed the window */
	struct window window;
	struct wall_range wall; /* of its two ends */
	struct view_snapshot views[VIEW_LIMIT];
	size_t view_count;
	bool has_findings;
	struct findings findings;
	struct cost cost;
	struct traced_share traced;
	bool is_first, is_live;
	bool tells_time; /* of day, in text too */
	bool is_last;	 /* so it lists the waits that are still open */
	struct running_totals *totals;
};

/* Frees its tables and findings. */
void snapshot_free(struct snapshot *snapshot);

struct export_options {
	const struct format *format;
	uint64_t entries;   /* 0 for the format's own limit */
	uint64_t max_stack; /* 0 for all frames */
	bool stacks;	    /* in text; the other formats always have them */
	bool summary;
	uint32_t brief_width;  /* 0 unless text is to be the default report: see brief.h */
	const char *separator; /* of CSV */
	bool omits_titles;
	bool sorts_by_tid;
	bool omits_source, only_statistics;
	struct run_observer *observer; /* the one that the format has made */
};

struct format {
	const char *name, *extension;
	const char *other_extension; /* may be NULL */
	void (*write)(FILE *out, const struct snapshot *snapshot,
		      const struct export_options *options);
	/* What to group a view by. NULL for the fields of its grouping. */
	uint32_t (*fields)(const struct view *view, const struct view_settings *settings);
	bool shows_losses, shows_findings;
	bool stands_alone; /* a snapshot replaces the one before, and cannot follow it in a file */
	bool needs_file;   /* it is refused on a terminal, and a pipe can take only one snapshot */
	bool is_page;	   /* people read it, in a browser */
	bool has_timeline;
	bool is_of_events; /* it is made of direct events, and so wants short ones too */
	/* For a report of single events. May be NULL. The arguments outlive the result. */
	struct run_observer *(*observe)(const struct export_options *options,
					const struct selection *selection);
};

extern const struct format text_format, json_format, csv_format, folded_format, pprof_format,
	prometheus_format, html_format, svg_format, trace_format;
/* Those that --format takes. It ends with NULL. */
extern const struct format *const formats[];

/* What a format tells apart in a view. */
uint32_t format_fields(const struct format *format, const struct view *view,
		       const struct view_settings *settings);
/* Adds a view to a snapshot that has its window, with the table that the format needs. */
const struct view_snapshot *snapshot_add_view(struct snapshot *snapshot,
					      const struct dataset *dataset,
					      const struct display *display,
					      const struct view *view, const struct format *format);

/* NULL for an unknown name. */
const struct format *format_named(const char *name);
/* By the file's extension, in either case. NULL for an unknown one. */
const struct format *format_of_file(const char *path);

/* `count`, or the limit if there is one and it is lower. */
static inline size_t limited(size_t count, uint64_t limit)
{
	return limit && limit < count ? limit : count;
}

/* One cell, quoted if it must be, and never a formula. */
void csv_write_text(FILE *out, const char *text, const char *separator);
/* Appends one step to a line of folded stacks, so that it reads as one. */
void folded_add_step(struct buffer *text, const char *name);
