/* A snapshot as a report in HTML: the answer first, and then a section for each view. */
#include "export/web/html.h"

#include <inttypes.h>
#include <sys/utsname.h>

#include "export/web/document.h"
#include "recording/recording.h"
#include "report/describe.h"

static void write_fact(FILE *out, const char *name, const char *value)
{
	if (!value || !*value)
		return;
	fprintf(out, "<div><dt>%s</dt>", name);
	markup_write_element(out, "dd", NULL, value);
	fputs("</div>\n", out);
}

/* That of the data, which need not be the one that writes the report. A store does not say. */
static void write_machine(FILE *out, const struct dataset *dataset)
{
	struct utsname own;

	if (dataset->recording) {
		const struct perf_file *file = dataset->recording->input.file;

		write_fact(out, "Host", file->hostname);
		write_fact(out, "Kernel", file->kernel.release);
	} else if (dataset_is_live(dataset) && !uname(&own)) {
		write_fact(out, "Host", own.nodename);
		write_fact(out, "Kernel", own.release);
	}
}

static void write_header(const struct html_report *report)
{
	const struct snapshot *snapshot = report->snapshot;
	FILE *out = report->out;
	scoped_buffer struct buffer time = { 0 };

	fputs("<header>\n<p class=\"brand\">pxtop report</p>\n", out);
	markup_write_element(out, "h1", NULL,
			     snapshot->has_findings ? snapshot->findings.verdict
						    : snapshot->subject);
	fputs("\n<dl class=\"facts\">\n", out);
	write_fact(out, snapshot->is_live ? "Target" : "Input", snapshot->subject);
	snapshot_describe_time(snapshot, &time);
	write_fact(out, "Time", buffer_text(&time));
	write_machine(out, snapshot->dataset);
	if (snapshot->cost.accuracy != COST_UNKNOWN)
		write_fact(out, "Overhead",
			   short_text_printf("%c%.2f%% of the machine",
					     snapshot->cost.accuracy == COST_AT_LEAST ? '>' : '~',
					     snapshot->cost.percent)
				   .text);
	fputs("</dl>\n</header>\n", out);
}

static void write_caveats(const struct html_report *report)
{
	word_list caveats = { 0 };

	snapshot_list_caveats(report->snapshot, &caveats);
	if (!caveats.count)
		return;
	fputs("<ul class=\"caveats\">\n", report->out);
	vector_for_each(caveat, &caveats)
		markup_write_element(report->out, "li", NULL, *caveat);
	fputs("</ul>\n", report->out);
	words_free(&caveats);
}

/* The order of the sections, unless the user has named the views. */
enum rank {
	RANK_EVIDENCE, /* for the first finding */
	RANK_OVERVIEW,
	RANK_ALL_STATES,
	RANK_OF_TARGET,
	RANK_OF_MACHINE,
	RANK_EMPTY,
	RANKS,
};

static enum rank rank(const struct snapshot *snapshot, const struct view_snapshot *shown)
{
	const struct findings *findings = &snapshot->findings;

	if (snapshot->display->names_views)
		return RANK_OF_TARGET;
	if (!shown->table.rows.count)
		return RANK_EMPTY;
	if (findings->list.count && findings->list.items[0].view == shown->view)
		return RANK_EVIDENCE;
	if (shown->view->shows_findings)
		return RANK_OVERVIEW;
	if (shown->view->paths.is_coloured_by_kind)
		return RANK_ALL_STATES;
	return shown->view->source.is_machine_wide ? RANK_OF_MACHINE : RANK_OF_TARGET;
}

typedef VECTOR(const struct view_snapshot *) section_list;

static section_list order_sections(const struct snapshot *snapshot)
{
	section_list sections = { 0 };

	for (enum rank wanted = 0; wanted < RANKS; wanted++) {
		for (size_t i = 0; i < snapshot->view_count; i++) {
			const struct view_snapshot *shown = &snapshot->views[i];

			if (!shown->unavailable && rank(snapshot, shown) == wanted)
				vector_push(&sections, shown);
		}
	}
	return sections;
}

static void write_navigation(FILE *out, const section_list *sections)
{
	fputs("<nav><a href=\"#top\">Summary</a>", out);
	vector_for_each(shown, sections)
		fprintf(out, "<a href=\"#view-%s\">%s</a>", (*shown)->view->name,
			(*shown)->view->name);
	fputs("</nav>\n", out);
}

/* Its rows must have one stack each, which those of the table need not. */
static void write_flame_graph(const struct html_report *report, const struct view_snapshot *shown)
{
	const struct snapshot *snapshot = report->snapshot;
	struct flame_tree tree;
	struct table table;

	query_table(&(struct view_query){ .dataset = snapshot->dataset,
					  .display = snapshot->display,
					  .view = shown->view,
					  .window = snapshot->window,
					  .fields = path_fields(shown->view, shown->settings) },
		    &table);

	struct flame_graph graph = flame_graph_of_view(shown, &table, &tree);

	table_free(&table);
	flame_graph_lay_out(&graph);
	if (tree.root->weight)
		flame_graph_write(report->out, &graph, 0);
	flame_tree_free(&tree);
}

static void write_summary(FILE *out, const struct view_snapshot *shown)
{
	const struct table *table = &shown->table;
	scoped_buffer struct buffer text = { 0 };

	view_summarise(shown->data, table, &text);
	buffer_puts(&text, ".");
	if (shown->is_by_latency)
		buffer_puts(&text, " Weighted by latency.");
	if (table->hidden_idle_ns)
		buffer_printf(&text, " %s of idle time is hidden, which --idle show would keep.",
			      format_duration(table->hidden_idle_ns).text);
	if (table->losses.unmatched && view_owning_history(shown->view) == shown->view)
		buffer_printf(&text, " Left out for lack of a start or an end: %" PRIu64 ".",
			      table->losses.unmatched);
	markup_write_element(out, "p", "summary", buffer_text(&text));
}

static void write_view(const struct html_report *report, const struct view_snapshot *shown)
{
	const struct view *view = shown->view;
	FILE *out = report->out;

	fprintf(out, "<section id=\"view-%s\">\n<h2>%s ", view->name, view->name);
	markup_write_element(out, "small", NULL, view->description);
	fputs("</h2>\n", out);
	write_summary(out, shown);
	if (shown->table.rows.count) {
		if (view->has_stacks)
			write_flame_graph(report, shown);
		html_write_tables(report, shown);
	} else if (view->words.no_rows) {
		markup_write_element(out, "p", "note", view->words.no_rows);
	}
	fputs("</section>\n", out);
}

static void write_html(FILE *out, const struct snapshot *snapshot,
		       const struct export_options *options)
{
	struct html_report report = { .out = out, .snapshot = snapshot, .options = options };
	scoped_free char *title = must_asprintf("pxtop: %s", snapshot->subject);
	struct html_document document = html_begin(out, title);
	section_list sections = order_sections(snapshot);

	write_navigation(out, &sections);
	fputs("<main>\n", out);
	write_header(&report);
	write_caveats(&report);
	html_write_findings(&report);
	html_write_timeline(&report);
	vector_for_each(shown, &sections)
		write_view(&report, *shown);
	fputs("<p class=\"note\">~ marks an estimate from samples, and &gt; a lower bound.</p>\n"
	      "</main>\n",
	      out);
	html_end(&document);
	vector_free(&sections);
}

const struct format html_format = {
	.name = "html",
	.extension = ".html",
	.other_extension = ".htm",
	.write = write_html,
	.shows_findings = true,
	.stands_alone = true,
	.needs_file = true,
	.is_page = true,
	.has_timeline = true,
};
