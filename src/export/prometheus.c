/*
 * Prometheus's text format: counters that run on from one snapshot to the next.
 *
 * A view has a limited number of series, to bound their cardinality. The busiest label sets are
 * *named*: each has a series of its own. All others are summed into the *rest*, whose labels are
 * "[other]" unless they have few values.
 */
#include <inttypes.h>
#include <string.h>

#include "base/units.h"
#include "export/export.h"
#include "report/labels.h"

#define DEFAULT_SERIES_LIMIT 100 /* for each view */
#define LABEL_LIMIT 128
/* When a view is full, a newcomer must be this much busier than the series that it replaces. */
#define REPLACING_FACTOR 10
#define MEMORY_NS (600 * NS_PER_SECOND)

/* Keyed by its labels, as they are printed. */
struct series {
	uint64_t values[EXPORTED_COUNTER_LIMIT];
	bool is_known[EXPORTED_COUNTER_LIMIT];
	double recent; /* its weight, which fades with MEMORY_NS */
};

/* No label is an id or an address, which would make a new series of every process. */
static uint32_t fields_of(const struct view *view, const struct view_settings *settings)
{
	uint32_t fields = settings->grouping->fields;

	if (!settings->has_own_grouping)
		fields &= ~(uint32_t)(BY_CPU | BY_TID | BY_COMM);
	if (view->prometheus.fields)
		fields = view->prometheus.fields(fields);
	return fields & ~(uint32_t)BY_STACK;
}

static void add_label(struct buffer *labels, const char *name, const char *value)
{
	scoped_free char *cut = must_asprintf("%.*s", LABEL_LIMIT, value);
	scoped_buffer struct buffer valid = { 0 };

	text_append_utf8(&valid, cut);
	buffer_printf(labels, "%s%s=\"", labels->size ? "," : "", name);
	for (const char *byte = buffer_text(&valid); *byte; byte++)
		buffer_printf(labels, "%s%c", strchr("\\\"", *byte) ? "\\" : "", *byte);
	buffer_puts(labels, "\"");
}

/* The rest of a view that is full keeps only the labels that have few values. */
static void describe(const struct view *view, const struct row *row, bool is_rest,
		     struct buffer *text)
{
	struct labels labels = { 0 };

	buffer_truncate(text, 0);
	row_labels(view, row, &labels);
	vector_for_each(label, &labels.list)
		add_label(text, label->name,
			  is_rest && !label->has_few_values ? "[other]" : label->value);
	labels_free(&labels);
}

static struct series *series_of(struct map *all, const struct buffer *labels)
{
	return map_obtain(all, buffer_text(labels), labels->size + 1, sizeof(struct series), NULL);
}

static void add_row(struct series *series, const struct exported_counter *counters,
		    const struct view *view, const struct row *row)
{
	scoped_buffer struct buffer scratch = { 0 };

	for (size_t i = 0; i < EXPORTED_COUNTER_LIMIT && counters[i].name; i++) {
		struct value value =
			column_value(view_column(view, counters[i].column), row, &scratch);

		if (counters[i].times)
			value.number *=
				column_value(view_column(view, counters[i].times), row, &scratch)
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

	if (a->weight != b->weight)
		return COMPARE(b->weight, a->weight);
	return strcmp(a->labels, b->labels);
}

static bool make_room(struct map *named, size_t limit, double weight)
{
	struct series *quietest = map_first(named);

	if (named->count < limit)
		return true;
	map_for_each(struct series, series, named) {
		if (series->recent < quietest->recent)
			quietest = series;
	}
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
		if ((*row)->heaviest.overflow ||
		    !strcmp(buffer_text(&labels), buffer_text(&of_rest)))
			continue;
		if (!series)
			series = series_of(&newcomers, &labels);
		series->recent += weight_of(*row);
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

static void write_view(FILE *out, const struct view_snapshot *shown,
		       const struct exported_counter *counters, struct running_totals *totals,
		       size_t limit)
{
	size_t index = view_index(shown->view);
	struct map *named = &totals->named[index], *rest = &totals->rest[index];
	scoped_buffer struct buffer labels = { 0 };

	admit(named, shown, limit);
	vector_for_each(row, &shown->table.rows) {
		describe(shown->view, *row, false, &labels);

		struct series *series = map_find(named, buffer_text(&labels), labels.size + 1);

		if (!series) {
			describe(shown->view, *row, true, &labels);
			series = series_of(rest, &labels);
		}
		add_row(series, counters, shown->view, *row);
	}
	for (size_t i = 0; i < EXPORTED_COUNTER_LIMIT && counters[i].name; i++) {
		scoped_free char *name =
			must_asprintf("pxtop_%s_%s%s_total", shown->view->name,
				      shown->is_by_latency ? "latency_" : "", counters[i].name);

		write_heading(out, name, counters[i].help);
		write_series(out, name, named, i, counters[i].name);
		write_series(out, name, rest, i, counters[i].name);
	}
}

static void write_state(FILE *out, const struct snapshot *snapshot, struct running_totals *totals)
{
	totals->observed_ns += window_length_ns(snapshot->window);
	write_heading(out, "pxtop_observed_seconds_total", "The time that these counters cover");
	fputs("pxtop_observed_seconds_total", out);
	write_number(out, "seconds", totals->observed_ns);
	totals->untraced_ns += snapshot->traced.untraced_ns;
	write_heading(out, "pxtop_untraced_seconds_total",
		      "The part of that with some hooks detached");
	fputs("pxtop_untraced_seconds_total", out);
	write_number(out, "seconds", totals->untraced_ns);
	write_heading(out, "pxtop_promised_wait_seconds", "No wait this long was missed");
	fputs("pxtop_promised_wait_seconds", out);
	write_number(out, "seconds", snapshot->traced.promised_wait_ns);
	if (snapshot->cost.accuracy != COST_UNKNOWN) {
		write_heading(out, "pxtop_overhead_ratio",
			      "The share of the machine that pxtop took");
		fprintf(out, "pxtop_overhead_ratio %.6f\n", snapshot->cost.percent / 100);
	}
	write_heading(out, "pxtop_view_up", "Whether the view runs");
	for (size_t i = 0; i < snapshot->view_count; i++)
		fprintf(out, "pxtop_view_up{view=\"%s\"} %d\n", snapshot->views[i].view->name,
			!snapshot->views[i].unavailable);
	write_heading(out, "pxtop_lost_events_total", "Events that a full ring cost something");
	for (size_t i = 0; i < snapshot->view_count; i++) {
		totals->lost[i] += snapshot->views[i].table.losses.lost;
		fprintf(out, "pxtop_lost_events_total{view=\"%s\"} %" PRIu64 "\n",
			snapshot->views[i].view->name, totals->lost[i]);
	}
	if (!snapshot->has_findings)
		return;
	write_heading(out, "pxtop_deadlocks", "Cycles of threads that wait for each other's locks");
	fprintf(out, "pxtop_deadlocks %zu\n", snapshot->findings.deadlocks);
}

static void write_prometheus(FILE *out, const struct snapshot *snapshot,
			     const struct export_options *options)
{
	size_t limit = options->entries ? options->entries : DEFAULT_SERIES_LIMIT;

	write_state(out, snapshot, snapshot->totals);
	for (size_t i = 0; i < snapshot->view_count; i++) {
		const struct view_snapshot *shown = &snapshot->views[i];

		if (shown->view->prometheus.counters && !shown->unavailable)
			write_view(out, shown, shown->view->prometheus.counters, snapshot->totals,
				   limit);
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
