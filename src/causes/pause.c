/* Writes "The JVM of shop (pid 812) stops all threads 40% of the time for GC". */
#include "causes/pause.h"

#include <inttypes.h>
#include <string.h>

#include "causes/explain.h"
#include "symbols/callers.h"

#define LEAST_SHARE 0.1
#define REQUEST_DIVISOR 4
/* A thread that has run for this part of the time would have run more. */
#define ACTIVE_DIVISOR 200

struct pauses {
	const struct node *vm_thread;
	uint64_t total_ns;
	/* The operation with the most time in one stack. */
	const struct frame *operation;
	uint64_t heaviest_ns;
};

static const struct frame *find_frame(const struct key *key, const char *prefix, const char *suffix)
{
	const struct stack *stack = stack_resolved(key->stack);

	for (uint32_t i = stack ? stack->count : 0; i--;) {
		const char *symbol = or_empty(stack->frames[i]->symbol);

		if (starts_with(symbol, prefix) && ends_with(symbol, suffix))
			return stack->frames[i];
	}
	return NULL;
}

static void see_operation(struct pauses *pauses, const struct key *key, uint64_t total_ns)
{
	const struct frame *operation = find_frame(key, "VM_", "::doit");

	if (operation && total_ns >= pauses->heaviest_ns) {
		pauses->operation = operation;
		pauses->heaviest_ns = total_ns;
	}
}

/* A handshake stops one thread at a time. */
static bool is_handshake(const struct key *key)
{
	return find_frame(key, "VM_Handshake", "");
}

static void see_run(void *context, const struct key *key, const struct stats *stats)
{
	struct pauses *pauses = context;

	if (key->tid != pauses->vm_thread->thread.tid)
		return;
	if (is_handshake(key))
		pauses->total_ns -= MIN(pauses->total_ns, stats->total_ns);
	else
		see_operation(pauses, key, stats->total_ns);
}

static bool is_in_pause(const struct edge *edge)
{
	if (edge->kind == EDGE_CPU || edge->kind == EDGE_STEAL)
		return true;
	return find_frame(&edge->heaviest, "VMThread::inner_execute", "") &&
	       !is_handshake(&edge->heaviest);
}

static struct pauses measure(const struct node *vm_thread)
{
	struct pauses pauses = { .vm_thread = vm_thread,
				 .total_ns = vm_thread->running_ns + vm_thread->interrupted_ns };

	for_each_edge(edge, vm_thread)
	{
		if (!is_in_pause(edge))
			continue;
		pauses.total_ns += edge->total_ns;
		see_operation(&pauses, &edge->heaviest, edge->total_ns);
	}
	return pauses;
}

static bool runs_java(const struct node *node)
{
	for_each_edge(edge, node)
	{
		const struct stack *stack = stack_resolved(edge->heaviest.stack);

		if (stack && stack->language == LANGUAGE_JAVA)
			return true;
	}
	return false;
}

static bool was_stopped(const struct node *node)
{
	for_each_edge(edge, node)
	{
		if (edge->kind == EDGE_SAFEPOINT && !edge->is_filtered)
			return true;
	}
	return false;
}

/* The collector's own threads are part of the pause, and what they wait for is no finding. */
static void find_victims(const struct graph *graph, const struct pauses *pauses,
			 struct finding *finding)
{
	bool is_filtered = graph->asked->display->stack_filter.terms.count;

	for_each_thread(node, graph_process(graph, pauses->vm_thread->thread.pid))
	{
		bool is_active = node->running_ns >= node->life_ns / ACTIVE_DIVISOR && !is_filtered;

		if (!runs_java(node)) {
			for_each_edge(edge, node) edge->is_told |= edge->kind == EDGE_CPU;
		} else if (is_active || was_stopped(node)) {
			uint64_t total_ns = MIN(pauses->total_ns, node->life_ns);

			vector_push(&finding->victims, (struct victim){ node->thread, total_ns });
			finding->total_ns += total_ns;
		}
	}
}

/* The others are stopped wherever they happen to be. */
static bool asks_for_pause(const struct edge *edge)
{
	return edge->kind == EDGE_SAFEPOINT &&
	       (find_frame(&edge->heaviest, "VMThread::", "") ||
		find_frame(&edge->heaviest, "", "allocation_slow") ||
		find_frame(&edge->heaviest, "", "mem_allocate_work"));
}

/* A wait of the function that asks for most of the pauses, as by an allocation that fails; or NULL.
 */
