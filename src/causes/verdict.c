/* Sums the graph by what the threads did. */
#include "causes/verdict.h"

#include <inttypes.h>
#include <string.h>

#include "causes/explain.h"
#include "symbols/callers.h"

#define NOTABLE_SHARE 0.25 /* of one thread's time */
#define PARTS_LISTED 4

enum part {
	PART_IDLE,
	PART_RUNNING,
	PART_CPU,
	PART_DISK,
	PART_LOCK,
	PART_PEER,
	PART_INPUT,
	PART_PAUSE,
	PART_STOPPED,
	PART_SAFEPOINT,
	PART_UNEXPLAINED,
	PARTS,
};

static const char *const part_names[PARTS] = {
	[PART_IDLE] = "idle",
	[PART_RUNNING] = "on a CPU",
	[PART_CPU] = "waiting for a CPU",
	[PART_DISK] = "waiting for storage",
	[PART_LOCK] = "waiting for locks",
	[PART_PEER] = "waiting for other programs",
	[PART_INPUT] = "waiting for input",
	[PART_PAUSE] = "asleep within requests",
	[PART_STOPPED] = "stopped",
	[PART_SAFEPOINT] = "paused by its runtime",
	[PART_UNEXPLAINED] = "unexplained",
};

struct summary {
	uint64_t parts_ns[PARTS], total_ns;
	const struct edge *unexplained; /* the longest that is notable; or NULL */
	const struct edge *peer;	/* likewise, of those for another program */
	bool has_notable_wait;
	const char *runtime; /* whose own locks look like idleness, as it has no frames; or NULL */
	bool has_runtime_frames;
};

static enum part part_of(const struct edge *edge)
{
	switch (edge->kind) {
	case EDGE_CPU:
	case EDGE_STEAL:
		return PART_CPU;
	case EDGE_DISK:
	case EDGE_WRITEBACK:
	case EDGE_RECLAIM:
	case EDGE_FILE_SYSTEM:
		return PART_DISK;
	case EDGE_FILE_LOCK:
	case EDGE_LOCK:
	case EDGE_KNOWN_LOCK:
	case EDGE_COLLEAGUE:
		return PART_LOCK;
	case EDGE_PEER:
		return PART_PEER;
	case EDGE_INPUT:
		return PART_INPUT;
	case EDGE_PAUSE:
	case EDGE_RETRY:
		return PART_PAUSE;
	case EDGE_STOPPED:
		return PART_STOPPED;
	case EDGE_SAFEPOINT:
		return PART_SAFEPOINT;
	case EDGE_KERNEL:
	case EDGE_UNEXPLAINED:
		return PART_UNEXPLAINED;
	default:
		return edge->blocks_loop ? PART_PAUSE : PART_IDLE;
	}
}

static const char *runtime_of(const struct stack *stack)
{
	for (uint32_t i = 0; stack && i < stack->count; i++) {
		const struct frame *frame = stack->frames[i];

		if (frame->object && ends_with(frame->object, "libjvm.so"))
			return "Java";
		if (frame->symbol && starts_with(frame->symbol, "_PyEval_EvalFrame"))
			return "Python";
		if (frame->symbol && starts_with(frame->symbol, "runtime.futex"))
			return "Go";
	}
	return NULL;
}

static void add_thread(const struct graph *graph, const struct node *node, struct summary *summary)
{
	uint64_t least_ns =
		(uint64_t)((double)window_length_ns(graph->asked->window) * NOTABLE_SHARE);
	uint64_t waits_ns = 0, unexplained_ns = 0;
	const struct edge *unexplained = NULL;

	summary->parts_ns[PART_RUNNING] += node->running_ns + node->interrupted_ns;
	for_each_edge(edge, node)
	{
		enum part part = part_of(edge);

		summary->parts_ns[part] += edge->total_ns;
		if (part != PART_IDLE && part != PART_INPUT)
			waits_ns += edge->total_ns;
		if (part == PART_UNEXPLAINED) {
			unexplained_ns += edge->total_ns;
			if (!unexplained || edge->total_ns > unexplained->total_ns)
				unexplained = edge;
		}
		/* Only its user knows whether that input is overdue. */
		if ((part == PART_PEER || part == PART_INPUT) && edge->heaviest.object &&
		    edge->total_ns >= MAX(least_ns, summary->peer ? summary->peer->total_ns : 0))
			summary->peer = edge;

		const struct stack *stack = stack_resolved(edge->heaviest.stack);

		summary->has_runtime_frames |= stack && stack->language != LANGUAGE_NATIVE;
		if (edge->kind == EDGE_PARKED && !summary->runtime)
			summary->runtime = runtime_of(stack);
	}
	summary->has_notable_wait |= waits_ns >= least_ns;
	if (unexplained && unexplained_ns >= least_ns &&
	    (!summary->unexplained || unexplained->total_ns > summary->unexplained->total_ns))
		summary->unexplained = unexplained;
}

