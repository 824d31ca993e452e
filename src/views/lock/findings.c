/*
 * The findings of the lock view. A survey (report/survey.h) sums the waits by lock while the chains
 * are built. For each lock that took enough time, the sentence follows the chain from its heaviest
 * owner to what that owner was blocked on. Each deadlock is a finding of its own.
 */
#include "views/lock/findings.h"

#include <inttypes.h>
#include <string.h>

#include "causes/edge_kinds.h"
#include "causes/symptoms.h"
#include "entries/cause.h"
#include "entries/offcpu.h"
#include "symbols/callers.h"
#include "views/list.h"
#include "views/lock/chain_text.h"
#include "views/lock/goroutines.h"
#include "views/lock/locks.h"

#define LEAST_SHARE 0.15
#define CROWD_DIVISOR 4
#define CROWD_BUSY_SHARE 0.3

struct search {
	const struct chains *chains;
	const struct graph *graph;
};

static bool is_chosen(const struct survey *survey, const struct key *wait)
{
	const struct view_settings *settings = display_read(survey->asked->display, &lock_view);

	return survey_keeps(survey, wait) && lock_is_selected(&settings->selection, wait);
}

static struct group_key group_key_of(const struct key *wait)
{
	return (struct group_key){ .identity = wait->address };
}

/* The wait graph tells more of a file's lock and of a freeze, but is made from the offcpu view. */
static bool is_left_to_graph(const struct survey *survey, const struct key *wait)
{
	return (wait->kind == LOCK_FILE ||
		(wait->kind == (LOCK_PERCPU | LOCK_READ) && waits_for_thaw(wait))) &&
	       dataset_view_runs(survey->asked->dataset, &offcpu_view);
}

/* The key has been through lock_interpret(), so a futex that is no lock is known as such. */
static void see_wait(void *context, const struct key *wait, const struct stats *stats)
{
	struct survey *survey = context;

	if (!wait->address || !lock_is_contended(wait) || is_left_to_graph(survey, wait) ||
	    !is_chosen(survey, wait))
		return;

	struct group *group = survey_add(survey, group_key_of(wait), wait, stats->total_ns);

	group->is_estimated |= stats->sampled;
	stats_add_long_waits(stats, SLOW_NS, &group->long_waits);
}

/* Whether the group's heaviest thread still waits, for the same owner in the same place. */
static bool is_still_waiting(const struct chains *chains, const struct group *group)
{
	const struct link *now = chains_find(chains, group->heaviest.tid);

	if (!now || !now->is_open || now->wait.address != group->heaviest.address)
		return false;
	return now->wait.culprit.tid == group->culprit.tid &&
	       stack_resolved(now->wait.culprit.stack) == group->culprit.stack;
}

/* Gives the finding a hop for each lock and owner, and returns the last link. */
static const struct link *add_path(const struct chains *chains, const struct link *first,
				   struct finding *finding)
{
	const struct link *last = first, *link = first;

	for (size_t count = 0; link && count < CHAIN_LIMIT; count++) {
		const struct culprit *owner = &link->wait.culprit;
		scoped_buffer struct buffer lock = { 0 };
		scoped_buffer struct buffer name = { 0 };

		chain_name_lock(&link->wait, &lock);
		if (!finding->object)
			finding_set(&finding->object, "%s", lock.bytes);
		finding_add_hop(finding, lock.bytes, 0, "a %s, awaited for %s",
				lock_kind_name(&link->wait), format_duration(link->total_ns).text);
		if (culprit_describe(owner, &name)) {
			finding_add_hop(finding, name.bytes, owner->pid,
					"it held that for %.0f%% of the wait",
					percent(ratio(link->owner_ns, link->total_ns)));
			finding_set(&finding->culprit, "%s", name.bytes);
			finding->culprit_pid = owner->pid;
			finding->culprit_tid = owner->tid;
		}
		last = link;
		link = chains_follow(chains, link);
		if (link == first)
			break;
	}
	return last;
}

