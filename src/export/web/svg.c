/* A snapshot as a file of flame graphs. */
#include "export/caveats.h"
#include "export/web/document.h"
#include "report/describe.h"

/* A view that has every state of a thread tells the most. */
static int32_t rank(const struct view_snapshot *shown)
{
	const struct view *view = shown->view;

	if (shown->unavailable)
		return 0;
	if (!shown->table.rows.count || !view->has_stacks)
		return 1;
	if (view->paths.is_coloured_by_kind)
		return 4;
	return view->paths.is_preferred || view->is_profile ? 3 : 2;
}

/* Each view that was named has a graph. If none was, only the best has. */
static bool has_graph(const struct snapshot *snapshot, const struct view_snapshot *shown)
{
	const struct view_snapshot *best = &snapshot->views[0];

	if (snapshot->display->names_views)
		return !shown->unavailable;
	for (size_t i = 1; i < snapshot->view_count; i++) {
		if (rank(&snapshot->views[i]) > rank(best))
			best = &snapshot->views[i];
	}
	return shown == best;
}

static struct flame_graph make_graph(const struct view_snapshot *shown, uint64_t entries,
				     struct flame_tree *tree)
{
	struct table top = shown->table; /* it borrows the rows */
	struct buffer caption = { 0 };

	top.rows.count = limited(top.rows.count, entries);
	buffer_printf(&caption, "%s: ", shown->view->name);
	view_summarise(shown->data, &shown->table, &caption);
	if (shown->is_by_latency)
		buffer_puts(&caption, "; weighted by latency");
	if (top.hidden_idle_ns)
		buffer_printf(&caption, "; %s of idle time is hidden",
			      format_duration(top.hidden_idle_ns).text);
	if (top.rows.count < shown->table.rows.count)
		buffer_printf(&caption, "; only %zu of %zu rows are drawn", top.rows.count,
			      shown->table.rows.count);

	struct flame_graph graph = flame_graph_of_view(shown, &top, tree);

	graph.caption = caption.bytes;
	flame_graph_lay_out(&graph);
	return graph;
}

static void write_svg(FILE *out, const struct snapshot *snapshot,
		      const struct export_options *options)
{
	struct flame_tree trees[VIEW_LIMIT];
	struct flame_graph graphs[VIEW_LIMIT] = { 0 };
	scoped_free char *title = must_asprintf("pxtop: %s", snapshot->subject);
	struct buffer time = { 0 };
	word_list notes = { 0 };
	size_t count = 0;

	snapshot_describe_time(snapshot, &time);
	vector_push(&notes, time.bytes);
	snapshot_list_caveats(snapshot, &notes);
	for (size_t i = 0; i < snapshot->view_count; i++) {
		if (!has_graph(snapshot, &snapshot->views[i]))
			continue;
		graphs[count] = make_graph(&snapshot->views[i], options->entries, &trees[count]);
		count++;
	}
	svg_write(out, title, &notes, graphs, count);
	for (size_t i = 0; i < count; i++) {
		flame_tree_free(&trees[i]);
		free(graphs[i].caption);
	}
	words_free(&notes);
}

const struct format svg_format = {
	.name = "svg",
	.extension = ".svg",
	.write = write_svg,
	.fields = path_fields,
	.stands_alone = true,
	.needs_file = true,
	.is_page = true,
};
