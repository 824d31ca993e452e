/* The findings of a report, each with its path from the victims to the cause. */
#include "export/web/html.h"

#include <inttypes.h>

#define LISTED_LIMIT 50 /* of a finding's victims, and of its times */

static void write_path(FILE *out, const struct finding *finding)
{
	if (!finding->path.count)
		return;
	fputs("<ol class=\"path\">", out);
	vector_for_each(hop, &finding->path) {
		fputs("<li><div>", out);
		markup_write_element(out, "b", NULL, hop->name ? hop->name : "unknown");
		if (hop->pid)
			fprintf(out, " <small>pid %" PRIu32 "</small>", hop->pid);
		if (hop->evidence)
			markup_write_element(out, "p", NULL, hop->evidence);
		fputs("</div></li>", out);
	}
	fputs("</ol>\n", out);
}

static void begin_list(FILE *out, const char *noun, size_t count, const char *which)
{
	fprintf(out, "<details><summary>%zu %s%s", count, noun, count == 1 ? "" : "s");
	if (count > LISTED_LIMIT)
		fprintf(out, " (the %s %d)", which, LISTED_LIMIT);
	fputs("</summary><ul>", out);
}

static void write_victims(FILE *out, const struct finding *finding)
{
	if (!finding->victims.count)
		return;
	begin_list(out, "thread", finding->victims.count, "worst");
	for (size_t i = 0; i < MIN(finding->victims.count, LISTED_LIMIT); i++) {
		const struct victim *victim = &finding->victims.items[i];

		markup_printf_element(
			out, "li", NULL, "%s (pid %" PRIu32 ", tid %" PRIu32 "): %s%s",
			victim->thread.comm, victim->thread.pid, victim->thread.tid,
			finding->is_estimated ? "~" : "", format_duration(victim->total_ns).text);
	}
	fputs("</ul></details>\n", out);
}

static void write_times(FILE *out, const struct finding *finding)
{
	size_t count = finding->occurrences.count;

	if (!count)
		return;
	begin_list(out, finding->is_stall ? "stall" : "time", count, "last");
	for (size_t i = count - MIN(count, LISTED_LIMIT); i < count; i++) {
		const struct occurrence *occurrence = &finding->occurrences.items[i];

		fprintf(out, "<li>%s", format_rfc3339(occurrence->wall_ns).text);
		if (finding->is_stall)
			fprintf(out, ", for %s", format_duration(occurrence->length_ns).text);
		fputs("</li>", out);
	}
	fputs("</ul></details>\n", out);
}

static void write_finding(const struct html_report *report, const struct finding *finding)
{
	FILE *out = report->out;

	fprintf(out, "<article class=\"finding\">\n<p class=\"tags\"><span>%s</span>",
		finding_kind_name(finding->kind));
	if (finding->is_stall)
		fputs("<span>stall</span>", out);
	if (finding->is_estimated)
		fputs("<span class=\"plain\">rests on samples</span>", out);
	if (view_list_has(&report->snapshot->display->views, finding->view))
		fprintf(out, "<a href=\"#view-%s\">Evidence in %s</a>", finding->view->name,
			finding->view->name);
	fputs("</p>\n", out);
	markup_write_element(out, "p", "text", finding->text);
	write_path(out, finding);
	if (finding->advice) {
		fputs("<p class=\"advice\"><b>Try:</b> ", out);
		markup_write_text(out, finding->advice);
		fputs("</p>\n", out);
	}
	write_times(out, finding);
	write_victims(out, finding);
	fputs("</article>\n", out);
}

void html_write_findings(const struct html_report *report)
{
	if (!report->snapshot->findings.list.count)
		return;
	fputs("<section id=\"findings\">\n<h2>Findings</h2>\n", report->out);
	vector_for_each(finding, &report->snapshot->findings.list)
		write_finding(report, finding);
	fputs("</section>\n", report->out);
}
