/* Prometheus's text format: counters that run on from one snapshot to the next. */
#include <inttypes.h>
#include <string.h>

#include "base/units.h"
#include "export/export.h"
#include "symbols/callers.h"
#include "views/c2c/words.h"

#define DEFAULT_SERIES_LIMIT 100 /* for each view */
#define METRICS_PER_VIEW 6
#define LABEL_LIMIT 128
/* When a view is full, a newcomer must be this much busier than the series that it replaces. */
#define REPLACING_FACTOR 10
#define MEMORY_NS (600 * NS_PER_SECOND)

struct metric {
	const char *name, *help;
	const char *column;
	const char *times; /* a second column, by which a mean becomes a sum */
};

static const struct {
	const struct view *view;
	struct metric metrics[METRICS_PER_VIEW];
} families[] = {
	{ &kwork_view,
	  { { "runs", "Interrupts, softirqs and work items that ran", "count", NULL },
	    { "seconds", "Their time from entry to exit", "total", NULL },
	    { "self_seconds", "Their CPU time, less nested interrupts", "self", NULL },
	    { "delays", "Runs whose delay is known", "delay_count", NULL },
	    { "delay_seconds", "Time from being raised or queued to running", "delay_avg",
	      "delay_count" } } },
	{ &lock_view,
	  { { "waits", "Waits for a lock", "count", NULL },
	    { "wait_seconds", "Time spent waiting for a lock", "total", NULL } } },
	{ &offcpu_view,
	  { { "waits", "Times that a thread left the CPU", "count", NULL },
	    { "seconds", "Time off the CPU", "total", NULL },
	    { "runnable_seconds", "The part of that on a run queue", "runnable", NULL } } },
	{ &c2c_view,
	  { { "samples", "Samples at a cache line that may be contended", "samples", NULL },
	    { "hitm", "Loads that found the line modified in another cache", "hitm", NULL } } },
	{ &threads_view,
	  { { "running_seconds", "Time on a CPU, less interrupts and steal", "running", NULL },
	    { "irq_seconds", "Time taken from threads by interrupts", "irq", NULL },
	    { "runnable_seconds", "Time waiting for a CPU", "runnable", NULL },
	    { "steal_seconds", "The part of that which a hypervisor stole", "steal", NULL },
	    { "blocked_seconds", "Time asleep, for any reason", "blocked", NULL },
	    { "delay_seconds", "Time held up: interrupted, runnable or stalled", "delay",
	      NULL } } },
};

/* Keyed by its labels, as they are printed. */
struct series {
	uint64_t values[METRICS_PER_VIEW];
	bool is_known[METRICS_PER_VIEW];
	double recent; /* its weight, which fades with MEMORY_NS */
};

/* No label is an id or an address, which would make a new series of every process. */
static uint32_t fields_of(const struct view *view, const struct view_settings *settings)
{
	uint32_t fields = settings->grouping->fields;

	if (!settings->has_own_grouping)
		fields &= ~(uint32_t)(BY_CPU | BY_TID | BY_COMM);
	if (view == &offcpu_view && !(fields & BY_CULPRIT))
		fields |= BY_REASON;
	return fields & ~(uint32_t)BY_STACK;
}

static void add_label(struct buffer *labels, const char *name, const char *value, bool is_other)
{
	scoped_free char *cut = must_asprintf("%.*s", LABEL_LIMIT,
					      is_other ? "[other]"
					      : value  ? value
						       : "");
	scoped_buffer struct buffer valid = { 0 };

	text_append_utf8(&valid, cut);
	buffer_printf(labels, "%s%s=\"", labels->size ? "," : "", name);
	for (const char *byte = buffer_text(&valid); *byte; byte++)
		buffer_printf(labels, "%s%c", strchr("\\\"", *byte) ? "\\" : "", *byte);
	buffer_puts(labels, "\"");
}

/* The rest of a view that is full keeps only the labels that have few values. */
static void describe(const struct view *view, const struct row *row, bool is_rest,
		     struct buffer *labels)
{
	const struct key *key = &row->heaviest;
	const struct frame *caller = stack_lock_caller(key->stack);
	bool is_other = is_rest || key->overflow;
	uint32_t fields = row->fields;
	scoped_buffer struct buffer text = { 0 };

