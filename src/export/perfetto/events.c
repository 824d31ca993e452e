/* A view's direct events as slices, and their wake-ups as arrows. */
#include "export/perfetto/events.h"

#include <inttypes.h>

#include "report/describe.h"
#include "symbols/callers.h"

struct event_writer {
	struct perfetto_writer *perfetto;
	const struct view *view;
	struct window window;
	uint64_t max_stack;
};

/* A task outside pxtop's pid namespace has no numbers. */
static track_id task_track(struct perfetto_writer *perfetto, uint32_t pid, const char *process,
			   uint32_t tid, const char *name)
{
	if (pid && tid && pid <= INT32_MAX && tid <= INT32_MAX)
		return perfetto_thread_track(perfetto, pid, process, tid, name);
	return perfetto_named_track(perfetto, perfetto_named_track(perfetto, 0, "Other tasks"),
				    *name ? name : "[unknown]");
}

static track_id waiter_track(struct perfetto_writer *perfetto, const struct key *key)
{
	return task_track(perfetto, key->pid, key->process, key->tid, key->comm);
}

static track_id waker_track(struct perfetto_writer *perfetto, const struct culprit *waker)
{
	scoped_buffer struct buffer name = { 0 };

	if (waker->context == CONTEXT_TASK)
		return task_track(perfetto, waker->pid, waker->pid == waker->tid ? waker->name : "",
				  waker->tid, waker->name);
	culprit_describe(waker, &name);
	return perfetto_named_track(perfetto,
				    perfetto_named_track(perfetto, 0, "Wake-ups by interrupts"),
				    buffer_text(&name));
}

/* From the last event back, since a thread names itself after it has begun. */
void trace_name_threads(struct perfetto_writer *writer, const struct view_snapshot *shown)
{
	const direct_list *directs = &shown->table.directs;

	for (size_t i = directs->count; i-- && !shown->view->source.is_machine_wide;)
		waiter_track(writer, &directs->items[i].key);
}

/*
 * The view that has every wait gets the thread's own track. Another has the same waits again, and
 * so gets a track beside that one.
 */
static track_id choose_track(const struct event_writer *writer, const struct key *key,
			     struct window span)
{
	struct perfetto_writer *perfetto = writer->perfetto;
	const struct view *view = writer->view;
	scoped_buffer struct buffer name = { 0 };
	track_id parent;

	if (view->source.is_machine_wide) {
		parent = perfetto_named_track(perfetto, 0, view->name);
		buffer_printf(&name, "CPU %" PRIu32, key->cpu);
	} else {
		parent = waiter_track(perfetto, key);
		buffer_printf(&name, "%s %" PRIu32 ": %s", key->comm, key->tid, view->name);
	}

	track_id first = view->source.lists_every_thread
				 ? parent
				 : perfetto_named_track(perfetto, parent, name.bytes);

	return perfetto_take_lane(perfetto, first, parent, name.bytes, span.start_ns, span.end_ns);
}

/* "network: tcp 10.0.0.5:5432 in fetch_prices", or as much of that as is known. */
static void name_slice(const struct view *view, const struct row *row, struct buffer *out)
{
	const struct key *key = &row->heaviest;
	scoped_buffer struct buffer scratch = { 0 };
	const char *object = key->object ? key->object->name : key_object_name(key, &scratch);

	if (view->rows.cause)
		buffer_puts(out, reason_name(row->reason));
	else if (!object)
		buffer_puts(out, view->name);
	if (object)
		buffer_printf(out, "%s%s", out->size ? ": " : "", object);
	if (key->stack)
		stack_say_function(key->stack, stack_application_frame(key->stack), out);
}

static void add_stack(const struct event_writer *writer, const char *name,
		      const struct stack *stack)
{
	size_t count = stack ? limited(stack->count, writer->max_stack) : 0;
	word_list lines = { 0 };

	for (size_t i = 0; i < count; i++) {
		struct buffer line = { 0 };

		format_frame_line(&line, stack->frames[i]);
		vector_push(&lines, line.bytes);
	}
	perfetto_add_lines(writer->perfetto, name, &lines);
	words_free(&lines);
}

/* They have the names of the fields in JSON. */
static void add_key_columns(const struct event_writer *writer, const struct row *row)
{
	scoped_buffer struct buffer text = { 0 };

	for (const struct column *const *each = writer->view->columns; *each; each++) {
		const struct column *column = *each;
		struct value value =
			column->is_key ? column_value(column, row, &text) : UNKNOWN_VALUE;

		if (!value.known)
			continue;
		if (column->unit == UNIT_NUMBER) {
			perfetto_add_number(writer->perfetto, column->name, value.number);
			continue;
		}
		column_format(column, row, &text);
		perfetto_add_text(writer->perfetto, column->name, buffer_text(&text));
	}
}

