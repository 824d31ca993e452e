/* Keeps and ranks findings. */
#include "report/findings.h"

#include <inttypes.h>
#include <string.h>

#define RUNNING_DIVISOR 4

static const struct {
	const char *name;
	const char *verdict; /* between the victim and the culprit */
} kinds[FINDING_KINDS] = {
	[FINDING_LOCK] = { "lock", "is held up by a lock" },
	[FINDING_DEADLOCK] = { "deadlock", "is deadlocked" },
	[FINDING_PEER] = { "peer", "is held up by another program" },
	[FINDING_LOOP] = { "loop", "sleeps in the middle of requests" },
	[FINDING_BUSY] = { "busy", "is not waiting, but busy on a CPU" },
	[FINDING_SATURATION] = { "saturation", "has more work than CPU time" },
	[FINDING_NEIGHBOUR] = { "neighbour", "loses its CPU to a neighbour" },
	[FINDING_QUOTA] = { "quota", "is held up by a CPU quota" },
	[FINDING_STEAL] = { "steal", "loses its CPU to the hypervisor" },
	[FINDING_INTERRUPT] = { "interrupt", "loses CPU time to interrupts" },
	[FINDING_DISK] = { "disk", "is held up by a disk" },
	[FINDING_WRITEBACK] = { "writeback", "is held up by writeback" },
	[FINDING_MEMORY] = { "memory", "is short of memory" },
	[FINDING_FILE_SYSTEM] = { "filesystem", "is held up by a file system" },
	[FINDING_KERNEL] = { "kernel", "is held up in the kernel" },
	[FINDING_STOPPED] = { "stopped", "is stopped" },
	[FINDING_PAUSE] = { "pause", "is paused by its runtime" },
	[FINDING_CACHE_LINE] = { "cache-line", "fights over a cache line" },
};

const char *finding_kind_name(enum finding_kind kind)
{
	return kinds[kind].name;
}

void finding_set(char **text, const char *format, ...)
{
	struct buffer made = { 0 };
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(&made, format, arguments);
	va_end(arguments);
	free(*text);
	*text = made.bytes;
}

void finding_copy(char **text, const char *other)
{
	free(*text);
	*text = other ? must_strdup(other) : NULL;
}

void finding_add_hop(struct finding *finding, const char *name, uint32_t pid, const char *format,
		     ...)
{
	scoped_buffer struct buffer evidence = { 0 };
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(&evidence, format, arguments);
	va_end(arguments);
	vector_push(&finding->path,
		    (struct hop){ .name = must_strdup(name),
				  .pid = pid,
				  .evidence = must_strdup(buffer_text(&evidence)) });
}

void finding_free(struct finding *finding)
{
	key_release(&finding->key);
	vector_for_each(hop, &finding->path) {
		free(hop->name);
		free(hop->evidence);
	}
	vector_free(&finding->path);
	vector_free(&finding->victims);
	free(finding->object);
	free(finding->culprit);
	free(finding->advice);
	free(finding->text);
	free(finding->last_victim);
	free(finding->cause);
}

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
static double weight_of(const struct finding *finding)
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
	if (weight_of(a) != weight_of(b))
		return COMPARE(weight_of(b), weight_of(a));
	return strcmp(a->text, b->text);
}

static void keep_first(struct findings *findings, size_t count)
{
	while (findings->list.count > count)
		finding_free(&findings->list.items[--findings->list.count]);
}

static void give_verdict(struct findings *findings, const struct finding *first)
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

	buffer_puts(&text, first->key.process[0] ? first->key.process : "The machine");
	if (first->last_victim && !is_own_fault)
		buffer_printf(&text, " waits for %s, which", first->last_victim);
	if (first->cause)
		buffer_printf(&text, " is held up by %s", first->cause);
	else if (first->kind == FINDING_LOCK && cause && !names_object)
		buffer_printf(&text, " is held up by a lock that %s holds", cause);
	else if (cause && !is_own_fault && first->kind != FINDING_STOPPED)
		buffer_printf(&text, " %s: %s", kinds[first->kind].verdict, cause);
	else
		buffer_printf(&text, " %s", kinds[first->kind].verdict);
	finding_set(&findings->verdict, "%s.", buffer_text(&text));
}

void findings_rank(struct findings *findings)
{
	vector_for_each(finding, &findings->list)
		findings->deadlocks += finding->kind == FINDING_DEADLOCK;
	vector_sort(&findings->list, compare_findings);
	keep_first(findings, FINDING_LIMIT);
	if (findings->list.count)
		give_verdict(findings, &findings->list.items[0]);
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
