/* Where a thread's time went, in each form. */
#include "views/threads/explain.h"

#include <inttypes.h>

#include "base/units.h"
#include "views/threads/times.h"

#define BAR_WIDTH 16

/* The parts of the stacked bar, in its order. */
enum bar_part {
	BAR_RUNNING,
	BAR_INTERRUPTED,
	BAR_RUNNABLE,
	BAR_LOCK,
	BAR_HINDERED,
	BAR_BLOCKED,
	BAR_IDLE,
	BAR_PARTS,
};

static const struct {
	char letter;
	enum tone tone;
} bar_parts[BAR_PARTS] = {
	[BAR_RUNNING] = { '#', TONE_GOOD },	[BAR_INTERRUPTED] = { '!', TONE_CAUTION },
	[BAR_RUNNABLE] = { '>', TONE_CAUTION }, [BAR_LOCK] = { 'L', TONE_WARNING },
	[BAR_HINDERED] = { 'D', TONE_WARNING }, [BAR_BLOCKED] = { '=', TONE_ACCENT },
	[BAR_IDLE] = { '.', TONE_FAINT },
};

/* Each part ends at the cell nearest to its true end, so the bar is always full. */
struct value threads_get_bar(const struct row *row, struct buffer *scratch)
{
	const struct thread_times *times = times_of(row);
	const uint64_t parts[BAR_PARTS] = {
		[BAR_RUNNING] = times->running_ns,
		[BAR_INTERRUPTED] = times->interrupted_ns,
		[BAR_RUNNABLE] = times->runnable_ns,
		[BAR_LOCK] = times->blocked_ns[REASON_LOCK],
		[BAR_HINDERED] = times->hindered_ns - times->blocked_ns[REASON_LOCK],
		[BAR_BLOCKED] = times_blocked_ns(times) - times->hindered_ns - times->idle_ns,
		[BAR_IDLE] = times->idle_ns,
	};
	double whole = (double)MAX(row->stats.total_ns, 1), sum = 0;

	for (size_t part = 0; part < BAR_PARTS; part++) {
		sum += (double)parts[part];

		size_t end = (size_t)(MIN(sum / whole, 1) * BAR_WIDTH + 0.499);

		buffer_repeat(scratch, bar_parts[part].letter, end - MIN(end, scratch->size));
	}
	return text_value(buffer_text(scratch));
}

enum tone threads_bar_tone(char letter)
{
	for (size_t part = 0; part < BAR_PARTS; part++) {
		if (bar_parts[part].letter == letter)
			return bar_parts[part].tone;
	}
	return TONE_PLAIN;
}

static void add_reasons(struct details *details, const struct thread_times *times)
{
	scoped_buffer struct buffer text = { 0 };

	for (enum reason reason = 0; reason < REASONS; reason++) {
		if (times->blocked_ns[reason])
			buffer_printf(&text, "%s%s %s",
				      text.size ? ", " : "Blocked: ", reason_name(reason),
				      format_duration(times->blocked_ns[reason]).text);
	}
	if (text.size)
		details_add(details, DETAIL_HANGING, TONE_PLAIN, buffer_text(&text));
}

static void add_chain(struct details *details, const struct thread_times *times)
{
	enum tone tone = times->is_deadlocked ? TONE_WARNING : TONE_STRONG;

	if (times->chain)
		details_add(details, DETAIL_HANGING, tone, times->chain);
}

void threads_details(const struct row *row, struct details *details)
{
	if (row)
		add_chain(details, times_of(row));
	if (details->place != DETAILS_IN_PANE)
		return;
	if (row) {
		column_format(row->fields & BY_PID ? &column_comm : &column_cgroup, row,
			      &details->title);
		add_reasons(details, times_of(row));
	}
}

void threads_add_json_reasons(FILE *out, const struct row *row)
{
	const struct thread_times *times = times_of(row);
	const char *comma = "";

	fputs(",\"reasons\":{", out);
	for (enum reason reason = 0; reason < REASONS; reason++) {
		if (!times->blocked_ns[reason])
			continue;
		fprintf(out, "%s\"%s\":%" PRIu64, comma, reason_name(reason),
			times->blocked_ns[reason]);
		comma = ",";
	}
	fputc('}', out);
}

void threads_walk_paths(struct path_builder *builder, const struct row *row)
{
	const struct thread_times *times = times_of(row);

	path_add_task(builder, row);
	path_add_label(builder, "running");
	path_end(builder, times->running_ns, 1);
	path_add_label(builder, "interrupted");
	path_end(builder, times->interrupted_ns, 1);
	path_add_label(builder, "runnable");
	path_end(builder, times->runnable_ns, 1);
	path_add_label(builder, "blocked");
	for (enum reason reason = 0; reason < REASONS; reason++) {
		path_add_label(builder, reason_name(reason));
		path_end(builder, times->blocked_ns[reason], 2);
	}
}