static const struct edge *find_request(const struct graph *graph, const struct pauses *pauses)
{
	struct map by_function = { 0 };
	const struct edge *request = NULL;
	uint64_t most_ns = pauses->total_ns / REQUEST_DIVISOR;

	map_for_each(const struct edge, edge, &graph->edges) {
		const struct frame *frame =
			stack_application_frame(stack_resolved(edge->heaviest.stack));

		if (edge->node->thread.pid != pauses->vm_thread->thread.pid ||
		    !asks_for_pause(edge) || !frame || frame->language != LANGUAGE_JAVA)
			continue;

		uint64_t function = frame_hash_function(frame);
		uint64_t *total_ns = map_obtain(&by_function, &function, sizeof(function),
						sizeof(*total_ns), NULL);

		*total_ns += edge->total_ns;
		if (*total_ns > most_ns) {
			most_ns = *total_ns;
			request = edge;
		}
	}
	map_clear(&by_function);
	return request;
}

static bool is_collection(const char *operation)
{
	return strstr(operation, "GC") || strstr(operation, "Collect") ||
	       starts_with(operation, "VM_G1") || starts_with(operation, "VM_Z") ||
	       starts_with(operation, "VM_Shenandoah");
}

static void describe_request(const struct edge *request, bool is_gc, struct finding *finding,
			     struct buffer *text)
{
	const struct stack *stack = stack_resolved(request->heaviest.stack);
	const struct party *caller = &request->node->thread;
	bool is_explicit = find_frame(&request->heaviest, "java.lang.Runtime.gc", "");

	finding_set(&finding->culprit, "%s (tid %" PRIu32 ")", caller->comm, caller->tid);
	finding->culprit_tid = caller->tid;
	if (is_explicit) {
		buffer_printf(text, ", because %s calls System.gc()", finding->culprit);
		finding_set(&finding->advice,
			    "Remove that call, or run with -XX:+DisableExplicitGC");
	} else {
		buffer_printf(text, is_gc ? ", most often as %s allocates" : ", which %s asks for",
			      finding->culprit);
	}
	stack_say_function(stack, stack_application_frame(stack), text);
	finding_add_hop(finding, caller->comm, caller->pid,
			"it asked for those pauses, and waited %s for them",
			format_duration(request->total_ns).text);
}

static void describe(const struct graph *graph, const struct pauses *pauses,
		     struct finding *finding, struct buffer *text)
{
	const struct party *jvm = &pauses->vm_thread->thread;
	const char *operation = pauses->operation->symbol + strlen("VM_");
	const struct edge *request = find_request(graph, pauses);
	bool is_gc = is_collection(pauses->operation->symbol);

	finding_set(&finding->object, "%.*s", (int)strcspn(operation, ":"), operation);
	buffer_puts(text, graph->asked->stalled ? "the JVM of " : "The JVM of ");
	say_process(jvm, text);
	finding_add_hop(finding, text->bytes, jvm->pid, "its VM Thread was not idle for %s in %s",
			format_duration(pauses->total_ns).text,
			format_duration(window_length_ns(graph->asked->window)).text);
	if (graph->asked->stalled)
		buffer_printf(text, " stopped all threads for ~%s,",
			      format_duration(window_length_ns(graph->asked->window)).text);
	else
		buffer_printf(text, " stops all threads ~%.0f%% of the time",
			      percent(finding->share));
	buffer_printf(text, " for %s (%s)", is_gc ? "GC" : "a safepoint", finding->object);
	finding_set(&finding->cause, "%s", is_gc ? "pauses for GC" : "pauses at safepoints");
	finding_set(&finding->culprit, "%s", is_gc ? "the garbage collector" : "the JVM");
	finding->culprit_pid = jvm->pid;
	finding_set(&finding->advice, "%s",
		    is_gc ? "Allocate less, or enlarge the heap. -Xlog:gc tells why it collects"
			  : "Find what asks for that operation. -Xlog:safepoint lists each one");
	if (request)
		describe_request(request, is_gc, finding, text);
}

static void add_finding(const struct graph *graph, const struct pauses *pauses,
			const struct view *waits)
{
	const struct party *thread = &pauses->vm_thread->thread;
	struct finding finding = {
		.kind = FINDING_PAUSE,
		.view = waits,
		.grouping = "thread",
		.key = key_of_party(thread),
		.share = MIN(ratio(pauses->total_ns, graph_life_ns(graph, thread->tid)), 1),
		.busy_share = 1,
		.is_estimated = true
	};
	scoped_buffer struct buffer text = { 0 };

	find_victims(graph, pauses, &finding);
	if (!finding.victims.count)
		return;
	describe(graph, pauses, &finding, &text);
	findings_add(graph->asked->findings, finding, &text);
}

void pauses_explain(struct graph *graph, const struct view *waits)
{
	map_for_each(const struct node, node, &graph->nodes) {
		if (node->is_outside || strcmp(node->thread.comm, "VM Thread") != 0)
			continue;

		struct pauses pauses = measure(node);
		uint64_t life_ns = graph_life_ns(graph, node->thread.tid);

		if (ratio(pauses.total_ns, life_ns) >= LEAST_SHARE)
			graph_visit_runs(graph, see_run, &pauses);
		if (ratio(pauses.total_ns, life_ns) >= LEAST_SHARE && pauses.operation)
			add_finding(graph, &pauses, waits);
	}
}
