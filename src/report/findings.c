/* Keeps and ranks findings. */
#include "report/findings.h"

#include <string.h>

#define RUNNING_DIVISOR 4

void findings_add(struct findings *findings, struct finding finding, const struct buffer *text)
{
	key_hold(&finding.key);
	finding.text = must_strdup(buffer_text(text));
	findings->deadlocks += finding.is_deadlock;
	vector_push(&findings->list, finding);
}

/* A program that runs may be doing just what it should, so a much shorter wait outranks it. */
static uint64_t weight_ns(const struct finding *finding)
{
	return finding->is_of_running ? finding->total_ns / RUNNING_DIVISOR : finding->total_ns;
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	if (a->is_deadlock != b->is_deadlock)
		return COMPARE(b->is_deadlock, a->is_deadlock);
	if (weight_ns(a) != weight_ns(b))
		return COMPARE(weight_ns(b), weight_ns(a));
	return strcmp(a->text, b->text);
}

static void keep_first(struct findings *findings, size_t count)
{
	while (findings->list.count > count) {
		struct finding *last = &findings->list.items[--findings->list.count];

		key_release(&last->key);
		free(last->text);
	}
}

void findings_rank(struct findings *findings)
{
	vector_sort(&findings->list, compare_findings);
	keep_first(findings, FINDING_LIMIT);
}

void findings_free(struct findings *findings)
{
	keep_first(findings, 0);
	vector_free(&findings->list);
	*findings = (struct findings){ 0 };
}
