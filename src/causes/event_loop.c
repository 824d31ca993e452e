/* Writes "The event loop of shop (tid 812) is blocked 75% of the time in charge_card". */
#include "causes/event_loop.h"

#include <inttypes.h>

#include "causes/explain.h"
#include "report/function_poll.h"
#include "symbols/brief_name.h"
#include "symbols/callers.h"

#define LEAST_SHARE 0.3
#define LEAST_SHARE_IF_SLOW 0.1
#define NOTABLE_QUEUED_SHARE 0.1
#define CUT_TURNS 2 /* the first and the last that are traced */

static struct finding begin_finding(const struct graph *graph, const struct node *node,
				    uint64_t total_ns, struct buffer *text)
{
	struct finding finding = {
		.kind = FINDING_LOOP,
		.grouping = "stack",
		.key = key_of_party(&node->thread),
		.total_ns = total_ns,
		.share = MIN(ratio(total_ns, graph_life_ns(graph, node->thread.tid)), 1),
		.busy_share = 1
	};

	vector_push(&finding.victims, (struct victim){ node->thread, total_ns });
	buffer_printf(text, "%s event loop of %s (tid %" PRIu32 ")",
		      graph->asked->stalled ? "the" : "The", node->thread.comm, node->thread.tid);
	finding_add_hop(
		&finding, text->bytes, node->thread.pid, "it did not poll for %s in %s",
		format_duration(total_ns).text,
		format_duration(MAX(graph_life_ns(graph, node->thread.tid), total_ns)).text);
	return finding;
}

static void blame_function(struct finding *finding, const char *function, const char *doing)
{
	finding->kind = FINDING_LOOP;
	finding->root = 0;
	finding->least_share = 0;
	finding_copy(&finding->last_victim, NULL);
	finding_set(&finding->cause, "%s, which %s", function, doing);
	if (!finding->object)
		finding_set(&finding->object, "the event loop");
	if (finding->culprit)
		return;
	finding_set(&finding->culprit, "%s", function);
	finding->culprit_pid = finding->key.pid;
	finding->culprit_tid = finding->key.tid;
}

static uint64_t function_of(const struct edge *edge)
{
	const struct frame *frame = stack_application_frame(stack_resolved(edge->heaviest.stack));

	return frame ? frame_hash_function(frame) : 0;
}

/* The heaviest edge of the function that blocks it most. */
static const struct edge *find_worst(const struct node *node)
{
	struct map by_function = { 0 };
	const struct edge *worst = NULL;
	uint64_t worst_function = 0, most_ns = 0;

	for_each_edge(edge, node)
	{
		if (!edge->blocks_loop || edge->is_filtered)
			continue;

		uint64_t function = function_of(edge);
		uint64_t *total_ns = map_obtain(&by_function, &function, sizeof(function),
						sizeof(*total_ns), NULL);

		*total_ns += edge->total_ns;
		if (*total_ns > most_ns) {
			most_ns = *total_ns;
			worst_function = function;
		}
	}
	map_clear(&by_function);
	for_each_edge(edge, node)
	{
		if (edge->blocks_loop && !edge->is_filtered &&
		    function_of(edge) == worst_function &&
		    (!worst || edge->total_ns > worst->total_ns))
			worst = edge;
	}
	return worst;
}

/* The function of a library that the program's own has called, such as execSync; or NULL. */
static const struct frame *find_callee(const struct stack *stack, const struct frame *own)
{
	const struct frame *callee = NULL;

	for (uint32_t i = 0; i < stack->count && stack->frames[i] != own; i++) {
		if (stack->frames[i]->language != LANGUAGE_NATIVE)
			callee = stack->frames[i];
	}
	return callee;
}

static void say_wait(const struct graph *graph, const struct edge *edge, struct finding *finding,
		     struct buffer *text)
{
	const struct stack *stack = stack_resolved(edge->heaviest.stack);
	const struct frame *callee = find_callee(stack, stack_application_frame(stack));

	if (callee) {
		buffer_puts(text, ", which calls ");
		frame_name_briefly(text, callee);
	}
	if (edge->kind == EDGE_SLEEP || edge->kind == EDGE_PAUSE || edge->kind == EDGE_RETRY) {
		buffer_puts(text, callee ? " and sleeps" : ", which sleeps");
	} else if (edge->kind == EDGE_CHILD) {
		buffer_puts(text, callee ? " and waits for a child" : ", which waits for a child");
	} else if (edge->kind <= EDGE_KNOWN_LOCK) {
		buffer_puts(text, ". There it waits ");
		explain_edge(&(struct explanation){ .graph = graph,
						    .finding = finding,
						    .text = text,
						    .chain = { edge->node->thread.pid },
						    .length = 1 },
			     edge);
	}
}

static void explain_blocked(const struct graph *graph, const struct node *node,
			    const struct view *waits)
{
	uint64_t total_ns = 0, slow_ns = 0, life_ns = graph_life_ns(graph, node->thread.tid);
	bool is_estimated = false;

	for_each_edge(edge, node)
	{
		if (!edge->blocks_loop || edge->is_filtered)
			continue;
		total_ns += edge->total_ns;
		slow_ns += MIN((uint64_t)edge->long_waits.total_ns, edge->total_ns);
		is_estimated |= edge->is_estimated;
	}
	if (total_ns < 2 * SLOW_NS || (ratio(total_ns, life_ns) < LEAST_SHARE &&
				       ratio(slow_ns, life_ns) < LEAST_SHARE_IF_SLOW))
		return;

	scoped_buffer struct buffer text = { 0 };
	scoped_buffer struct buffer function = { 0 };
	const struct edge *worst = find_worst(node);
	struct finding finding = begin_finding(graph, node, total_ns, &text);

	for_each_edge(edge, node) edge->is_told |= edge->blocks_loop;
	finding.view = waits;
	finding.key = worst->heaviest;
	finding.is_estimated = is_estimated;
	stack_say_place(stack_resolved(worst->heaviest.stack), PLACE_IN_PROGRAM, &function);
	if (graph->asked->stalled)
		buffer_printf(&text, " was blocked for %s", format_duration(total_ns).text);
	else
		buffer_printf(&text, " is blocked %s%.0f%% of the time", is_estimated ? "~" : "",
			      percent(finding.share));
	buffer_printf(&text, "%s in %s", worst->total_ns < total_ns / 2 ? ", most" : "",
		      buffer_text(&function));
	say_wait(graph, worst, &finding, &text);
	blame_function(&finding, buffer_text(&function),
		       in_tense(graph, "blocks its event loop", "blocked its event loop"));
	finding_set(&finding.advice, "Make that call asynchronous, or move it to another thread");
	findings_add(graph->asked->findings, finding, &text);
}

