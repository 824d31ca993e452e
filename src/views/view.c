/* The list of views, and look-ups in their tables. */
#include "views/view.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/units.h"
#include "symbols/callers.h"
#include "views/c2c/line.h"

const struct view *const views[VIEW_COUNT] = { &kwork_view, &lock_view, &offcpu_view, &c2c_view,
					       &threads_view };

const struct view *view_named(const char *name)
{
	for (size_t i = 0; i < VIEW_COUNT; i++) {
		if (!strcmp(views[i]->name, name))
			return views[i];
	}
	return NULL;
}

const struct decoder_type *view_live_decoder(const struct view *view)
{
	const struct decoder_type *const *decoder = view->decoders;

	while (decoder[1])
		decoder++;
	return *decoder;
}

size_t view_index(const struct view *view)
{
	size_t index = 0;

	while (index < VIEW_COUNT - 1 && views[index] != view)
		index++;
	return index;
}

const struct column *view_column(const struct view *view, const char *name)
{
	for (const struct alias *alias = view->aliases; alias && alias->name; alias++) {
		if (!strcmp(alias->name, name))
			name = alias->column;
	}
	for (const struct column *const *column = view->columns; *column; column++) {
		if (!strcmp((*column)->name, name))
			return *column;
	}
	return NULL;
}

const struct grouping *view_grouping(const struct view *view, const char *name)
{
	for (const struct grouping *grouping = view->groupings; grouping->name; grouping++) {
		if (!strcmp(grouping->name, name))
			return grouping;
	}
	return NULL;
}

const char *kind_name(const struct kind_name *kinds, uint32_t kind)
{
	for (; kinds->name; kinds++) {
		if (kinds->kind == kind)
			return kinds->name;
	}
	return "unknown";
}

uint64_t view_kinds_named(const struct view *view, const char *name)
{
	size_t length = strlen(name);
	uint64_t kinds = 0;

	for (const struct kind_name *kind = view->kinds; kind->name; kind++) {
		if (!strncasecmp(kind->name, name, length) && strchr(":", kind->name[length]))
			kinds |= UINT64_C(1) << kind->kind;
	}
	return kinds;
}

struct value get_culprit(const struct row *row, struct buffer *scratch)
{
	return culprit_describe(&row->heaviest.culprit, scratch) ? text_value(buffer_text(scratch))
								 : UNKNOWN_VALUE;
}

struct value get_culprit_place(const struct row *row, struct buffer *scratch)
{
	const struct culprit *culprit = &row->heaviest.culprit;
	bool is_futex = hint_is_futex(row->heaviest.number);
	enum place_kind kind = culprit->waited ? PLACE_OF_WAIT
			       : is_futex      ? PLACE_OF_RELEASE
					       : PLACE_OF_WAKE_UP;

	return stack_describe_place(culprit->stack, kind, scratch)
		       ? text_value(buffer_text(scratch))
		       : UNKNOWN_VALUE;
}

void view_layout(const struct view *view, const struct view_settings *settings,
		 placement_list *layout)
{
	vector_for_each(column, &settings->figures) {
		size_t drop_order = settings->metrics_give_way ? layout->count : 0;

		vector_push(layout, (struct placement){ .column = *column,
							.drop_order = (uint8_t)drop_order });
	}
	for (const struct placement *figure = view->figures;
	     !settings->figures.count && figure->column; figure++) {
		if (!figure->engine || figure->engine == settings->engine)
			vector_push(layout, *figure);
	}
	for (const struct placement *name = settings->grouping->names; name->column; name++) {
		bool is_placed = false;

		vector_for_each(column, &settings->figures)
			is_placed |= *column == name->column;
		if (!is_placed)
			vector_push(layout, *name);
	}
}

double table_load_percent(const struct table *table)
{
	uint64_t span_ns = window_length_ns(table->window);

	return span_ns ? 100.0 * (double)table->summary.stats.self_ns / (double)span_ns : 0;
}

static void summarise_lines(enum engine engine, const struct row *all, struct buffer *out)
{
	uint64_t samples = all->stats.count;

	buffer_printf(out, "%s engine, %" PRIu64 " samples", engine_name(engine), samples);
	if (engine == ENGINE_HARDWARE)
		buffer_printf(out, ", %" PRIu64 " HITM", row_hitm(all));
	else if (samples)
		buffer_printf(out, ", %.0f%% at an unknown address",
			      100 * (double)row_counter(all, MEMORY_UNDECODED) / (double)samples);
}

void view_summarise(const struct view *view, const struct view_settings *settings,
		    const struct table *table, struct buffer *out)
{
	const struct stats *stats = &table->summary.stats;
	const char *mark = table->summary.estimated ? "~" : "";

	if (view->has_lines) {
		summarise_lines(settings->engine, &table->summary, out);
		return;
	}
	if (view->draws_on) {
		if (table->summary.capabilities & CAN_SEE_RUNS)
			buffer_printf(out, "%s running, ", format_duration(stats->self_ns).text);
		buffer_printf(out, "%s runnable", format_duration(stats->runnable_ns).text);
		return;
	}
	if (stats->summed)
		buffer_printf(out, "uncounted %s", view->events);
	else
		buffer_printf(out, "%s%" PRIu64 " %.*s", mark, stats->count,
			      (int)strlen(view->events) - (stats->count == 1), view->events);
	buffer_printf(out, ", %s%s", mark, format_duration(stats->total_ns).text);
	if (stats->open)
		buffer_printf(out, ", %" PRIu64 " open", stats->open);
	if (view->has_load)
		buffer_printf(out, ", %.2f%% of one CPU", table_load_percent(table));
}