	buffer_truncate(labels, 0);
	if (view->has_lines) {
		line_describe_variable(line_of(row), &text);
		add_label(labels, "process", key->process, is_other);
		add_label(labels, "variable", buffer_text(&text), is_other);
		add_label(labels, "sharing", sharing_name(line_of(row)->sharing), false);
		return;
	}
	if (fields & BY_PID)
		add_label(labels, "process", key->process, is_other);
	if (fields & (BY_TID | BY_COMM))
		add_label(labels, "thread", key->comm, is_other);
	if (fields & BY_CGROUP)
		add_label(labels, "cgroup", key->cgroup, is_other);
	if (fields & BY_KIND)
		add_label(labels,
			  view == &kwork_view  ? "class"
			  : view == &lock_view ? "type"
					       : "state",
			  kind_name(view->kinds, key->kind), false);
	if (fields & BY_REASON)
		add_label(labels, "reason", reason_name(row->key.key.number), false);
	if (fields & (BY_NAME | BY_ADDRESS))
		add_label(labels, "name", key_object_name(key, &text), is_other);
	if (fields & BY_CULPRIT)
		add_label(labels, view == &lock_view ? "owner" : "waker", key->culprit.name,
			  is_other);
	if (fields & BY_CALLER)
		add_label(labels, "caller",
			  !caller	   ? "[no stack]"
			  : caller->symbol ? caller->symbol
			  : caller->object ? base_name(caller->object)
					   : NULL,
			  is_other);
	if (fields & BY_CPU) {
		buffer_printf(&text, "%" PRIu32, key->cpu);
		add_label(labels, "cpu", buffer_text(&text), is_rest);
	}
}

static struct series *series_of(struct map *all, const struct buffer *labels)
{
	return map_obtain(all, buffer_text(labels), labels->size + 1, sizeof(struct series), NULL);
}

static void add_row(struct series *series, const struct metric *metrics, const struct view *view,
		    const struct row *row)
{
	scoped_buffer struct buffer scratch = { 0 };

	for (size_t i = 0; i < METRICS_PER_VIEW && metrics[i].name; i++) {
		struct value value =
			column_value(view_column(view, metrics[i].column), row, &scratch);

		if (metrics[i].times)
			value.number *=
				column_value(view_column(view, metrics[i].times), row, &scratch)
					.number;
		series->values[i] += value.known ? value.number : 0;
		series->is_known[i] |= value.known;
	}
}

/* Idle time is plentiful, and must not crowd out the rest. */
static double weight_of(const struct row *row)
{
	return (double)MAX(row->stats.total_ns, row->stats.count) / (row->is_busy ? 1 : 1e6);
}

struct candidate {
	double weight;
	const char *labels;
};

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return a->weight != b->weight ? COMPARE(b->weight, a->weight)
				      : strcmp(a->labels, b->labels);
}

static bool make_room(struct map *named, size_t limit, double weight)
{
	struct series *quietest = map_first(named);

	if (named->count < limit)
		return true;
	map_for_each(struct series, series, named)
		quietest = series->recent < quietest->recent ? series : quietest;
	if (weight <= quietest->recent * REPLACING_FACTOR)
		return false;
	map_remove(named, quietest);
	return true;
}

/* Gives series of their own to the busiest of the label sets that have none. */
static void admit(struct map *named, const struct view_snapshot *shown, size_t limit)
{
	double length_ns = (double)window_length_ns(shown->table.window);
	scoped_buffer struct buffer labels = { 0 };
	scoped_buffer struct buffer of_rest = { 0 };
	VECTOR(struct candidate) candidates = { 0 };
	struct map newcomers = { 0 };

	map_for_each(struct series, series, named)
		series->recent *= MEMORY_NS / (MEMORY_NS + length_ns);
	vector_for_each(row, &shown->table.rows) {
		describe(shown->view, *row, false, &labels);

		struct series *series = map_find(named, buffer_text(&labels), labels.size + 1);

		/* What has the labels of the rest is counted there alone. */
		describe(shown->view, *row, true, &of_rest);
		if (!(*row)->heaviest.overflow &&
		    strcmp(buffer_text(&labels), buffer_text(&of_rest)) != 0)
			(series ? series : series_of(&newcomers, &labels))->recent +=
				weight_of(*row);
	}
	map_for_each(const struct series, series, &newcomers)
		vector_push(&candidates, (struct candidate){ .weight = series->recent,
							     .labels = map_key(series) });
	vector_sort(&candidates, compare_candidates);
	vector_for_each(candidate, &candidates) {
		if (!make_room(named, limit, candidate->weight))
			break;
		buffer_truncate(&labels, 0);
		buffer_puts(&labels, candidate->labels);
		series_of(named, &labels)->recent = candidate->weight;
	}
	vector_free(&candidates);
	map_clear(&newcomers);
}