struct callback_runs {
	const struct graph *graph;
	uint32_t tid;
	struct function_poll poll;
};

static void see_run(void *context, const struct key *key, const struct stats *stats)
{
	struct callback_runs *runs = context;
	const struct stack *stack = stack_resolved(key->stack);

	/* All of a stall's samples are of the one turn, and only a runtime marks its callbacks. */
	if (key->tid == runs->tid && stack &&
	    (stack->is_in_callback || runs->graph->asked->stalled) &&
	    survey_keeps(&(struct survey){ .asked = runs->graph->asked }, key))
		function_poll_add(&runs->poll, key->stack, stats->total_ns, stats->count);
}

/* A turn that was traced only in part would make the usual one seem shorter than it is. */
static void say_length_of_turns(struct fact_sums turns, uint64_t total_ns, struct buffer *text)
{
	uint64_t whole = turns.values[TURNS_WHOLE], seen = MAX(turns.values[TURNS_SEEN], 1);
	uint64_t length_ns = whole ? scaled(turns.values[TURNS_WHOLE_NS] / whole,
					    ratio(total_ns, turns.covered_ns))
				   : total_ns / seen;

	buffer_printf(text, " runs %s~%s at a time", !whole && seen <= CUT_TURNS ? "at least " : "",
		      format_duration(length_ns).text);
}

/* Turns are measured in time on a CPU, so a busy machine makes them last longer than they run. */
static void say_queued_share(const struct graph *graph, const struct node *node,
			     struct buffer *text)
{
	uint64_t queued_ns = 0;

	for_each_edge(edge, node) queued_ns +=
		edge->kind == EDGE_CPU || edge->kind == EDGE_STEAL ? edge->total_ns : 0;

	double share = ratio(queued_ns, graph_life_ns(graph, node->thread.tid));

	if (share >= NOTABLE_QUEUED_SHARE)
		buffer_printf(text, ", and waits for a CPU for another %.0f%%", percent(share));
}

static void explain_long_turns(const struct graph *graph, const struct node *node,
			       struct fact_sums turns, const struct view *view)
{
	struct callback_runs runs = { .graph = graph, .tid = node->thread.tid };
	scoped_buffer struct buffer functions = { 0 };
	scoped_buffer struct buffer text = { 0 };

	/* A sample's weight has the time that the hypervisor took. */
	uint64_t total_ns = MIN(turns.covered_ns, node->running_ns + node->interrupted_ns);

	if (ratio(total_ns, graph_life_ns(graph, runs.tid)) < LEAST_SHARE_IF_SLOW)
		return;
	graph_visit_runs(graph, see_run, &runs);
	if (runs.poll.total_ns >= total_ns / 2 && function_poll_describe(&runs.poll, &functions)) {
		struct finding finding = begin_finding(graph, node, total_ns, &text);

		finding.view = view;
		finding.grouping = "function";
		finding.key.stack = function_poll_stack(&runs.poll);
		finding.is_estimated = true;
		if (graph->asked->stalled) {
			buffer_printf(&text, " ran for ~%s without polling, in %s",
				      format_duration(turns.covered_ns).text, functions.bytes);
		} else {
			say_length_of_turns(turns, total_ns, &text);
			buffer_printf(&text, " in %s, for %.0f%% of the time", functions.bytes,
				      percent(finding.share));
			say_queued_share(graph, node, &text);
		}
		buffer_truncate(&functions, 0);
		frame_name_briefly(&functions, stack_running_function(finding.key.stack));
		blame_function(&finding, buffer_text(&functions),
			       in_tense(graph, "runs too long in one turn of its event loop",
					"ran too long in one turn of its event loop"));
		finding_set(&finding.advice,
			    "Move that work to another thread or process, or split it up");
		findings_add(graph->asked->findings, finding, &text);
	}
	function_poll_clear(&runs.poll);
}

void event_loops_explain(struct graph *graph, const struct view *waits, const struct view *runs)
{
	struct map turns = { 0 }; /* by tid, since a thread that is renamed has two facts */

	map_for_each(const struct node, node, &graph->nodes)
		explain_blocked(graph, node, waits);
	for_each_fact(sums, graph, FACT_LONG_TURNS)
	{
		struct fact_sums *sum = map_obtain(&turns, &fact_of(sums)->subject.tid,
						   sizeof(uint32_t), sizeof(*sum), NULL);

		sum->covered_ns += sums->covered_ns;
		for (size_t i = 0; i < FACT_VALUES; i++)
			sum->values[i] += sums->values[i];
	}
	map_for_each(const struct fact_sums, sum, &turns) {
		const struct node *node = graph_thread(graph, *(const uint32_t *)map_key(sum));

		if (node)
			explain_long_turns(graph, node, *sum, runs);
	}
	map_clear(&turns);
}
