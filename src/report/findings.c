/* Keeps and ranks findings. */
#include "report/findings.h"

#include <inttypes.h>
#include <string.h>

#include "base/wall_clock.h"

#define RUNNING_DIVISOR 4

/* Between the victim and the culprit. */
static const char *const verdicts[FINDING_KINDS] = {
	[FINDING_LOCK] = "is held up by a lock",
	[FINDING_DEADLOCK] = "is deadlocked",
	[FINDING_PEER] = "is held up by another program",
	[FINDING_LOOP] = "sleeps in the middle of requests",
	[FINDING_BUSY] = "is not waiting, but busy on a CPU",
	[FINDING_SATURATION] = "has more work than CPU time",
	[FINDING_NEIGHBOUR] = "loses its CPU to a neighbour",
	[FINDING_QUOTA] = "is held up by a CPU quota",
	[FINDING_STEAL] = "loses its CPU to the hypervisor",
	[FINDING_INTERRUPT] = "loses CPU time to interrupts",
	[FINDING_DISK] = "is held up by a disk",
	[FINDING_WRITEBACK] = "is held up by writeback",
	[FINDING_MEMORY] = "is short of memory",
	[FINDING_FILE_SYSTEM] = "is held up by a file system",
	[FINDING_KERNEL] = "is held up in the kernel",
	[FINDING_STOPPED] = "is stopped",
	[FINDING_PAUSE] = "is paused by its runtime",
	[FINDING_CACHE_LINE] = "fights over a cache line",
};

void findings_add(struct findings *findings, struct finding finding, const struct buffer *text)
{
	key_hold(&finding.key);
	finding.text = must_strdup(buffer_text(text));
	vector_push(&findings->list, finding);
}

/*
 * Its time, weighted by the share of its victims' work that it is. Time on a CPU may be just what
 * the program is for, so a much shorter wait outranks it. So does one of the threads from which a
 * process awaits its own replies.
 */
double finding_weight(const struct finding *finding)
{
	double weight = (double)finding->total_ns * finding->busy_share;

	if (finding->kind == FINDING_BUSY || finding->awaits_itself ||
	    finding->view->source.is_machine_wide)
		return weight / RUNNING_DIVISOR;
	return weight;
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	if ((a->kind == FINDING_DEADLOCK) != (b->kind == FINDING_DEADLOCK))
		return a->kind == FINDING_DEADLOCK ? -1 : 1;
	if (finding_weight(a) != finding_weight(b))
		return COMPARE(finding_weight(b), finding_weight(a));
	return strcmp(a->text, b->text);
}

static void keep_first(struct findings *findings, size_t count)
{
	while (findings->list.count > count)
		finding_free(&findings->list.items[--findings->list.count]);
}

/* `cause` may be NULL. */
static void give_dated_verdict(struct findings *findings, const struct finding *first,
			       const char *cause, struct window window)
{
	const struct occurrence *told = finding_told_occurrence(first);
	scoped_buffer struct buffer text = { 0 };

	/* The screen may have gone to another. */
	vector_for_each(each, &first->occurrences) {
		if (!window_overlap_ns(occurrence_window(told), window) &&
		    window_overlap_ns(occurrence_window(each), window))
			told = each;
	}

	buffer_puts(&text, first->key.process[0] ? first->key.process : "The machine");
	if (first->is_stall)
		buffer_printf(&text, " stalled for %s at", format_duration(told->length_ns).text);
	else
		buffer_puts(&text, " was held up from");
	buffer_printf(&text, " %s", format_time_of_day(told->wall_ns).text);
	if (first->kind == FINDING_STOPPED && !first->cause)
		buffer_puts(&text, ", when it was stopped");
	else if (cause)
		buffer_printf(&text, ", because of %s", cause);
	finding_set(&findings->verdict, "%s.", buffer_text(&text));
}

static void give_verdict(struct findings *findings, const struct finding *first,
			 struct window window)
{
	/* A chain that has found nobody else still blames the last process in it. */
	bool blames_victim =
		first->culprit && first->last_victim && !strcmp(first->culprit, first->last_victim);
	const char *culprit = blames_victim ? NULL : first->culprit;
	/* One of its own threads says less than the lock that it holds. */
	bool names_object =
		first->object && !first->last_victim &&
		(!culprit || (first->kind == FINDING_LOCK && first->culprit_pid == first->key.pid));
	const char *cause = names_object ? first->object : culprit;
	bool is_own_fault = first->kind == FINDING_BUSY || first->kind == FINDING_DEADLOCK;
	scoped_buffer struct buffer text = { 0 };

	if (first->occurrences.count) {
		give_dated_verdict(findings, first, first->cause ? first->cause : cause, window);
		return;
	}
	buffer_puts(&text, first->key.process[0] ? first->key.process : "The machine");
	if (first->last_victim && !is_own_fault)
		buffer_printf(&text, " waits for %s, which", first->last_victim);
	if (first->cause)
		buffer_printf(&text, " is held up by %s", first->cause);
	else if (first->kind == FINDING_LOCK && cause && !names_object)
		buffer_printf(&text, " is held up by a lock that %s holds", cause);
	else if (cause && !is_own_fault && first->kind != FINDING_STOPPED &&
		 first->kind != FINDING_STEAL)
		buffer_printf(&text, " %s: %s", verdicts[first->kind], cause);
	else
		buffer_printf(&text, " %s", verdicts[first->kind]);
	finding_set(&findings->verdict, "%s.", buffer_text(&text));
}

void findings_rank(struct findings *findings)
{
	vector_for_each(finding, &findings->list)
		findings->deadlocks += finding->kind == FINDING_DEADLOCK;
	vector_sort(&findings->list, compare_findings);
	keep_first(findings, FINDING_LIMIT);
}

void findings_give_verdict(struct findings *findings, struct window window)
{
	if (findings->list.count)
		give_verdict(findings, &findings->list.items[0], window);
	else if (!findings->verdict)
		finding_set(&findings->verdict,
			    "No findings in these views, which see only a part of threads' time.");
}

void findings_free(struct findings *findings)
{
	keep_first(findings, 0);
	vector_free(&findings->list);
	free(findings->verdict);
	*findings = (struct findings){ 0 };
}
