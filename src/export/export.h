/* Writes snapshots in the batch formats. */
#pragma once

#include "collect/perf/observer.h"
#include "insight/findings.h"

struct view_snapshot {
	const struct view *view;
	const struct view_settings *settings;
	const char *source;
	const char *unavailable; /* the reason; the table is then empty */
	struct table table;
};

/* What Prometheus's counters carry from one snapshot to the next. All zeroes is the start. */
struct running_totals {
	struct map named[VIEW_COUNT], rest[VIEW_COUNT];
	uint64_t lost[VIEW_COUNT];
	uint64_t observed_ns;
};

void running_totals_free(struct running_totals *totals);

struct snapshot {
	struct window window;
	struct view_snapshot views[VIEW_COUNT];
	size_t view_count;
	bool has_findings;
	finding_list findings;
	bool is_first, is_live;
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
	const char *separator; /* of CSV */
	bool omits_titles;
	bool sorts_by_tid;
	bool omits_source, only_statistics;
	struct run_observer *observer; /* the one that the format has made */
};

struct format {
	const char *name, *extension;
	void (*write)(FILE *out, const struct snapshot *snapshot,
		      const struct export_options *options);
	/* What to group a view by. NULL for the fields of its grouping. */
	uint32_t (*fields)(const struct view *view, const struct view_settings *settings);
	bool shows_losses, shows_findings;
	bool stands_alone; /* a snapshot replaces the one before, and cannot follow it in a file */
	bool is_binary;
	/*
	 * For a report that is made of single events. May be NULL. The arguments outlive the
	 * result.
	 */
	struct run_observer *(*observe)(const struct export_options *options,
					const struct selection *selection);
};

extern const struct format text_format, json_format, csv_format, folded_format, pprof_format,
	prometheus_format;
/* Those that --format takes. It ends with NULL. */
extern const struct format *const formats[];
/* Those of perf's own commands. */
extern const struct format perf_report_format, perf_latency_format, perf_timehist_format,
	perf_top_format, perf_contention_format, perf_c2c_format;

/* NULL for an unknown name. */
const struct format *format_named(const char *name);

/* `count`, or the limit if there is one and it is lower. */
static inline size_t limited(size_t count, uint64_t limit)
{
	return limit && limit < count ? limit : count;
}

/* "do_epoll_wait+0x4a0  [kernel]", with the source line where it is known. */
void format_frame_line(struct buffer *out, const struct frame *frame);
/* "woken by writer (tid 812)", or for a lock "held by refresher (tid 812), released in" */
void format_culprit_heading(struct buffer *out, const struct view *view,
			    const struct culprit *culprit);
/* The values of the columns that say whose a direct event is, between blanks. */
void format_direct_names(struct buffer *out, const struct view *view, const struct direct *direct);
/* With its quotes; NULL is null. */
void json_write_string(FILE *out, const char *text);
/* One cell, quoted if it must be, and never a formula. */
void csv_write_text(FILE *out, const char *text, const char *separator);
