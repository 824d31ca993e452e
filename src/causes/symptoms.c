/* Groups the graph's edges into symptoms. */
#include "causes/symptoms.h"

#include <inttypes.h>
#include <string.h>

#include "entries/offcpu.h"
#include "symbols/callers.h"

#define STUCK_SHARE 0.9

struct search {
	const struct graph *graph;
	const struct view *waits, *threads;
};

static uint64_t hash_of(const char *text)
{
	return hash_bytes(text, strlen(text), 0);
}

/* The pipes of short-lived commands are many, so a peer goes by its name. */
static uint64_t identity_of_peer(const struct graph *graph, const struct edge *edge)
{
	const struct wait_object *object = edge->heaviest.object;

	if (!object || object->type != OBJECT_PIPE ||
	    edge->total_ns < window_length_ns(graph->asked->window) / 1000)
		return wait_object_identity(object);

	struct awaited_process peer = find_peer(graph, edge);

	return peer.who.pid ? hash_of(peer.who.process) + object->use
			    : wait_object_identity(object);
}

static uint64_t identity_of(const struct graph *graph, const struct edge *edge)
{
	const struct wait_object *object = edge->heaviest.object;
	const struct reason_rule *rule = offcpu_cause(&edge->heaviest).rule;
	scoped_buffer struct buffer place = { 0 };

	/* What the lock view has missed goes by its place, as that view's own findings do. */
	if (edge->kind != EDGE_CPU && rule && rule->description &&
	    !(edge->kind == EDGE_LOCK && edge->heaviest.hint == HINT_PARKED))
		return hash_bytes(rule->description, strcspn(rule->description, "("), 0);
	switch (edge->kind) {
	case EDGE_CPU:
	case EDGE_STEAL:
	case EDGE_STOPPED:
	case EDGE_RECLAIM:
		return 0;
	case EDGE_DISK:
	case EDGE_WRITEBACK:
		return object ? hash_of(object->device) + object->use : 0;
	case EDGE_FILE_SYSTEM:
		return object ? hash_of(object->mount) : 0;
	case EDGE_FILE_LOCK:
		return wait_object_identity(object);
	case EDGE_PEER:
	case EDGE_INPUT:
		return identity_of_peer(graph, edge);
	default:
		stack_describe_place(stack_resolved(edge->heaviest.stack), PLACE_IN_PROGRAM,
				     &place);
		return hash_of(buffer_text(&place));
	}
}

/*
 * A kernel thread waits on behalf of others. On a whole machine, a job that someone has stopped is
 * nobody's problem until it holds up another.
 */
static bool is_symptom(const struct graph *graph, const struct edge *edge)
{
	if (edge->kind == EDGE_STOPPED && (graph->waits->capabilities & SEES_WHOLE_MACHINE))
		return false;
	return edge->kind < EDGE_KNOWN_LOCK && edge->total_ns && !edge->is_filtered &&
	       !edge->is_told && !edge->node->is_outside && !edge->node->is_kernel_thread;
}

static bool is_heavier(const struct edge *edge, const struct edge *other)
{
	if (!other || edge->total_ns != other->total_ns)
		return !other || edge->total_ns > other->total_ns;
	return edge->node->thread.tid < other->node->thread.tid;
}

static void add_edge(struct survey *survey, const struct graph *graph, const struct edge *edge)
{
	struct group_key key = { .category = edge->kind, .identity = identity_of(graph, edge) };
	struct key wait = edge->heaviest;

	memcpy(key.process, wait.process, sizeof(key.process));
	/* The waker's vote is only for the time that it ended. */
	wait.culprit = edge->waker;

	struct group *group = survey_add(survey, key, &wait, edge->waker_ns);

	wait.culprit = (struct culprit){ 0 };
	survey_add(survey, key, &wait, edge->total_ns - MIN(edge->waker_ns, edge->total_ns));
	if (is_heavier(edge, group->source))
		group->source = edge;
	group->is_estimated |= edge->is_estimated;
	group->long_waits.count += edge->long_waits.count;
	group->long_waits.total_ns += edge->long_waits.total_ns;
}

