/* Explains the waits for locks that have no owner field: those of files, databases and pools. */
#include <inttypes.h>
#include <string.h>

#include "causes/explain.h"
#include "entries/offcpu.h"
#include "symbols/callers.h"

#define LEAST_SHARE 0.15
#define LEAST_SHARE_IF_INFERRED 0.5

/* What the holder waits for is the cause only if that is out of the ordinary. */
static void explain_holder(struct explanation *explanation, const struct awaited_process *holder)
{
	struct finding *finding = explanation->finding;
	scoped_free char *last_victim = NULL;

	finding_copy(&last_victim, finding->last_victim);
	blame_process(explanation, FINDING_LOCK, &holder->who);
	explain_process(explanation, holder);
	if (finding->evidence == EVIDENCE_CULPRIT && finding->kind != FINDING_LOCK &&
	    finding->kind != FINDING_PEER)
		return;

	/* The holder's own waits stay symptoms of the same cause. */
	uint64_t root = finding->root;

	blame_process(explanation, FINDING_LOCK, &holder->who);
	finding->root = root;
	keep_blame(explanation, FINDING_LOCK, last_victim);
	if (holder->is_one_of_many)
		finding_set(&finding->advice,
			    "Several processes such as %s hold it in turn. Make each hold it for "
			    "less time",
			    holder->who.process);
	else
		finding_set(&finding->advice,
			    "Make %s (pid %" PRIu32 ") hold it for less time, or end it",
			    holder->who.process, holder->who.pid);
}

static void judge(struct explanation *explanation, const struct edge *edge)
{
	bool is_inferred = edge->kind == EDGE_COLLEAGUE;

	require_share(explanation, is_inferred ? LEAST_SHARE_IF_INFERRED : LEAST_SHARE);
	if (slow_wait_ns(explanation, edge) && !is_inferred)
		note_evidence(explanation, EVIDENCE_SLOW);
}

/* Of the time in which it is not in the lock's queue. */
static bool mostly_awaits_clients(const struct node *node)
{
	uint64_t client_ns = 0, queued_ns = 0;

	for_each_edge(edge, node)
	{
		client_ns += edge->kind == EDGE_CLIENT ? edge->total_ns : 0;
		queued_ns += edge->kind == EDGE_FILE_LOCK ? edge->total_ns : 0;
	}
	return 2 * client_ns + queued_ns > node->life_ns;
}

/* The idle workers of a server that forks may queue for the right to await the next client. */
static bool is_accept_mutex(const struct graph *graph, const struct edge *wait,
			    const struct party *holder)
{
	const char *server = wait->node->thread.process;
	const struct node *known = graph_thread(graph, holder->tid ? holder->tid : holder->pid);
	uint64_t accepting_ns = 0;

	if (wait->heaviest.object->use != USE_LOCK)
		return false;
	if (holder->pid)
		return known && !strcmp(holder->process, server) && mostly_awaits_clients(known);
	/* A semaphore that is never released has no known holder. But just one process accepts. */
	if (wait->heaviest.object->type != OBJECT_SEMAPHORE)
		return false;
	map_for_each(const struct edge, edge, &graph->edges) {
		if (edge->kind == EDGE_CLIENT && !edge->node->next_in_process &&
		    graph_process(graph, edge->node->thread.pid) == edge->node &&
		    !strcmp(edge->node->thread.process, server))
			accepting_ns += edge->total_ns;
	}

	double acceptors = ratio(accepting_ns, window_length_ns(graph->asked->window));

	return acceptors > 0.5 && acceptors < 1.1;
}

void explain_file_lock(struct explanation *explanation, const struct edge *edge)
{
	const struct wait_object *object = edge->heaviest.object;
	struct awaited_process holder = find_holder(explanation->graph, edge);
	struct finding *finding = explanation->finding;

	judge(explanation, edge);
	blame(explanation, FINDING_LOCK, object->name, NULL);
	finding_set(&finding->advice, "Find its holder: lslocks");
	if (object->type == OBJECT_SEMAPHORE) {
		buffer_printf(explanation->text, "for System V %s", object->name);
		finding_add_hop(finding, object->name, 0,
				"it is taken with SEM_UNDO, as a lock is");
		finding_set(&finding->advice, "Find who last took it: ipcs -s -i %s",
			    object->name + strcspn(object->name, "0123456789"));
	} else if (object->use == USE_LOCK_RETRY) {
		buffer_printf(explanation->text, "to retry the lock of %s", object->name);
		finding_add_hop(finding, object->name, 0,
				"each sleep came just after its lock was refused");
	} else {
		buffer_printf(explanation->text, "for the lock of %s", object->name);
		finding_add_hop(finding, object->name, 0, "the wait is in flock() or fcntl()");
	}
	say_place(explanation, edge);
	if (explanation->group && is_accept_mutex(explanation->graph, edge, &holder.who)) {
		dismiss(finding);
		return;
	}
	if (!holder.who.pid)
		return;
	buffer_puts(explanation->text, ", held by ");
	say_process(&holder.who, explanation->text);
	explain_holder(explanation, &holder);
}

