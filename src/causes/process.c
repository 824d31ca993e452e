/* Explains what a process that others wait for is doing. */
#include <inttypes.h>
#include <string.h>

#include "causes/explain.h"

#define BUSY_SHARE 0.75
#define STUCK_SHARE 0.9
#define PROGRESS_SHARE 0.05
/* What it does explains a wait for it only if it takes this much of the length of that wait. */
#define EXPLAINING_SHARE 0.4
/* A process that runs as much as it queues is busy, and not starved. */
#define STARVED_RATIO 1.5

/* What some threads did. Shares are of one thread's time, and so may add up to over 1. */
struct doings {
	double running, busiest;
	const struct node *runner; /* the thread that ran most */
	struct {
		double share;
		const struct edge *edge; /* the heaviest */
	} waits[EDGE_KINDS];
};

static void add_thread(const struct graph *graph, const struct node *node, struct doings *doings)
{
	/* A thread that lived for a moment has had only that share of the process's time. */
	uint64_t life_ns = node->is_outside
				   ? node->life_ns
				   : MAX(graph_life_ns(graph, node->thread.pid), node->life_ns);
	double running = ratio(node->running_ns + node->interrupted_ns, life_ns), ready = running;

	doings->running += running;
	for_each_edge(edge, node)
	{
		const struct edge **heaviest = &doings->waits[edge->kind].edge;

		doings->waits[edge->kind].share += ratio(edge->total_ns, life_ns);
		if (!*heaviest || edge->total_ns > (*heaviest)->total_ns)
			*heaviest = edge;
		if (edge->kind == EDGE_CPU)
			ready += ratio(edge->total_ns, life_ns);
	}
	if (ready >= doings->busiest) {
		doings->busiest = ready;
		doings->runner = node;
	}
}

/* The heaviest of the kind of wait that took most, and is not idle. NULL if running took more. */
static const struct edge *main_wait(const struct doings *doings, double *share)
{
	const struct edge *found = NULL;

	*share = doings->running;
	if (doings->waits[EDGE_CPU].share < doings->running * STARVED_RATIO)
		*share += doings->waits[EDGE_CPU].share;
	for (enum edge_kind kind = 0; kind <= EDGE_KNOWN_LOCK; kind++) {
		if (doings->waits[kind].share > *share && kind != EDGE_INPUT) {
			*share = doings->waits[kind].share;
			found = doings->waits[kind].edge;
		}
	}
	return found;
}

/* `wait` is what the thread is to be seen in, or NULL if it runs. */
static void advise_following(struct explanation *explanation, const struct node *node,
			     const struct edge *wait)
{
	char **advice = &explanation->finding->advice;
	const struct party *who = &node->thread;

	if (node->is_outside)
		finding_set(advice,
			    "See where: add --follow (F on the screen), or run pxtop -p %" PRIu32,
			    who->pid);
	else if (!wait)
		finding_set(advice, "See where it runs: pxtop cpu -p %" PRIu32, who->pid);
	else if (wait->kind <= EDGE_LOCK)
		finding_set(advice, "See where it waits: pxtop offcpu -p %" PRIu32 " --idle hide",
			    who->pid);
	else /* tables may take such a wait for idleness, and other threads' would bury it */
		finding_set(advice, "See where it waits: pxtop offcpu --tid %" PRIu32, who->tid);
}

/* Appends "; most in worker (tid 12)", unless its process has no other thread. */
static void say_thread(const struct graph *graph, const struct party *who, struct buffer *out)
{
	const struct node *first = graph_process(graph, who->pid);

	if (!first || !first->next_in_process)
		return;
	if (who->tid == who->pid)
		buffer_puts(out, "; most in its main thread");
	else
		buffer_printf(out, "; most in %s (tid %" PRIu32 ")", who->comm, who->tid);
}

static void say_functions(struct explanation *explanation, uint32_t pid)
{
	struct function_poll poll = { .gives_lines = true };
	scoped_buffer struct buffer functions = { 0 };
	scoped_buffer struct buffer main_function = { 0 };

	graph_poll_runs(explanation->graph, pid, &poll);
	if (function_poll_describe(&poll, &functions))
		buffer_printf(explanation->text, ", in %s", functions.bytes);
	if (wants_brief(explanation) && function_poll_name_main(&poll, &main_function))
		buffer_printf(explanation->brief, ", which %s %s",
			      in_tense(explanation->graph, "runs", "ran"), main_function.bytes);
	function_poll_clear(&poll);
}

