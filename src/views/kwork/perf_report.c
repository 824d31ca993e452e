/* The tables of `perf kwork report` and `perf kwork latency`. */
#include "views/kwork/perf_report.h"

#include <inttypes.h>

#include "base/units.h"
#include "bpf/kwork.h"
#include "entries/kwork.h"

#define RULE_WIDTH 128

void perf_kwork_name(struct buffer *out, const struct key *key)
{
	static const char *const marks[KWORK_CLASSES] = { [KWORK_IRQ] = "",
							  [KWORK_VECTOR] = "(v)",
							  [KWORK_SOFTIRQ] = "(s)",
							  [KWORK_WORKQUEUE] = "(w)" };
	scoped_buffer struct buffer name = { 0 };

	buffer_printf(&name, "%s%s", marks[key->kind % KWORK_CLASSES],
		      key->overflow ? "[other]" : key->name);
	if (key->kind != KWORK_WORKQUEUE && !key->overflow)
		buffer_printf(&name, ":%" PRIu32, kwork_key_of(key).number);
	text_append_fitted(out, name.bytes, MAX(text_width(name.bytes), KWORK_NAME_WIDTH),
			   ALIGN_LEFT);
}

void perf_kwork_write_losses(FILE *out, const struct losses *losses)
{
	if (losses->unmatched)
		fprintf(out,
			"  INFO: %" PRIu64
			" skipped events (entries with no exit, or exits with no entry)\n",
			losses->unmatched);
	if (losses->lost)
		fprintf(out, "  INFO: %" PRIu64 " lost events\n", losses->lost);
}

static void write_rule(FILE *out)
{
	scoped_buffer struct buffer rule = { 0 };

	buffer_repeat(&rule, '-', RULE_WIDTH);
	fprintf(out, " %s\n", rule.bytes);
}

static void write_titles(FILE *out, const char *first, const char *longest)
{
	scoped_free char *start = must_asprintf("%s start", longest);
	scoped_free char *end = must_asprintf("%s end", longest);

	fprintf(out, "\n  %-30s | %-4s | %-13s | %-9s | %-13s | %-19s | %-19s |\n", "Kwork Name",
		"Cpu", first, "Count", longest, start, end);
	write_rule(out);
}

struct perf_metrics {
	uint64_t first_ns; /* the first column: the total runtime, or the mean delay */
	uint64_t count, max_ns, max_start_ns;
};

static void write_row(FILE *out, const struct row *row, struct perf_metrics metrics)
{
	scoped_buffer struct buffer name = { 0 };

	perf_kwork_name(&name, &row->heaviest);
	fprintf(out,
		"  %s | %04" PRIu32 " | %10.3f ms | %9" PRIu64 " | %10.3f ms | %17s s | %17s s |\n",
		name.bytes, row->heaviest.cpu, in_ms(metrics.first_ns), metrics.count,
		in_ms(metrics.max_ns), format_timestamp(metrics.max_start_ns).text,
		format_timestamp(metrics.max_start_ns + metrics.max_ns).text);
}

static void write_report(FILE *out, const struct snapshot *snapshot,
			 const struct export_options *options)
{
	const struct table *table = &snapshot->views[0].table;
	const struct stats *sum = &table->summary.stats;
	uint64_t span_ns = MAX(window_length_ns(table->window), 1);

	write_titles(out, "Total Runtime", "Max runtime");
	vector_for_each(row, &table->rows) {
		const struct stats *stats = &(*row)->stats;

		write_row(out, *row,
			  (struct perf_metrics){ .first_ns = stats->total_ns,
						 .count = stats->count,
						 .max_ns = stats->seen.max_ns,
						 .max_start_ns = stats->seen.max_start_ns });
	}
	write_rule(out);
	if (options->summary) {
		fprintf(out, "  Total count            : %9" PRIu64 "\n", sum->count);
		fprintf(out, "  Total runtime   (msec) : %9.3f (%.3f%% load average)\n",
			in_ms(sum->total_ns), 100 * (double)sum->total_ns / (double)span_ns);
		fprintf(out, "  Total time span (msec) : %9.3f\n", in_ms(span_ns));
		write_rule(out);
	}
	perf_kwork_write_losses(out, &table->losses);
	fputc('\n', out);
}

static void write_latency(FILE *out, const struct snapshot *snapshot,
			  const struct export_options *options)
{
	const struct table *table = &snapshot->views[0].table;

	(void)options;
	write_titles(out, "Avg delay", "Max delay");
	vector_for_each(row, &table->rows) {
		const struct kwork_stats *own = kwork_stats_of(&(*row)->stats);

		if (own->delay_count)
			write_row(out, *row,
				  (struct perf_metrics){ .first_ns = own->delay_total_ns /
								     own->delay_count,
							 .count = own->delay_count,
							 .max_ns = own->delay_max_ns,
							 .max_start_ns = own->delay_max_start_ns });
	}
	write_rule(out);
	perf_kwork_write_losses(out, &table->losses);
	fputc('\n', out);
}

const struct format perf_report_format = { .name = "report",
					   .write = write_report,
					   .shows_losses = true };
const struct format perf_latency_format = { .name = "latency",
					    .write = write_latency,
					    .shows_losses = true };