static bool is_edge_of_hold(const struct edge *edge, enum reason reason)
{
	if (reason == REASON_DISK || reason == REASON_PAGE_FAULT || reason == REASON_MEMORY)
		return edge->kind >= EDGE_DISK && edge->kind <= EDGE_FILE_SYSTEM;
	if (reason == REASON_NETWORK || reason == REASON_PIPE || reason == REASON_POLL)
		return edge->kind == EDGE_PEER || edge->kind == EDGE_INPUT;
	if (reason == REASON_PREEMPTED)
		return edge->kind == EDGE_CPU;
	if (reason == REASON_STOPPED)
		return edge->kind == EDGE_STOPPED;
	return edge->kind == EDGE_FILE_SYSTEM || edge->kind == EDGE_FILE_LOCK;
}

/* The owner's own wait during its hold, as an edge; or NULL. */
static const struct edge *find_edge_of_hold(const struct graph *graph, const struct culprit *owner)
{
	const struct node *node = owner->waited ? graph_thread(graph, owner->tid) : NULL;
	enum reason reason = cause_of_hold(owner).reason;
	const struct edge *heaviest = NULL;

	if (!node)
		return NULL;
	for_each_edge(edge, node)
	{
		if (!is_edge_of_hold(edge, reason))
			continue;
		if (edge->kind != EDGE_CPU &&
		    stack_resolved(edge->heaviest.stack) == stack_resolved(owner->stack))
			return edge;
		if (!heaviest || edge->total_ns > heaviest->total_ns)
			heaviest = edge;
	}
	return heaviest;
}

static bool is_in_runtime(const struct key *wait)
{
	const struct stack *stack = stack_resolved(wait->stack);

	return stack && stack->language != LANGUAGE_NATIVE;
}

/* The verdict goes on to the process that the owner waits for, since the delay begins there. */
static void name_peer_in_cause(const struct explanation *explanation, const struct edge *edge,
			       const char *its_doing)
{
	struct finding *finding = explanation->finding;
	scoped_buffer struct buffer name = { 0 };

	if (edge->kind != EDGE_PEER && edge->kind != EDGE_INPUT)
		return;

	struct awaited_process peer = find_peer(explanation->graph, edge);

	if (!peer.who.pid || peer.who.pid == edge->node->thread.pid)
		return;
	say_process(&peer.who, &name);
	finding_set(&finding->cause, "%s, whose holder %s for %s%s", finding->object,
		    in_tense(explanation->graph, "waits", "waited"), name.bytes, its_doing);
}

/* The lock stays the cause, unless what its owner waits for is out of the ordinary. */
static void follow_owner(struct explanation *explanation, const struct culprit *owner)
{
	const struct edge *edge = find_edge_of_hold(explanation->graph, owner);
	struct finding *finding = explanation->finding;

	if (!edge)
		return;

	scoped_free char *culprit = must_strdup(finding->culprit);
	scoped_free char *advice = must_strdup(finding->advice);
	uint64_t root = finding->root;
	enum evidence evidence = finding->evidence;
	size_t said = explanation->text->size;
	scoped_buffer struct buffer peers_doing = { 0 };

	explanation->group = NULL;
	explanation->is_all_stuck = false;
	buffer_puts(explanation->text, ". There it waited ");
	explanation->brief = &peers_doing;
	explain_edge(explanation, edge);
	explanation->brief = NULL;
	if (finding->evidence == EVIDENCE_CULPRIT && finding->kind != FINDING_NEIGHBOUR)
		return;
	/* Any owner is preempted now and then. That it was is said already. */
	if (edge->kind == EDGE_CPU) {
		buffer_truncate(explanation->text, said);
		finding->root = root;
		finding->evidence = evidence;
	}
	keep_blame(explanation, FINDING_LOCK, NULL);
	name_peer_in_cause(explanation, edge, buffer_text(&peers_doing));
	finding->culprit_pid = owner->pid;
	finding->culprit_tid = owner->tid;
	finding_set(&finding->culprit, "%s", culprit);
	/* Nobody can move a sync out from under a database's own lock. */
	if (edge->kind == EDGE_CPU || !lock_cause(&finding->key).is_queued ||
	    is_in_runtime(&finding->key))
		finding_set(&finding->advice, "%s", advice);
}

