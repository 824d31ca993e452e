/* A row's key as names. */
#include "report/labels.h"

#include <inttypes.h>

#include "base/units.h"
#include "symbols/callers.h"

static void add(struct labels *labels, const char *name, const char *value, bool has_few_values)
{
	vector_push(&labels->list, (struct row_label){ .name = name,
						       .value = must_strdup(value ? value : ""),
						       .has_few_values = has_few_values });
}

void labels_add_name(struct labels *labels, const struct row *row, const char *name,
		     const char *value)
{
	add(labels, name, row->heaviest.overflow ? "[other]" : value, false);
}

void labels_add_category(struct labels *labels, const char *name, const char *value)
{
	add(labels, name, value, true);
}

static const char *caller_name(const struct stack *stack)
{
	const struct frame *caller = stack_lock_caller(stack);

	if (!caller)
		return "[no stack]";
	if (caller->symbol)
		return caller->symbol;
	return caller->object ? base_name(caller->object) : NULL;
}

static const char *culprit_label(const struct view *view)
{
	const struct column *column = view_culprit_column(view);

	return column ? column->name : "culprit";
}

void row_labels(const struct view *view, const struct row *row, struct labels *labels)
{
	const struct key *key = &row->heaviest;
	scoped_buffer struct buffer scratch = { 0 };

	if (view->label) {
		view->label(row, labels);
		return;
	}
	if (row->fields & BY_PID)
		labels_add_name(labels, row, "process", key->process);
	if (row->fields & (BY_TID | BY_COMM))
		labels_add_name(labels, row, "thread", key->comm);
	if (row->fields & BY_CGROUP)
		labels_add_name(labels, row, "cgroup", key->cgroup);
	if (row->fields & BY_KIND)
		labels_add_category(labels, view->words.kind ? view->words.kind : "kind",
				    kind_name(view->kinds, key->kind));
	if (row->fields & BY_REASON)
		labels_add_category(labels, "reason", reason_name(row->key.reason));
	if (row->fields & (BY_NAME | BY_ADDRESS))
		labels_add_name(labels, row, "name", key_object_name(key, &scratch));
	if (row->fields & BY_OBJECT)
		labels_add_name(labels, row, "object", key->object ? key->object->name : NULL);
	if (row->fields & BY_CULPRIT)
		labels_add_name(labels, row, culprit_label(view), key->culprit.name);
	if (row->fields & BY_CALLER)
		labels_add_name(labels, row, "caller", caller_name(key->stack));
	if (row->fields & BY_FUNCTION) {
		buffer_truncate(&scratch, 0);
		row_name_function(row, &scratch);
		add(labels, "function", buffer_text(&scratch), false);
	}
	if (row->fields & BY_CPU)
		add(labels, "cpu", short_text_printf("%" PRIu32, key->cpu).text, false);
}

void labels_free(struct labels *labels)
{
	vector_for_each(label, &labels->list)
		free(label->value);
	vector_free(&labels->list);
}