void symptoms_measure(const struct graph *graph, struct finding *finding)
{
	uint64_t waited_ns = 0, life_ns = 0, busy_ns = 0;

	vector_for_each(victim, &finding->victims) {
		const struct node *node = graph_thread(graph, victim->thread.tid);
		uint64_t own_life_ns =
			MAX(graph_life_ns(graph, victim->thread.tid), victim->total_ns);
		uint64_t idle_ns = node ? MIN(node_idle_ns(node), own_life_ns) : 0;

		waited_ns += victim->total_ns;
		life_ns += own_life_ns;
		busy_ns += MAX(own_life_ns - idle_ns, victim->total_ns);
	}
	finding->share = ratio(waited_ns, life_ns);
	finding->busy_share = ratio(waited_ns, busy_ns);
}

/* The victims are in order, the worst first. */
static void say_length_of_stall(const struct finding *finding, struct buffer *text)
{
	const victim_list *victims = &finding->victims;
	uint64_t longest_ns = victims->items[0].total_ns;
	bool are_alike = victims->items[victims->count - 1].total_ns >= longest_ns / 4 * 3;

	buffer_printf(text, " waited %s%s%s ", are_alike ? "" : "up to ",
		      finding->is_estimated ? "~" : "", format_duration(longest_ns).text);
}

struct explanation symptoms_begin(const struct graph *graph, const struct group *group,
				  struct finding *finding, struct buffer *text)
{
	const char *whose = finding->victims.count > 1 ? "their" : "its";
	const char *mark = finding->is_estimated ? "~" : "";

	symptoms_measure(graph, finding);
	finding_say_who(finding, text);
	finding_add_hop(finding, text->bytes, finding->key.pid,
			"waited %s%s in %s: %.0f%% of %s time, and %.0f%% of what was not idle",
			mark, format_duration(finding->total_ns).text,
			format_duration(window_length_ns(graph->asked->window)).text,
			percent(finding->share), whose, percent(finding->busy_share));
	if (graph->asked->stalled)
		say_length_of_stall(finding, text);
	else
		buffer_printf(text, " waited %s%s (%.0f%% of %s time) ", mark,
			      format_duration(finding->total_ns).text, percent(finding->share),
			      whose);
	return (struct explanation){ .graph = graph,
				     .finding = finding,
				     .text = text,
				     .group = group,
				     .chain = { finding->key.pid },
				     .length = 1,
				     .is_all_stuck = finding->share >= STUCK_SHARE };
}

static void describe_group(const void *context, const struct group *group, struct finding *finding,
			   struct buffer *text)
{
	const struct search *search = context;
	const struct edge *edge = group->source;
	bool is_on_cpu = edge->heaviest.kind == KIND_ON_CPU;

	finding->key.stack = edge->heaviest.stack;
	finding->key.object = edge->heaviest.object;
	finding->key.kind = edge->heaviest.kind;
	finding->key.hint = edge->heaviest.hint;
	finding->view = is_on_cpu ? search->threads : search->waits;
	finding->grouping = is_on_cpu ? "thread" : "stack";

	struct explanation explanation = symptoms_begin(search->graph, group, finding, text);

	explanation.is_all_stuck &= edge->count <= 2;
	explain_edge(&explanation, edge);
	/* Whoever reads what a process writes is idle, unless that process is held up. */
	if (edge->kind == EDGE_INPUT && finding->evidence != EVIDENCE_CULPRIT) {
		finding->root = 0;
		finding->evidence = EVIDENCE_NONE;
	}
}

void symptoms_explain(const struct graph *graph, const struct view *waits,
		      const struct view *threads)
{
	struct survey survey = { .asked = graph->asked };

	map_for_each(const struct edge, edge, &graph->edges) {
		if (is_symptom(graph, edge))
			add_edge(&survey, graph, edge);
	}
	survey_finish(&survey, describe_group,
		      &(struct search){ .graph = graph, .waits = waits, .threads = threads });
}