static void advise(const struct link *last, struct finding *finding)
{
	const struct culprit *owner = &last->wait.culprit;
	const char *kind = lock_kind_name(&last->wait);
	const char *advice = "Do less while it is held, or split it";

	if (owner->doubts & DOUBT_EXITED)
		advice = "Restart the process. Unlock on every way out of a thread, or use a "
			 "robust mutex";
	else if (!strcmp(kind, "malloc"))
		advice = "Allocate less, raise MALLOC_ARENA_MAX, or use jemalloc or tcmalloc";
	else if (!strcmp(kind, "gil") && owner->waited)
		advice = "Release the GIL around that call, or make it in another process";
	else if (!strcmp(kind, "gil"))
		advice = "Move that work to another process, or into code that releases the GIL";
	else if (!strcmp(kind, "row"))
		advice = "Commit sooner, or spread the updates over more rows";
	else if (last->wait.name && !strcmp(last->wait.name, "mmap_lock"))
		advice = "Map and unmap less often: reuse buffers, or raise MALLOC_MMAP_THRESHOLD_";
	else if (owner->waited && cause_of_hold(owner).reason != REASON_PREEMPTED)
		advice = "Do not hold the lock across that wait";
	finding_set(&finding->advice, "%s", advice);
}

/*
 * Many threads that each lose a little may together lose much. But a database's commits queue for
 * its log by design, and rules describe such locks.
 */
static bool is_slow(const struct group *group, const struct finding *finding,
		    const struct graph *graph)
{
	const struct reason_rule *rule = lock_cause(&group->heaviest).rule;
	bool knows_idle_time = graph->nodes.count;

	if (group->long_waits.total_ns >= (double)group->total_ns / 2)
		return true;
	return group->total_ns >= window_length_ns(graph->asked->window) / CROWD_DIVISOR &&
	       (finding->busy_share >= CROWD_BUSY_SHARE || !knows_idle_time) &&
	       !(rule && rule->description && rule->is_queued && !is_in_runtime(&group->heaviest));
}

/* A runtime's lock goes by the function that asked for it, so its owner tells that two are one. */
static uint64_t root_of(const struct link *last)
{
	const struct culprit *owner = &last->wait.culprit;
	const struct frame *place = stack_application_frame(stack_resolved(owner->stack));

	if (!is_in_runtime(&last->wait) || !place || last->owner_ns < last->total_ns / 2 ||
	    cause_is_gil(lock_cause(&last->wait)))
		return last->wait.address;
	return frame_hash_function(place) + owner->tid;
}

/*
 * Writes "3 threads waited 1.20 s for cache_lock, held by ...". The first link is made up,
 * to stand for all waiters of the lock. The rest of the chain is the owner's.
 */
static void describe_group(const void *context, const struct group *group, struct finding *finding,
			   struct buffer *text)
{
	const struct search *search = context;
	const struct chains *chains = search->chains;
	struct link link = { .wait = group->heaviest,
			     .total_ns = group->total_ns,
			     .owner_ns = group->culprit_ns,
			     .is_open = is_still_waiting(chains, group) };

	link.wait.culprit = group->culprit;
	if (group->name) {
		link.wait.name = group->name;
		link.wait.own = group->own;
	}
	finding->view = &lock_view;
	finding->grouping = "lock";
	finding->kind = FINDING_LOCK;
	finding->least_share = LEAST_SHARE;

	if (link.wait.kind == LOCK_GOROUTINE) {
		goroutines_describe(search->graph, group, finding, text);
		return;
	}

	struct explanation explanation = symptoms_begin(search->graph, group, finding, text);
	const struct link *last = add_path(chains, &link, finding);