static void explain_running(struct explanation *explanation, const struct doings *doings,
			    double share)
{
	const struct party *who = &doings->runner->thread;
	bool queues = share > doings->running * 1.1;
	scoped_buffer struct buffer thread = { 0 };

	if (doings->running > 1.2)
		buffer_printf(explanation->text, ", which %s %.1f CPUs busy",
			      in_tense(explanation->graph, "keeps", "kept"), doings->running);
	else
		buffer_printf(explanation->text, ", which %s on a CPU%s %.0f%% of the time",
			      in_tense(explanation->graph, "is", "was"),
			      queues ? ", or queued for one," : "",
			      percent(queues ? share : doings->running));
	say_functions(explanation, who->pid);
	say_thread(explanation->graph, who, &thread);
	finding_add_hop(explanation->finding, who->process, who->pid,
			"it ran for %.0f%% of one CPU, and queued for %.0f%%%s",
			100 * doings->running, 100 * doings->waits[EDGE_CPU].share,
			buffer_text(&thread));
	if (doings->busiest >= BUSY_SHARE || doings->running >= STUCK_SHARE)
		note_evidence(explanation, EVIDENCE_CULPRIT);
	advise_following(explanation, doings->runner, NULL);
}

static void explain_waiting(struct explanation *explanation, const struct edge *edge, double share)
{
	const struct party *who = &edge->node->thread;
	struct finding *finding = explanation->finding;
	scoped_buffer struct buffer thread = { 0 };

	say_thread(explanation->graph, who, &thread);
	explanation->group = NULL;
	explanation->is_all_stuck &= share >= STUCK_SHARE && edge->count <= 2;
	finding_add_hop(finding, who->process, who->pid,
			"it waited for %.0f%% of one thread's time%s%s", 100 * share,
			edge->node->is_outside ? ", by samples of its state" : "",
			buffer_text(&thread));
	advise_following(explanation, edge->node, edge);
	if (edge->kind == EDGE_STOPPED) {
		const char *state = edge->node->was_frozen ? "frozen" : "stopped";
		const char *verb = in_tense(explanation->graph, "is", "was");

		buffer_printf(explanation->text, ", which %s %s", verb, state);
		blame_stop(explanation, edge);
		finding_set(&finding->cause, "%s, which %s %s", finding->culprit, verb, state);
		return;
	}
	if (who->pid != finding->key.pid)
		finding_set(&finding->last_victim, "%s (pid %" PRIu32 ")", who->process, who->pid);
	buffer_printf(explanation->text, ", which %s %.0f%% of the time ",
		      in_tense(explanation->graph, "waits", "waited"), percent(share));
	explain_edge(explanation, edge);
}

/* A shell or flock(1) that holds something is only a wrapper of the job that it runs. */
static void explain_child(struct explanation *explanation, const struct awaited_process *parent)
{
	struct awaited_process child = { .share = parent->share };
	uint64_t longest_ns = 0;

	for_each_fact(sums, explanation->graph, FACT_CHILD)
	{
		const struct node *known =
			graph_process(explanation->graph, fact_of(sums)->other.pid);

		if (fact_of(sums)->subject.pid == parent->who.pid && known &&
		    sums->covered_ns > longest_ns) {
			child.who = known->thread;
			child.who.tid = 0;
			longest_ns = sums->covered_ns;
		}
	}
	if (!child.who.pid)
		return;
	buffer_puts(explanation->text, ", ");
	say_process(&child.who, explanation->text);
	explain_process(explanation, &child);
}

