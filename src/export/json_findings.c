/* Findings as JSON. */
#include "export/json_findings.h"

#include <inttypes.h>

#include "base/wall_clock.h"
#include "export/json.h"

#define VICTIMS_LISTED 32
#define TIMES_LISTED 1000

static void add_victims(FILE *out, const victim_list *victims)
{
	json_add_number(out, "victim_count", true, victims->count);
	fputs(",\"victims\":[", out);
	for (size_t i = 0; i < MIN(victims->count, VICTIMS_LISTED); i++) {
		const struct victim *victim = &victims->items[i];

		fprintf(out, "%s{\"pid\":%" PRIu32, i ? "," : "", victim->thread.pid);
		json_add_number(out, "tid", true, victim->thread.tid);
		json_add_text(out, "comm", victim->thread.comm);
		json_add_number(out, "total_ns", true, victim->total_ns);
		fputc('}', out);
	}
	fputc(']', out);
}

static void add_culprit(FILE *out, const struct finding *finding)
{
	if (!finding->culprit) {
		fputs(",\"culprit\":null", out);
		return;
	}
	fputs(",\"culprit\":{\"name\":", out);
	json_write_string(out, finding->culprit);
	json_add_number(out, "pid", finding->culprit_pid, finding->culprit_pid);
	json_add_number(out, "tid", finding->culprit_tid, finding->culprit_tid);
	fputc('}', out);
}

static void add_path(FILE *out, const struct finding *finding)
{
	fputs(",\"path\":[", out);
	vector_for_each(hop, &finding->path) {
		fputs(hop == finding->path.items ? "{\"name\":" : ",{\"name\":", out);
		json_write_string(out, hop->name);
		json_add_number(out, "pid", hop->pid, hop->pid);
		json_add_text(out, "evidence", hop->evidence);
		fputc('}', out);
	}
	fputc(']', out);
}

static void add_time(FILE *out, const struct occurrence *occurrence, bool is_stall)
{
	fprintf(out, "\"time\":\"%s\"", format_rfc3339(occurrence->wall_ns).text);
	json_add_number(out, "duration_ns", is_stall, occurrence->length_ns);
}

static void add_occurrences(FILE *out, const struct finding *finding)
{
	size_t count = finding->occurrences.count, first = count - MIN(count, TIMES_LISTED);

	fprintf(out, ",\"stall\":%s,", finding->is_stall ? "true" : "false");
	if (!count) {
		fputs("\"time\":null", out);
		return;
	}
	add_time(out, finding_told_occurrence(finding), finding->is_stall);
	json_add_number(out, "usual_ns", finding->usual_ns, finding->usual_ns);
	json_add_number(out, "count", true, count);
	fputs(",\"times\":[", out);
	for (size_t i = first; i < count; i++) {
		fputs(i == first ? "{" : ",{", out);
		add_time(out, &finding->occurrences.items[i], finding->is_stall);
		fputc('}', out);
	}
	fputc(']', out);
}

void json_write_finding(FILE *out, const struct finding *finding)
{
	fprintf(out, "{\"view\":\"%s\",\"total_ns\":%" PRIu64 ",\"deadlock\":%s,\"estimated\":%s",
		finding->view->name, finding->total_ns,
		finding->kind == FINDING_DEADLOCK ? "true" : "false",
		finding->is_estimated ? "true" : "false");
	json_add_text(out, "text", finding->text);
	json_add_text(out, "kind", finding_kind_name(finding->kind));
	fprintf(out, ",\"share_percent\":%.1f,\"busy_share_percent\":%.1f", 100 * finding->share,
		100 * finding->busy_share);
	add_victims(out, &finding->victims);
	json_add_text(out, "object", finding->object);
	add_culprit(out, finding);
	add_path(out, finding);
	json_add_text(out, "advice", finding->advice);
	add_occurrences(out, finding);
	fputc('}', out);
}

void json_add_findings(FILE *out, const struct findings *findings)
{
	json_add_text(out, "verdict", findings ? findings->verdict : NULL);
	if (!findings) {
		fputs(",\"findings\":null", out);
		return;
	}
	fputs(",\"findings\":[", out);
	vector_for_each(finding, &findings->list) {
		if (finding != findings->list.items)
			fputc(',', out);
		json_write_finding(out, finding);
	}
	fputc(']', out);
}
