/* Builds the wait graph of a window. */
#include "causes/graph.h"

#include <string.h>

#include "causes/edge_kinds.h"
#include "causes/other_ends.h"
#include "causes/requests.h"
#include "entries/offcpu.h"

struct edge_key {
	const struct node *node;
	uint64_t place; /* its object, or else its stack */
	uint32_t kind;
	uint16_t is_filtered, blocks_loop;
};

static struct node *obtain_node(struct graph *graph, const struct party *thread)
{
	bool is_new;
	struct node *node = map_obtain(&graph->nodes, &thread->tid, sizeof(thread->tid),
				       sizeof(*node), &is_new);

	node->thread = *thread;
	if (is_new) {
		struct node **first = map_obtain(&graph->processes, &thread->pid,
						 sizeof(thread->pid), sizeof(struct node *), NULL);

		node->next_in_process = *first;
		*first = node;
	}
	return node;
}

static uint64_t place_of(enum edge_kind kind, const struct key *wait)
{
	const struct stack *stack = stack_resolved(wait->stack);

	if (kind == EDGE_CPU || kind == EDGE_STEAL || kind == EDGE_IDLE || kind == EDGE_KNOWN_LOCK)
		return 0;
	if (wait->object && kind != EDGE_LOCK)
		return wait_object_identity(wait->object);
	return stack ? stack->shape : 0;
}

static struct edge *add_edge(struct graph *graph, struct node *node, enum edge_kind kind,
			     const struct key *wait, uint64_t total_ns)
{
	struct survey filter = { .asked = graph->asked };
	struct edge_key key = { .node = node,
				.place = place_of(kind, wait),
				.kind = kind,
				.is_filtered = !survey_keeps(&filter, wait),
				.blocks_loop = wait_blocks_loop(kind, wait) };
	bool is_new;

	/* The pipes of each command that a callback runs are new ones. */
	if (key.blocks_loop)
		key.place = stack_resolved(wait->stack)->shape;

	struct edge *edge = map_obtain(&graph->edges, &key, sizeof(key), sizeof(*edge), &is_new);

	if (is_new) {
		*edge = (struct edge){ .kind = kind,
				       .node = node,
				       .next = node->edges,
				       .is_filtered = key.is_filtered,
				       .blocks_loop = key.blocks_loop };
		node->edges = edge;
	}
	edge->total_ns += total_ns;
	if (edge->heaviest.stack ? wait->stack && total_ns >= edge->heaviest_ns
				 : wait->stack || total_ns >= edge->heaviest_ns) {
		edge->heaviest = *wait;
		edge->heaviest.culprit = (struct culprit){ 0 };
		edge->heaviest_ns = total_ns;
	}
	return edge;
}

static void add_run(struct graph *graph, struct node *node, const struct key *key,
		    struct run_times run)
{
	node->running_ns += run_times_own_ns(run);
	node->interrupted_ns += run.interrupted_ns;
	if (run.stolen_ns)
		add_edge(graph, node, EDGE_STEAL, key, run.stolen_ns);
}

static bool is_of_kernel_thread(const struct stack *stack)
{
	return stack && stack->count && !stack->truncated &&
	       stack->frames[stack->count - 1]->kernel &&
	       waits_in_kernel_function(stack, "kthread");
}

static void add_blocked(struct graph *graph, struct node *node, struct key wait,
			const struct stats *stats, uint64_t blocked_ns)
{
	struct edge *edge =
		add_edge(graph, node, edge_kind_of_wait(graph, &wait), &wait, blocked_ns);

	edge->count += stats->count + stats->carried_over;
	edge->is_estimated |= stats->sampled;
	stats_add_long_waits(stats, SLOW_NS, &edge->long_waits);
	node->is_kernel_thread |= is_of_kernel_thread(stack_resolved(wait.stack));
	if (edge->kind == EDGE_PARKED)
		requests_see_parked(edge, &wait, blocked_ns);
	offcpu_forget_timeout(&wait);
	if (edge->kind == EDGE_LOCK || edge->kind == EDGE_PARKED || edge->kind == EDGE_COLLEAGUE)
		culprit_poll_add(&graph->wakers, edge, &wait.culprit, blocked_ns);
}

static void see_entry(void *context, const struct key *key, const struct stats *stats)
{
	struct graph *graph = context;

	if (key->overflow || !key->tid) {
		if (key->kind != KIND_ON_CPU && !offcpu_cause(key).is_idle)
			graph->nameless_ns += stats->total_ns;
		return;
	}

	struct party thread = key_party(key);
	struct node *node = obtain_node(graph, &thread);

	node->life_ns += stats->total_ns;
	if (key->kind == KIND_ON_CPU) {
		add_run(graph, node, key, run_times_of(stats));
		return;
	}

	uint64_t runnable_ns = offcpu_runnable_ns(key, stats);
	bool is_filtered = graph->asked->display->stack_filter.terms.count;

	/* No time is in two findings. The lock view's has the whole wait, with its end on a run
	 * queue. */
	if (runnable_ns && key->kind != STATE_PREEMPTED &&
	    edge_kind_of_wait(graph, key) == EDGE_KNOWN_LOCK)
		runnable_ns = 0;
	/* Time without a CPU is exact, unless a filter picks some of the sampled stacks. */
	if (runnable_ns)
		add_edge(graph, node, EDGE_CPU, key, runnable_ns)->is_estimated |=
			stats->sampled && is_filtered;
	if (stats->total_ns > runnable_ns)
		add_blocked(graph, node, *key, stats, stats->total_ns - runnable_ns);
}

struct entry_observer graph_observer(struct graph *graph)
{
	return (struct entry_observer){ .visit = see_entry, .context = graph };
}