/* Returns whether it sleeps of its own accord, which holds others up as surely as work does. */
static bool explain_idleness(struct explanation *explanation, const struct doings *doings,
			     const struct awaited_process *awaited)
{
	static const struct {
		enum edge_kind kind;
		const char *doing, *did;
	} idleness[] = {
		{ EDGE_SLEEP, "sleeps", "slept" },
		{ EDGE_CHILD, "waits for a child", "waited for a child" },
		{ EDGE_INPUT, "waits for input", "waited for input" },
		{ EDGE_CLIENT, "is idle, waiting for its clients",
		  "was idle, waiting for its clients" },
		{ EDGE_IDLE, "waits in a poll", "waited in a poll" },
		{ EDGE_UNEXPLAINED, "is blocked", "was blocked" },
		{ EDGE_PARKED, "waits on a futex", "waited on a futex" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(idleness); i++) {
		const struct edge *edge = doings->waits[idleness[i].kind].edge;
		double share = doings->waits[idleness[i].kind].share;

		if (!edge || share < MIN(awaited->share, 1) * EXPLAINING_SHARE)
			continue;

		const char *doing =
			in_tense(explanation->graph, idleness[i].doing, idleness[i].did);

		buffer_printf(explanation->text, ", which %s", doing);
		if (edge->kind == EDGE_SLEEP)
			say_place_of_sleep(explanation, edge);
		finding_add_hop(explanation->finding, edge->node->thread.process, awaited->who.pid,
				"it %s for %.0f%% of the time, and ran for %.0f%%", doing,
				percent(share), 100 * doings->running);
		advise_following(explanation, edge->node, edge);
		if (edge->kind == EDGE_CHILD)
			explain_child(explanation, awaited);
		return edge->kind == EDGE_SLEEP || edge->kind == EDGE_CHILD;
	}
	return false;
}

static bool is_in_chain(const struct explanation *explanation, uint32_t pid)
{
	for (size_t i = 0; i < explanation->length; i++) {
		if (explanation->chain[i] == pid)
			return true;
	}
	return false;
}

static bool explain_cycle(struct explanation *explanation, const struct awaited_process *awaited)
{
	uint32_t lowest = awaited->who.pid;
	struct doings all = { 0 };

	for_each_thread(node, graph_process(explanation->graph, awaited->who.pid))
		add_thread(explanation->graph, node, &all);
	/* Another of its threads may be at work, and so about to free the rest. */
	if (all.runner && all.running >= PROGRESS_SHARE && explanation->length >= 2) {
		explain_running(explanation, &all, all.running);
		return true;
	}
	if (!explanation->is_all_stuck || explanation->length < 2)
		return false;
	for (size_t i = 0; i < explanation->length; i++)
		lowest = MIN(lowest, explanation->chain[i]);
	buffer_puts(explanation->text, ": a deadlock");
	blame(explanation, FINDING_DEADLOCK, short_text_printf("cycle %" PRIu32, lowest).text,
	      NULL);
	note_evidence(explanation, EVIDENCE_CULPRIT);
	finding_set(&explanation->finding->advice,
		    "End one of them, and make both take these in the same order");
	return true;
}

/* Returns false if the threads did too little to explain the wait for them. */
static bool explain_work(struct explanation *explanation, const struct doings *doings,
			 const struct awaited_process *awaited)
{
	double share;
	const struct edge *wait = main_wait(doings, &share);

	if (!doings->runner || share <= MIN(awaited->share, 1) * EXPLAINING_SHARE)
		return false;
	if (wait)
		explain_waiting(explanation, wait, share);
	else
		explain_running(explanation, doings, share);
	return true;
}

bool explain_process(struct explanation *explanation, const struct awaited_process *awaited)
{
	const struct graph *graph = explanation->graph;
	const struct node *thread = awaited->who.tid ? graph_thread(graph, awaited->who.tid) : NULL;
	bool is_same_process = is_in_chain(explanation, awaited->who.pid);
	struct doings own = { 0 }, all = { 0 };

	if (is_same_process && (explanation->length > 1 || !thread))
		return explain_cycle(explanation, awaited);
	if (explanation->length == CHAIN_LIMIT)
		return true;
	explanation->chain[explanation->length++] = awaited->who.pid;
	if (!graph_process(graph, awaited->who.pid)) {
		finding_add_hop(explanation->finding, awaited->who.process, awaited->who.pid,
				"it was not seen for long enough to tell what it does");
		return false;
	}
	/* The thread that answered knows best, unless it only passes on the work of others. */
	if (thread) {
		add_thread(graph, thread, &own);
		if (explain_work(explanation, &own, awaited))
			return true;
		if (is_same_process ||
		    own.waits[EDGE_SLEEP].share >= awaited->share * EXPLAINING_SHARE)
			return explain_idleness(explanation, &own, awaited);
	}
	for_each_thread(node, graph_process(graph, awaited->who.pid)) add_thread(graph, node, &all);
	if (explain_work(explanation, &all, awaited))
		return true;
	/* Any server may have a thread that sleeps between its chores. */
	if (all.waits[EDGE_CLIENT].share >= BUSY_SHARE && all.waits[EDGE_SLEEP].edge && thread)
		return explain_idleness(explanation, &own, awaited);
	return explain_idleness(explanation, &all, awaited);
}
