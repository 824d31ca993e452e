/* Keeps and ranks findings. */
#include "report/findings.h"

#include <string.h>

void findings_add(struct findings *findings, struct finding finding, const struct buffer *text)
{
	key_hold(&finding.key);
	finding.text = must_strdup(buffer_text(text));
	findings->deadlocks += finding.is_deadlock;
	vector_push(&findings->list, finding);
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	if (a->is_deadlock != b->is_deadlock)
		return COMPARE(b->is_deadlock, a->is_deadlock);
	if (a->total_ns != b->total_ns)
		return COMPARE(b->total_ns, a->total_ns);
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