/* Where a view has culprits of another kind, such as owners, it describes them itself. */
static bool has_waker(const struct view *view, const struct key *key)
{
	return !view->describe_culprit && key->culprit.context &&
	       !(key->culprit.doubts & DOUBT_IMPUTED);
}

/* Writes the waker's end of the arrow, and adds the other end to the next event. */
static void write_wake_up(const struct event_writer *writer, const struct key *key,
			  uint64_t time_ns, bool is_exact)
{
	struct perfetto_writer *perfetto = writer->perfetto;
	scoped_free char *name = must_asprintf("wakes %s", key->comm);
	track_id track = waker_track(perfetto, &key->culprit);

	perfetto_set_name(perfetto, "wake-up", name);
	perfetto_add_number(perfetto, "woken_tid", key->tid);
	if (!is_exact)
		perfetto_add_text(perfetto, "note",
				  "Its time was not recorded. This is when the woken thread ran");
	add_stack(writer, "stack", key->culprit.stack);
	perfetto_start_flow(perfetto);
	perfetto_write_event(perfetto, EVENT_INSTANT, track, time_ns);
	perfetto_end_flow(perfetto);
}

/* The end of a wait, from its wake-up until it got a CPU, is a slice inside the whole. */
static void write_runnable_part(const struct event_writer *writer, const struct direct *direct,
				const struct key *key, track_id track, struct window span)
{
	struct perfetto_writer *perfetto = writer->perfetto;
	bool is_exact = direct->woken_ns > span.start_ns && direct->woken_ns <= span.end_ns;
	bool is_arrow =
		has_waker(writer->view, key) && (is_exact || (!direct->woken_ns && !direct->open));
	uint64_t woken_ns = is_exact ? direct->woken_ns : span.end_ns;

	if (is_arrow)
		write_wake_up(writer, key, woken_ns, is_exact);
	if (woken_ns < span.end_ns) {
		perfetto_set_name(perfetto, "wake-up", "runnable");
		perfetto_write_event(perfetto, EVENT_SLICE_BEGIN, track, woken_ns);
		perfetto_write_event(perfetto, EVENT_SLICE_END, track, span.end_ns);
	} else if (is_arrow) {
		perfetto_set_name(perfetto, "wake-up", "woken");
		perfetto_write_event(perfetto, EVENT_INSTANT, track, woken_ns);
	}
}

/* Returns the length of its slice, which is the part that lies in the window. */
static uint64_t write_event(const struct event_writer *writer, const struct direct *direct)
{
	struct perfetto_writer *perfetto = writer->perfetto;
	struct window window = writer->window;
	struct window span = {
		.start_ns = CLAMP(direct->start_ns, window.start_ns, window.end_ns),
		.end_ns = CLAMP(direct->start_ns + direct->duration_ns, window.start_ns,
				window.end_ns),
	};
	struct row row = direct_as_row(view_entry_type(writer->view), direct);
	const struct key *key = &row.heaviest;
	track_id track = choose_track(writer, key, span);
	scoped_buffer struct buffer name = { 0 };

	name_slice(writer->view, &row, &name);
	perfetto_set_name(perfetto, writer->view->name, buffer_text(&name));
	add_key_columns(writer, &row);
	if (direct->began_before_tracing || direct->start_ns < window.start_ns)
		perfetto_add_text(perfetto, "began", "before this trace");
	if (direct->open)
		perfetto_add_text(perfetto, "ended", "not within this trace");
	add_stack(writer, "stack", key->stack);
	if (!has_waker(writer->view, key))
		add_stack(writer, "culprit_stack", key->culprit.stack);
	perfetto_write_event(perfetto, EVENT_SLICE_BEGIN, track, span.start_ns);
	if (writer->view->source.lists_every_thread)
		write_runnable_part(writer, direct, key, track, span);
	perfetto_write_event(perfetto, EVENT_SLICE_END, track, span.end_ns);
	return window_length_ns(span);
}

static int compare_starts(const void *left, const void *right)
{
	const struct direct *a = left, *b = right;

	if (a->start_ns != b->start_ns)
		return COMPARE(a->start_ns, b->start_ns);
	return COMPARE(a->duration_ns, b->duration_ns);
}

struct drawn_events trace_write_events(struct perfetto_writer *writer,
				       const struct snapshot *snapshot,
				       const struct view_snapshot *shown,
				       const struct export_options *options)
{
	struct event_writer events = { .perfetto = writer,
				       .view = shown->view,
				       .window = snapshot->window,
				       .max_stack = options->max_stack };
	direct_list directs = { 0 }; /* it borrows their keys */
	struct drawn_events drawn = { 0 };

	vector_for_each(direct, &shown->table.directs)
		vector_push(&directs, *direct);
	directs_sort_longest_first(&directs);
	directs.count = drawn.count = limited(directs.count, options->entries);
	vector_sort(&directs, compare_starts);
	vector_for_each(direct, &directs)
		drawn.total_ns += write_event(&events, direct);
	vector_free(&directs);
	return drawn;
}