/* Of PostgreSQL's sessions, the one that stayed longest in a transaction, be it idle or not. */
static bool explain_transaction(struct explanation *explanation, const struct edge *edge)
{
	const struct fact_sums *longest = NULL;
	uint64_t least_ns = MIN(edge->total_ns, (uint64_t)edge->long_waits.total_ns) / 3;
	size_t count = 0;

	for_each_fact(sums, explanation->graph, FACT_TRANSACTION)
	{
		if (sums->covered_ns < least_ns || is_about(explanation, edge, fact_of(sums)))
			continue;
		count++;
		if (!longest || sums->covered_ns + fact_of(sums)->detail >
					longest->covered_ns + fact_of(longest)->detail)
			longest = sums;
	}
	if (!longest || !starts_with(edge->node->thread.process, "post"))
		return false;

	const struct party *session = &fact_of(longest)->subject;
	const char *state =
		fact_of(longest)->detail ? "idle in transaction" : "in a long statement";

	buffer_puts(explanation->text, ", probably held by ");
	say_process(session, explanation->text);
	buffer_printf(explanation->text, ", which is %s", state);
	if (count > 1)
		buffer_printf(explanation->text, " (%zu sessions could hold it)", count);
	blame_process(explanation, FINDING_LOCK, session);
	finding_set(&explanation->finding->cause, "%s, probably held by %s",
		    explanation->finding->object ? explanation->finding->object : "a lock",
		    explanation->finding->culprit);
	note_evidence(explanation, EVIDENCE_CULPRIT);
	finding_add_hop(explanation->finding, session->process, session->pid,
			"its title said for %s that it was %s",
			format_duration(longest->covered_ns).text, state);
	finding_set(&explanation->finding->advice,
		    "Confirm with SELECT pg_blocking_pids(%" PRIu32 "), and end that transaction",
		    edge->node->thread.pid);
	return true;
}

/* The waker is the best hint at the holder. */
static void explain_waker(struct explanation *explanation, const struct edge *edge)
{
	const struct group *group = explanation->group;
	const struct culprit *waker = group ? &group->culprit : &edge->waker;
	uint64_t waker_ns = group ? group->culprit_ns : edge->waker_ns;
	uint64_t total_ns = group ? group->total_ns : edge->total_ns;
	bool is_inside = group && group->has_culprit_inside, woke_most = waker_ns >= total_ns / 2;
	scoped_buffer struct buffer name = { 0 };
	scoped_buffer struct buffer functions = { 0 };
	struct finding *finding = explanation->finding;

	/* Time-outs ended most of the waits, or too many threads for one to matter. */
	if (waker->context != CONTEXT_TASK || (waker_ns < total_ns / WINDOW_DIVISOR && !is_inside))
		return;
	culprit_describe(waker, &name);
	if (!woke_most && is_inside) {
		buffer_puts(explanation->text, ", woken by each other");
	} else {
		buffer_printf(explanation->text, ", woken %sby %s", woke_most ? "" : "most ",
			      name.bytes);
		finding_set(&finding->culprit, "%s", name.bytes);
		if (waker->pid != edge->node->thread.pid)
			finding_set(&finding->cause, "a lock, probably held by %s", name.bytes);
		finding->culprit_pid = waker->pid;
		finding->culprit_tid = waker->tid;
	}
	stack_say_function(stack_resolved(waker->stack),
			   stack_application_frame(stack_resolved(waker->stack)),
			   explanation->text);
	if (woke_most && runners_describe(&explanation->graph->runners, &offcpu_entries,
					  &(struct key){ .culprit = *waker }, &functions))
		buffer_printf(explanation->text, ", after running in %s", functions.bytes);
	finding_add_hop(finding, waker->name, waker->pid, "it ended %.0f%% of that time",
			percent(ratio(waker_ns, total_ns)));
}

void explain_lock(struct explanation *explanation, const struct edge *edge)
{
	const struct reason_rule *rule = offcpu_cause(&edge->heaviest).rule;
	const char *name = edge->kind == EDGE_COLLEAGUE ? "another thread" : "a lock";
	scoped_free char *root = NULL;
	struct finding *finding = explanation->finding;

	if (rule && rule->description) {
		name = rule->description;
		if (!finding->object)
			finding_set(&finding->object, "%s", name);
		/* A queue for one row waits first for the row, and then for its transaction. */
		root = must_asprintf("%s %.*s", edge->node->thread.process, (int)strcspn(name, "("),
				     name);
		blame(explanation, FINDING_LOCK, root, NULL);
	}
	finding->kind = FINDING_LOCK;
	judge(explanation, edge);
	buffer_printf(explanation->text, "for %s", name);
	say_place(explanation, edge);
	if (edge->kind == EDGE_COLLEAGUE) {
		buffer_puts(explanation->text, ", probably in the middle of a request");
		finding_set(&finding->advice, "If this is a pool or a semaphore, enlarge it, or "
					      "hold its slots for less time");
	} else if (rule && rule->lock_kind && !strcmp(rule->lock_kind, "row")) {
		finding_set(&finding->advice,
			    "Commit sooner, or spread the updates over more rows");
	} else {
		finding_set(&finding->advice,
			    "Hold it for less time, or spread the work over more locks");
	}
	/* PostgreSQL's queued locks are held for moments, and not until a transaction ends. */
	if (!rule || rule->is_queued || !explain_transaction(explanation, edge))
		explain_waker(explanation, edge);
}