/* Appends "97% idle, 2% on a CPU and 1% waiting for storage". */
static void say_parts(struct summary summary, struct buffer *text)
{
	struct short_text parts[PARTS_LISTED];
	const char *names[PARTS_LISTED];
	size_t count = 0;

	for (; count < PARTS_LISTED; count++) {
		enum part largest = PART_IDLE;

		for (enum part part = 0; part < PARTS; part++) {
			if (summary.parts_ns[part] > summary.parts_ns[largest])
				largest = part;
		}

		double share = percent(ratio(summary.parts_ns[largest], summary.total_ns));

		if (count && share < 0.5)
			break;
		parts[count] = short_text_printf("%.0f%%", share);
		names[count] = part_names[largest];
		summary.parts_ns[largest] = 0;
	}
	for (size_t i = 0; i < count; i++) {
		if (i)
			buffer_puts(text, i + 1 == count ? " and " : ", ");
		buffer_printf(text, "%s %s", parts[i].text, names[i]);
	}
}

static void say_unexplained(const struct edge *edge, struct buffer *text)
{
	scoped_buffer struct buffer place = { 0 };

	buffer_printf(text, "; pxtop cannot tell why %s (tid %" PRIu32 ") waits",
		      edge->node->thread.comm, edge->node->thread.tid);
	if (stack_say_place(stack_resolved(edge->heaviest.stack), PLACE_OF_WAIT, &place))
		buffer_printf(text, " in %s", place.bytes);
}

static void say_peer(const struct graph *graph, const struct edge *edge, struct buffer *text)
{
	struct awaited_process peer = find_peer(graph, edge);

	buffer_printf(text, "; %s (tid %" PRIu32 ") waits on %s", edge->node->thread.comm,
		      edge->node->thread.tid, edge->heaviest.object->name);
	if (!peer.who.pid)
		return;
	buffer_puts(text, " for ");
	say_process(&peer.who, text);
}

void verdict_without_findings(const struct graph *graph)
{
	char **verdict = &graph->asked->findings->verdict;
	struct summary summary = { .parts_ns[PART_UNEXPLAINED] = graph->nameless_ns };
	scoped_buffer struct buffer text = { 0 };

	if (graph->asked->display->stack_filter.terms.count) {
		finding_set(verdict, "No finding matches the filter.");
		return;
	}
	map_for_each(const struct node, node, &graph->nodes) {
		if (!node->is_outside && !node->is_kernel_thread)
			add_thread(graph, node, &summary);
	}
	if (summary.has_runtime_frames)
		summary.runtime = NULL;
	for (enum part part = 0; part < PARTS; part++)
		summary.total_ns += summary.parts_ns[part];
	if (!summary.total_ns) {
		finding_set(verdict, "No thread was seen in this time.");
		return;
	}
	if (summary.unexplained || summary.runtime ||
	    ratio(summary.parts_ns[PART_UNEXPLAINED], summary.total_ns) >= NOTABLE_SHARE / 5)
		buffer_puts(&text, "No cause was found: ");
	else if (summary.has_notable_wait || summary.peer)
		buffer_puts(&text, "No one cause stands out: ");
	else
		buffer_puts(&text, "Nothing holds it up: ");
	buffer_puts(&text, "it is ");
	say_parts(summary, &text);
	if (summary.unexplained)
		say_unexplained(summary.unexplained, &text);
	else if (summary.peer)
		say_peer(graph, summary.peer, &text);
	else if (summary.runtime)
		buffer_printf(&text, "; a wait for one of %s's own locks would look idle",
			      summary.runtime);
	finding_set(verdict, "%s.", text.bytes);
}