static void write_number(FILE *out, const char *name, uint64_t value)
{
	if (ends_with(name, "seconds"))
		fprintf(out, " %" PRIu64 ".%09" PRIu64 "\n", value / NS_PER_SECOND,
			value % NS_PER_SECOND);
	else
		fprintf(out, " %" PRIu64 "\n", value);
}

static void write_heading(FILE *out, const char *name, const char *help)
{
	fprintf(out, "# HELP %s %s.\n# TYPE %s %s\n", name, help, name,
		ends_with(name, "_total") ? "counter" : "gauge");
}

static void write_series(FILE *out, const char *name, const struct map *all, size_t metric,
			 const char *unit)
{
	map_for_each(const struct series, series, all) {
		if (!series->is_known[metric])
			continue;
		fprintf(out, "%s{%s}", name, (const char *)map_key(series));
		write_number(out, unit, series->values[metric]);
	}
}

static void write_view(FILE *out, const struct view_snapshot *shown, const struct metric *metrics,
		       struct running_totals *totals, size_t limit)
{
	size_t index = view_index(shown->view);
	struct map *named = &totals->named[index], *rest = &totals->rest[index];
	scoped_buffer struct buffer labels = { 0 };

	admit(named, shown, limit);
	vector_for_each(row, &shown->table.rows) {
		describe(shown->view, *row, false, &labels);

		struct series *series = map_find(named, buffer_text(&labels), labels.size + 1);

		if (!series)
			describe(shown->view, *row, true, &labels);
		add_row(series ? series : series_of(rest, &labels), metrics, shown->view, *row);
	}
	for (size_t i = 0; i < METRICS_PER_VIEW && metrics[i].name; i++) {
		scoped_free char *name =
			must_asprintf("pxtop_%s_%s_total", shown->view->name, metrics[i].name);

		write_heading(out, name, metrics[i].help);
		write_series(out, name, named, i, metrics[i].name);
		write_series(out, name, rest, i, metrics[i].name);
	}
}

static void write_state(FILE *out, const struct snapshot *snapshot, struct running_totals *totals)
{
	totals->observed_ns += window_length_ns(snapshot->window);
	write_heading(out, "pxtop_observed_seconds_total", "The time that these counters cover");
	fputs("pxtop_observed_seconds_total", out);
	write_number(out, "seconds", totals->observed_ns);
	write_heading(out, "pxtop_view_up", "Whether the view runs");
	for (size_t i = 0; i < snapshot->view_count; i++)
		fprintf(out, "pxtop_view_up{view=\"%s\"} %d\n", snapshot->views[i].view->name,
			!snapshot->views[i].unavailable);
	write_heading(out, "pxtop_lost_events_total", "Events that a full ring cost something");
	for (size_t i = 0; i < snapshot->view_count; i++)
		fprintf(out, "pxtop_lost_events_total{view=\"%s\"} %" PRIu64 "\n",
			snapshot->views[i].view->name,
			totals->lost[i] += snapshot->views[i].table.losses.lost);
	if (!snapshot->has_findings)
		return;
	write_heading(out, "pxtop_deadlocks", "Cycles of threads that wait for each other's locks");
	fprintf(out, "pxtop_deadlocks %zu\n", snapshot->findings.deadlocks);
}

static void write_prometheus(FILE *out, const struct snapshot *snapshot,
			     const struct export_options *options)
{
	write_state(out, snapshot, snapshot->totals);
	for (size_t i = 0; i < snapshot->view_count; i++) {
		for (size_t each = 0; each < ARRAY_SIZE(families); each++) {
			if (families[each].view == snapshot->views[i].view &&
			    !snapshot->views[i].unavailable)
				write_view(out, &snapshot->views[i], families[each].metrics,
					   snapshot->totals,
					   options->entries ? options->entries
							    : DEFAULT_SERIES_LIMIT);
		}
	}
}

const struct format prometheus_format = {
	.name = "prometheus",
	.extension = ".prom",
	.write = write_prometheus,
	.fields = fields_of,
	.shows_losses = true,
	.shows_findings = true,
	.stands_alone = true,
};
