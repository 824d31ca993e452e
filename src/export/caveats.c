/* The time and the limits of a snapshot, in words. */
#include "export/caveats.h"

#include <inttypes.h>

static bool is_narrowed(const struct selection *selection)
{
	return selection->kinds || selection->names.count || selection->addresses.count ||
	       selection->pid || selection->tid;
}

static void list_view_caveats(const struct snapshot *snapshot, const struct view_snapshot *shown,
			      word_list *caveats)
{
	const char *name = shown->view->name;
	const struct table *table = &shown->table;

	/* Few recordings have every view. */
	if (shown->unavailable && (snapshot->is_live || snapshot->display->names_views))
		vector_push(caveats,
			    must_asprintf("%s is unavailable: %s", name, shown->unavailable));
	if (is_narrowed(&shown->settings->selection))
		vector_push(caveats,
			    must_asprintf("%s has only the rows that were selected.", name));
	if (table->losses.lost)
		vector_push(caveats, must_asprintf("%s lost %" PRIu64 " events, so its figures may "
						   "be too low.",
						   name, table->losses.lost));
	if (table->is_downsampled)
		vector_push(caveats,
			    must_asprintf("Some of the time in %s was summed to save room, "
					  "and has lost its thread or stack.",
					  name));
}

static void list_filter(const struct stack_filter *filter, word_list *caveats)
{
	struct buffer text = { 0 };

	if (!filter->terms.count)
		return;
	buffer_puts(&text, "Only what passes this filter is counted:");
	vector_for_each(term, &filter->terms)
		buffer_printf(&text, " %s", *term);
	vector_push(caveats, text.bytes);
}

void snapshot_list_caveats(const struct snapshot *snapshot, word_list *caveats)
{
	list_filter(&snapshot->display->stack_filter, caveats);
	vector_for_each(warning, snapshot->warnings)
		vector_push(caveats, must_asprintf("Warning: %s", *warning));
	for (size_t i = 0; i < snapshot->view_count; i++)
		list_view_caveats(snapshot, &snapshot->views[i], caveats);
	if (snapshot->traced.percent < 100)
		vector_push(caveats,
			    must_asprintf("To keep to a budget, only %.1f%% of the time was "
					  "traced. The rest is estimated from samples.",
					  snapshot->traced.percent));
	if (snapshot->traced.promised_wait_ns)
		vector_push(caveats,
			    must_asprintf(
				    "No wait of %s or more was missed.",
				    format_round_duration(snapshot->traced.promised_wait_ns).text));
}

void snapshot_describe_time(const struct snapshot *snapshot, struct buffer *out)
{
	if (snapshot->wall.since_ns)
		buffer_printf(out, "%s, for ",
			      format_wall_time(snapshot->wall.since_ns, "%F %T %Z").text);
	buffer_puts(out, format_period(window_length_ns(snapshot->window)).text);
}

struct short_text snapshot_format_moment(const struct snapshot *snapshot, uint64_t time_ns)
{
	uint64_t wall_ns = dataset_wall_ns(snapshot->dataset, time_ns);

	if (!wall_ns)
		return format_timestamp(time_ns);
	if (snapshot->wall.until_ns - snapshot->wall.since_ns > NS_PER_DAY)
		return format_wall_time(wall_ns, "%F %T");
	return short_text_printf("%s.%03" PRIu64, format_wall_time(wall_ns, "%T").text,
				 wall_ns % NS_PER_SECOND / NS_PER_MS);
}
