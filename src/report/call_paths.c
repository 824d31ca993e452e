/* A table as weighted paths from a root. */
#include "report/call_paths.h"

#include <inttypes.h>

uint32_t path_fields(const struct view *view, const struct view_settings *settings)
{
	uint32_t fields = settings->grouping->fields;

	if (!view->has_stacks)
		return fields;
	/* The processes of a server that forks make one tower. */
	if (fields & (BY_STACK | BY_CALLER | BY_FUNCTION))
		return BY_STACK | BY_COMM | BY_KIND;
	return fields | BY_STACK;
}

void path_add_label(struct path_builder *builder, const char *name)
{
	vector_push(&builder->path.steps,
		    (struct step){ .name = name && *name ? name : "[unknown]" });
}

void path_add_text(struct path_builder *builder, const char *name)
{
	char *copy = must_strdup(name);

	vector_push(&builder->path.texts, copy);
	path_add_label(builder, copy);
}

void path_add_frame(struct path_builder *builder, const struct frame *frame)
{
	if (frame->symbol) {
		path_add_label(builder, frame->symbol);
	} else {
		scoped_buffer struct buffer name = { 0 };

		if (builder->view->is_profile)
			frame_name_function(&name, frame);
		else
			frame_name(&name, frame);
		path_add_text(builder, buffer_text(&name));
	}
	builder->path.steps.items[builder->path.steps.count - 1].frame = frame;
}

void path_add_task(struct path_builder *builder, const struct row *row)
{
	const struct key *key = &row->heaviest;
	scoped_buffer struct buffer name = { 0 };

	if (key->overflow && (row->fields & (BY_PID | BY_COMM | BY_CGROUP))) {
		path_add_label(builder, "[other]");
	} else if (row->fields & BY_CGROUP) {
		path_add_label(builder, key->cgroup);
	} else if (row->fields & BY_COMM) {
		path_add_label(builder, key->comm);
	} else if (row->fields & BY_PID) {
		if (row->fields & BY_TID)
			buffer_printf(&name, "%s (tid %" PRIu32 ")", key->comm, key->tid);
		else
			buffer_printf(&name, "%s (pid %" PRIu32 ")", key->process, key->pid);
		path_add_text(builder, buffer_text(&name));
	}
}

void path_add_group(struct path_builder *builder, const struct row *row)
{
	const struct view *view = builder->view;
	const struct key *key = &row->heaviest;
	scoped_buffer struct buffer name = { 0 };

	if (builder->grouped_by == BY_REASON) {
		path_add_label(builder,
			       reason_name(entry_cause(view_entry_type(view), key).reason));
	} else if (builder->grouped_by == BY_KIND) {
		path_add_label(builder, kind_name(view->kinds, key->kind));
	} else if (builder->grouped_by == BY_CULPRIT) {
		culprit_describe(&key->culprit, &name);
		path_add_text(builder, buffer_text(&name));
	}
}

void path_add_stack(struct path_builder *builder, const struct row *row)
{
	const struct stack *stack = row->heaviest.stack;

	if (!stack || !stack->count) {
		path_add_label(builder, missing_stack_label(row));
		return;
	}
	if (stack->truncated)
		path_add_label(builder, "[truncated]");
	for (uint32_t i = stack->count; i--;)
		path_add_frame(builder, stack->frames[i]);
}

void path_end(struct path_builder *builder, uint64_t weight, size_t kept_steps)
{
	builder->path.weight = weight;
	if (weight)
		builder->visit(builder->context, &builder->path);
	builder->path.steps.count = kept_steps;
}

static void walk_task_and_stack(struct path_builder *builder, const struct row *row)
{
	path_add_task(builder, row);
	path_add_group(builder, row);
	if (row->fields & BY_NAME)
		path_add_label(builder, row->heaviest.name);
	if (builder->view->has_stacks)
		path_add_stack(builder, row);
	path_end(builder, view_weight(builder->view)(&row->heaviest, &row->stats), 0);
}

void row_visit_paths(const struct view *view, const struct grouping *grouping,
		     const struct row *row, path_visitor *visit, void *context)
{
	struct path_builder builder = {
		.view = view,
		.grouped_by = grouping->fields,
		.path = { .row = row, .count = view->paths.has_counts ? row->stats.count : 0 },
		.visit = visit,
		.context = context,
	};

	if (view->paths.walk)
		view->paths.walk(&builder, row);
	else
		walk_task_and_stack(&builder, row);
	vector_free(&builder.path.steps);
	words_free(&builder.path.texts);
}