	if (is_slow(group, finding, search->graph))
		finding->evidence = EVIDENCE_SLOW;
	/* The locks on the way to the last are its symptoms. */
	finding->root = root_of(last);
	buffer_puts(text, "for ");
	chains_describe(chains, &link, text);
	advise(last, finding);
	if (last->wait.culprit.context)
		follow_owner(&explanation, &last->wait.culprit);
	if (is_in_runtime(&link.wait) && finding->kind == FINDING_LOCK && finding->culprit &&
	    !finding->cause)
		finding_set(&finding->cause, "%s, which %s holds", finding->object,
			    finding->culprit);
}

static void add_deadlock(const struct survey *survey, const struct chains *chains,
			 const struct graph *graph, const struct link *first)
{
	struct finding finding = { .kind = FINDING_DEADLOCK,
				   .view = &lock_view,
				   .grouping = "lock",
				   .key = first->wait,
				   .share = 1,
				   .busy_share = 1 };
	scoped_buffer struct buffer text = { 0 };
	const struct link *link = first;
	bool any_is_chosen = false;

	/*
	 * The walk is bounded, because a damaged recording may claim a cycle that does not close.
	 */
	for (size_t left = chains->by_thread.count; left && link; left--) {
		finding.total_ns += link->total_ns;
		vector_push(&finding.victims,
			    (struct victim){ key_party(&link->wait), link->total_ns });
		any_is_chosen |= is_chosen(survey, &link->wait);
		link = chains_follow(chains, link);
		if (link == first)
			break;
	}
	if (!any_is_chosen) {
		vector_free(&finding.victims);
		return;
	}
	symptoms_measure(graph, &finding);
	add_path(chains, first, &finding);
	finding_set(&finding.advice,
		    "Restart the process, and make all threads take these locks in one order");
	buffer_printf(&text, "Deadlock: %s (tid %" PRIu32 ") %s for ", first->wait.comm,
		      first->wait.tid, first->is_open ? "waits" : "waited");
	chains_describe(chains, first, &text);
	findings_add(survey->asked->findings, finding, &text);
}

struct entry_observer lock_survey_observer(struct survey *survey)
{
	return (struct entry_observer){ .visit = see_wait, .context = survey };
}

void lock_survey_finish(struct survey *survey, const struct chains *chains,
			const struct graph *graph)
{
	map_for_each(const struct link, link, &chains->by_thread) {
		if (!link->cycle)
			continue;

		struct group_key key = group_key_of(&link->wait);
		struct group *group = map_find(&survey->groups, &key, sizeof(key));

		/*
		 * The locks of a deadlock make no findings of their own. The cycle is reported
		 * once, from its lowest tid.
		 */
		if (group)
			group->is_reported = true;
		if (link->cycle == link->wait.tid)
			add_deadlock(survey, chains, graph, link);
	}
	survey_finish(survey, describe_group, &(struct search){ .chains = chains, .graph = graph });
}

static bool is_at_same_lock(const struct key *known, const struct key *hidden)
{
	return !strcmp(known->process, hidden->process) &&
	       lock_cause(known).rule == offcpu_cause(hidden).rule &&
	       lock_has_same_caller(known->stack, hidden->stack);
}

void lock_adopt_hidden_waits(struct findings *findings, size_t first)
{
	for (size_t i = first; i < findings->list.count; i++) {
		struct finding *hidden = &findings->list.items[i];

		if (hidden->view != &offcpu_view || hidden->key.hint != HINT_PARKED ||
		    offcpu_cause(&hidden->key).reason != REASON_LOCK)
			continue;
		vector_for_each(known, &findings->list) {
			if (known->view != &lock_view || !known->root ||
			    !is_at_same_lock(&known->key, &hidden->key))
				continue;
			/* The finding that knows the owner is to lead. */
			known->evidence = MAX(known->evidence, hidden->evidence);
			hidden->evidence = EVIDENCE_NONE;
			finding_copy(&hidden->object, NULL);
			hidden->root = known->root;
			break;
		}
	}
}
