/* A table as weighted paths from a root. */
#include "export/call_paths.h"

#include <inttypes.h>

#include "insight/threads.h"
#include "table/cause.h"
#include "views/c2c/words.h"
#include "views/lock/locks.h"

struct walk {
	struct path path;
	struct buffer text;
	path_visitor *visit;
	void *context;
};

uint32_t path_fields(const struct view *view, const struct view_settings *settings)
{
	uint32_t fields = settings->grouping->fields;

	if (!view->has_stacks)
		return fields;
	/* The processes of a server that forks make one tower. */
	if (fields & (BY_STACK | BY_CALLER))
		return BY_STACK | BY_COMM | BY_KIND;
	return fields | BY_STACK;
}

static void add_label(struct walk *walk, const char *name)
{
	vector_push(&walk->path.steps, (struct step){ .name = name && *name ? name : "[unknown]" });
}

/* Takes the name from the walk's text, and empties that. */
static void add_text(struct walk *walk)
{
	vector_push(&walk->path.texts, must_strdup(buffer_text(&walk->text)));
	add_label(walk, walk->path.texts.items[walk->path.texts.count - 1]);
	buffer_truncate(&walk->text, 0);
}

static void add_frame(struct walk *walk, const struct frame *frame)
{
	if (frame->symbol) {
		add_label(walk, frame->symbol);
	} else {
		frame_name(&walk->text, frame);
		add_text(walk);
	}
	walk->path.steps.items[walk->path.steps.count - 1].frame = frame;
}

static void add_task(struct walk *walk, const struct key *key, uint32_t fields)
{
	if (key->overflow && (fields & (BY_PID | BY_COMM | BY_CGROUP))) {
		add_label(walk, "[other]");
	} else if (fields & BY_CGROUP) {
		add_label(walk, key->cgroup);
	} else if (fields & BY_COMM) {
		add_label(walk, key->comm);
	} else if (fields & BY_PID) {
		buffer_printf(&walk->text, "%s (%s %" PRIu32 ")",
			      fields & BY_TID ? key->comm : key->process,
			      fields & BY_TID ? "tid" : "pid",
			      fields & BY_TID ? key->tid : key->pid);
		add_text(walk);
	}
}

/* Hands on the path with this weight, and takes it back to that many steps. */
static void end_path(struct walk *walk, uint64_t weight, size_t kept_steps)
{
	walk->path.weight = weight;
	if (weight)
		walk->visit(walk->context, &walk->path);
	walk->path.steps.count = kept_steps;
}

static void walk_waits(struct walk *walk, const struct row *row, uint32_t grouped_by)
{
	const struct key *key = &row->heaviest;
	const struct stack *stack = key->stack;
	scoped_buffer struct buffer scratch = { 0 };

	add_task(walk, key, row->fields);
	if (grouped_by == BY_REASON) {
		add_label(walk, reason_name(cause_of_wait(key).reason));
	} else if (grouped_by == BY_KIND) {
		add_label(walk, lock_type_name(key->kind));
	} else if (grouped_by == BY_CULPRIT) {
		culprit_describe(&key->culprit, &walk->text);
		add_text(walk);
	} else if (grouped_by == BY_ADDRESS) {
		const char *name = key->overflow ? "[other]" : key_object_name(key, &scratch);

		if (name)
			buffer_puts(&walk->text, name);
		else
			buffer_printf(&walk->text, "0x%" PRIx64, lock_address(key));
		add_text(walk);
	}
	if (!stack || !stack->count)
		add_label(walk, missing_stack_label(row));
	else if (stack->truncated)
		add_label(walk, "[truncated]");
	for (uint32_t i = stack ? stack->count : 0; i--;)
		add_frame(walk, stack->frames[i]);
	walk->path.count = row->stats.count;
	end_path(walk, row->stats.total_ns, 0);
}

/* By self time, so that an interrupt inside a softirq is counted once. */
static void walk_runs(struct walk *walk, const struct view *view, const struct row *row)
{
	add_label(walk, kind_name(view->kinds, row->heaviest.kind));
	add_label(walk, row->heaviest.overflow ? "[other]" : row->heaviest.name);
	if (row->fields & BY_CPU) {
		buffer_printf(&walk->text, "cpu %" PRIu32, row->heaviest.cpu);
		add_text(walk);
	}
	walk->path.count = row->stats.count;
	end_path(walk, row->stats.self_ns, 0);
}

static void walk_thread(struct walk *walk, const struct row *row)
{
	const struct thread_times *times = times_of(row);

	add_task(walk, &row->heaviest, row->fields);
	add_label(walk, "running");
	end_path(walk, times->running_ns, 1);
	add_label(walk, "interrupted");
	end_path(walk, times->interrupted_ns, 1);
	add_label(walk, "runnable");
	end_path(walk, times->runnable_ns, 1);
	add_label(walk, "blocked");
	for (enum reason reason = 0; reason < REASONS; reason++) {
		add_label(walk, reason_name(reason));
		end_path(walk, times->blocked_ns[reason], 2);
	}
}

static void walk_line(struct walk *walk, const struct row *row)
{
	const struct cache_line *line = line_of(row);

	add_label(walk, row->heaviest.process);
	if (!line_describe_variable(line, &walk->text))
		buffer_puts(&walk->text, "line");
	buffer_printf(&walk->text, " at 0x%" PRIx64 " (%s)", row->heaviest.address,
		      sharing_name(line->sharing));
	add_text(walk);
	vector_for_each(access, &line->accesses) {
		if (!access_describe_field(access, &walk->text))
			buffer_printf(&walk->text, "+0x%" PRIx32, access->shape.offset);
		add_text(walk);
		if (access->function)
			add_frame(walk, access->function);
		end_path(walk, access->samples, 2);
	}
}

void row_visit_paths(const struct view *view, const struct grouping *grouping,
		     const struct row *row, path_visitor *visit, void *context)
{
	struct walk walk = { .path.row = row, .visit = visit, .context = context };

	if (view->has_stacks)
		walk_waits(&walk, row, grouping->fields);
	else if (view->has_lines)
		walk_line(&walk, row);
	else if (view->draws_on)
		walk_thread(&walk, row);
	else
		walk_runs(&walk, view, row);
	vector_free(&walk.path.steps);
	words_free(&walk.path.texts);
	buffer_free(&walk.text);
}