static void choose_waker(void *context, const struct culprit *waker, uint64_t total_ns)
{
	struct edge *edge = context;

	if (total_ns >= edge->waker_ns) {
		edge->waker = *waker;
		edge->waker_ns = total_ns;
	}
}

static uint64_t outsiders_life_ns(const struct graph *graph, uint32_t pid)
{
	uint64_t life_ns = 0;

	for_each_fact(sums, graph, FACT_OUTSIDER) life_ns +=
		fact_of(sums)->subject.pid == pid ? sums->covered_ns : 0;
	return life_ns;
}

static void add_activity(struct graph *graph, const struct fact *fact, uint64_t total_ns)
{
	const struct node *known = graph_process(graph, fact->subject.pid);

	/* It has joined the target, which knows more of it. */
	if (known && !known->is_outside)
		return;

	uint64_t life_ns = known ? known->life_ns : outsiders_life_ns(graph, fact->subject.pid);
	struct node *node = obtain_node(graph, &fact->subject);
	struct key key = key_of_party(&node->thread);

	key.object = fact->object;
	node->is_outside = true;
	node->life_ns = life_ns;
	node->was_frozen |= fact->detail == ACTIVITY_FROZEN;
	if (fact->detail == ACTIVITY_RUNNING)
		node->running_ns += total_ns;
	else
		add_edge(graph, node, edge_kind_of_activity(fact->detail, fact->object), &key,
			 total_ns);
}

static void add_outsiders(struct graph *graph)
{
	for_each_fact(sums, graph, FACT_ACTIVITY)
		add_activity(graph, fact_of(sums), sums->covered_ns);
	/* A sample does not tell a thread that runs from one that could. */
	map_for_each(struct edge, edge, &graph->edges) {
		if (edge->node->is_outside && edge->kind == EDGE_CPU)
			edge->total_ns -= MIN(edge->total_ns, edge->node->running_ns);
	}
}

void graph_visit_runs(const struct graph *graph, entry_visitor *visit, void *context)
{
	const struct view *view = view_sampling_culprits();

	if (!view)
		return;
	vector_for_each(tick,
			&dataset_read(graph->asked->dataset, view)->aggregator.history.ticks) {
		if (!tick_lies_within(tick, graph->asked->window))
			continue;
		map_for_each(const struct stats, sample, &tick->samples)
			visit(context, map_key(sample), sample);
	}
}

/* Direct reclaim is mostly on the CPU, and so looks like the program's own work. */
static void see_reclaim(void *context, const struct key *key, const struct stats *stats)
{
	struct graph *graph = context;
	const struct stack *stack = stack_resolved(key->stack);

	if (!stack || !stack->rules.any_wait || stack->rules.any_wait->reason != REASON_MEMORY)
		return;

	struct node *node = map_find(&graph->nodes, &key->tid, sizeof(key->tid));

	if (!node)
		return;

	struct key run = *key;
	uint64_t reclaim_ns = MIN(stats->total_ns, node->running_ns);

	run.kind = KIND_ON_CPU;
	run.hint = HINT_NONE;
	node->running_ns -= reclaim_ns;
	add_edge(graph, node, EDGE_RECLAIM, &run, reclaim_ns)->is_estimated = true;
}

void graph_complete(struct graph *graph)
{
	culprit_poll_end(&graph->wakers, choose_waker);
	history_sum_facts(graph->waits, graph->asked->window, &graph->facts);
	other_ends_index(graph);
	runners_find(&graph->runners, graph->asked->dataset, graph->asked->window);
	graph_visit_runs(graph, see_reclaim, graph);
	map_for_each(struct node, node, &graph->nodes)
		requests_find_waits(node, graph->asked->stalled &&
						  map_find(graph->asked->stalled, &node->thread.tid,
							   sizeof(node->thread.tid)));
	add_outsiders(graph);
}

void graph_free(struct graph *graph)
{
	runners_clear(&graph->runners);
	facts_clear(&graph->facts);
	map_clear(&graph->other_ends);
	map_clear_large(&graph->edges);
	map_clear_large(&graph->nodes);
	map_clear(&graph->processes);
}

const struct node *graph_thread(const struct graph *graph, uint32_t tid)
{
	return map_find(&graph->nodes, &tid, sizeof(tid));
}

const struct node *graph_process(const struct graph *graph, uint32_t pid)
{
	struct node *const *first = map_find(&graph->processes, &pid, sizeof(pid));

	return first ? *first : NULL;
}

uint64_t graph_life_ns(const struct graph *graph, uint32_t tid)
{
	const struct node *node = graph_thread(graph, tid);

	/* Where a history is thinned, waits are the first to lose their thread. */
	if (node &&
	    (node->is_outside || ((graph->waits->capabilities & CAN_SEE_RUNS) &&
				  !history_is_downsampled(graph->waits, graph->asked->window))))
		return node->life_ns;
	return window_length_ns(graph->asked->window);
}

uint64_t node_idle_ns(const struct node *node)
{
	uint64_t idle_ns = 0;

	for_each_edge(edge, node) idle_ns += edge_is_idle(edge) ? edge->total_ns : 0;
	return idle_ns;
}

struct runs_of {
	uint32_t pid;
	struct function_poll *poll;
};

static void see_run(void *context, const struct key *key, const struct stats *stats)
{
	const struct runs_of *runs = context;

	if (key->pid == runs->pid)
		function_poll_add(runs->poll, key->stack, stats->total_ns, stats->count);
}

void graph_poll_runs(const struct graph *graph, uint32_t pid, struct function_poll *poll)
{
	graph_visit_runs(graph, see_run, &(struct runs_of){ .pid = pid, .poll = poll });
}
