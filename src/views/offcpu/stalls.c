/* Picks the unusual waits and turns of each tick, and has them explained. */
#include "views/offcpu/stalls.h"

#include <string.h>

#include "entries/offcpu.h"
#include "views/list.h"
#include "views/offcpu/excerpt.h"
#include "views/offcpu/findings.h"

/* The victims of one stall go on within this of each other, perhaps in different ticks. */
#define SETTLE_NS (150 * NS_PER_MS)
/* The log reaches this far before the latest tick. Of a longer stall, it explains only the end. */
#define LOGGED_NS (3 * NS_PER_SECOND)
#define PENDING_NS (30 * NS_PER_SECOND)
#define EXPLAINED_PER_TICK 4

void stalls_connect(struct view_data *data)
{
	data->aggregator.log.is_on = !data->is_partial;
	dataset_view(data->dataset, &lock_view)->aggregator.log.is_on = !data->is_partial;
}

/* Each attempt at such a wait is short, so the aggregator has not logged it. */
static void log_retried_waits(struct aggregator *aggregator, const struct tick *tick)
{
	map_for_each(const struct open_wait, wait, &aggregator->history.open_waits) {
		if (wait->first_start_ns && !wait->timed_out && wait->end_ns > tick->start_ns &&
		    wait->end_ns <= tick->end_ns)
			event_log_add_wait(&aggregator->log, *wait);
	}
}

/* Facts about processes outside the target are logged as they are seen, and turns.c has the turns.
 */
static void log_facts(struct event_log *log, const struct tick *tick)
{
	map_for_each(const struct fact_sums, sums, &tick->facts) {
		uint32_t kind = fact_of(sums)->kind;

		if (kind != FACT_ACTIVITY && kind != FACT_OUTSIDER && kind != FACT_LONG_TURNS)
			event_log_add_fact(log, fact_of(sums), *sums, tick_window(tick));
	}
}

/* Returns how many of the log's waits it has yet to see, since their stacks may await names. */
static size_t gather_waits(struct stall_search *search, const struct graph *graph,
			   const struct event_log *log, uint64_t until_ns)
{
	size_t next = search->seen_waits;

	for (; next < log->waits.count; next++) {
		const struct open_wait *wait = &log->waits.items[next];
		struct party thread = key_party(&wait->key);
		struct episode episode;

		if (wait->end_ns > until_ns && key_is_pending(&wait->key))
			break;
		if (episode_of_wait(graph, wait, usual_is_server(&search->usual, &thread),
				    &episode))
			vector_push(&search->episodes, episode);
	}
	return log->waits.count - next;
}

/* Returns how many of the log's runs it has yet to see. */
static size_t gather_turns(struct stall_search *search, const struct event_log *log,
			   uint64_t until_ns)
{
	size_t next = search->seen_runs;

	for (; next < log->runs.count && log->runs.items[next].window.end_ns <= until_ns; next++)
		turns_see_run(&search->turns, &log->runs.items[next], &search->episodes);
	turns_end_silent(&search->turns, until_ns - MIN(until_ns, SETTLE_NS), &search->episodes);
	return log->runs.count - next;
}

static uint64_t length_of(const struct episode *episode)
{
	return window_length_ns(episode->window);
}

static bool may_be_stall(const struct stall_search *search, const struct episode *episode)
{
	uint64_t usual_ns;

	return usual_judge(&search->usual, &episode->place, length_of(episode), false, &usual_ns) !=
	       JUDGED_ORDINARY;
}

/* Those that queued at the same place belong to the stall, however late they came. */
static bool is_part_of(const struct stall_search *search, const struct episode *episode,
		       const struct episode *longest)
{
	uint64_t overlap_ns = window_overlap_ns(episode->window, longest->window);

	if (!memcmp(&episode->place, &longest->place, sizeof(episode->place)))
		return overlap_ns;
	return overlap_ns >= length_of(longest) / 2 && may_be_stall(search, episode);
}

/* Moves the episodes of the longest one's stall to `parts`, and returns its threads. */
static struct map take_stall(struct stall_search *search, struct episode longest,
			     episode_list *parts)
{
	struct map stalled = { 0 };
	size_t kept = 0;

	vector_for_each(episode, &search->episodes) {
		if (!is_part_of(search, episode, &longest)) {
			search->episodes.items[kept++] = *episode;
			continue;
		}

		struct stalled_thread *thread = map_obtain(&stalled, &episode->thread.tid,
							   sizeof(uint32_t), sizeof(*thread), NULL);

		vector_push(parts, *episode);
		if (length_of(episode) > thread->length_ns)
			*thread = (struct stalled_thread){ .length_ns = length_of(episode),
							   .is_turn = episode->place.kind ==
								      PLACE_OF_TURNS };
	}
	search->episodes.count = kept;
	return stalled;
}

/* The longest of the episodes that are of the finding's victims, or NULL. */
static const struct episode *longest_of(const struct finding *finding, const episode_list *parts)
{
	const struct episode *longest = NULL;

	vector_for_each(part, parts) {
		vector_for_each(victim, &finding->victims) {
			if (victim->thread.tid == part->thread.tid &&
			    (!longest || length_of(part) > length_of(longest)))
				longest = part;
		}
	}
	return longest;
}

/* A server's long turn is told already, where its clients' waits have led to it. */
static bool is_blamed_by_another(const struct findings *findings, const struct finding *finding)
{
	vector_for_each(other, &findings->list) {
		if (other != finding && other->key.pid != finding->key.pid &&
		    other->culprit_pid == finding->key.pid && finding->kind == FINDING_LOOP)
			return true;
	}
	return false;
}

static void add_pending(struct stall_search *search, const struct dataset *dataset,
			const struct finding *finding, const struct episode *longest)
{
	struct pending_stall stall = { .finding = finding_clone(finding),
				       .place = longest->place,
				       .length_ns = length_of(longest) };

	stall.finding.is_stall = true;
	/* A dated finding keeps no stack. */
	if (finding->view != &lock_view)
		stall.finding.grouping = "thread";
	vector_push(
		&stall.finding.occurrences,
		(struct occurrence){ .time_ns = longest->window.start_ns,
				     .wall_ns = dataset_wall_ns(dataset, longest->window.start_ns),
				     .length_ns = length_of(longest),
				     .total_ns = finding->total_ns });
	vector_push(&search->pending, stall);
}

/* A thread's short waits beside its stall may make a finding too, which is not of the stall. */
static bool explains(const struct finding *finding, const struct episode *longest)
{
	return longest && finding->total_ns >= length_of(longest) / 3;
}

static bool leads_to(const struct finding *finding, const struct party *thread)
{
	vector_for_each(hop, &finding->path) {
		if (!strcmp(hop->name, thread->process))
			return true;
	}
	return !strcmp(finding->key.process, thread->process);
}

/* All of a database's sessions and clients queue behind one slow sync of its log. */
static bool is_behind_tail_of_disk(const struct stall_search *search, const struct finding *finding,
				   const struct episode *stall)
{
	uint64_t behind_ns = 0;

	vector_for_each(other, &search->episodes) {
		if (usual_is_tail_of_disk(&search->usual, other) &&
		    leads_to(finding, &other->thread))
			behind_ns += window_overlap_ns(other->window, stall->window);
	}
	return length_of(stall) < LEAST_STALL_ON_DISK_NS &&
	       (behind_ns >= length_of(stall) / 2 ||
		(finding->kind == FINDING_DISK && stall->place.kind == EDGE_PEER));
}

static void explain_stall(struct stall_search *search, const struct dataset *dataset,
			  struct episode longest)
{
	struct findings findings = { 0 };
	episode_list parts = { 0 };
	struct map stalled = take_stall(search, longest, &parts);
	const struct episode *explained = NULL;

	excerpt_explain(dataset, longest.window, &stalled, &findings);
	vector_for_each(finding, &findings.list) {
		const struct episode *own = longest_of(finding, &parts);

		/* Of two causes of one wait, the heavier comes first. */
		if (own == explained || !explains(finding, own) ||
		    is_blamed_by_another(&findings, finding) ||
		    is_behind_tail_of_disk(search, finding, own))
			continue;
		add_pending(search, dataset, finding, own);
		explained = own;
	}
	findings_free(&findings);
	vector_free(&parts);
	map_clear(&stalled);
}

static const struct episode *find_longest_stall(const struct stall_search *search,
						uint64_t settled_ns)
{
	const struct episode *longest = NULL;

	vector_for_each(episode, &search->episodes) {
		if (episode->window.end_ns <= settled_ns &&
		    (!longest || length_of(episode) > length_of(longest)) &&
		    may_be_stall(search, episode))
			longest = episode;
	}
	return longest;
}

static void explain_stalls(struct stall_search *search, const struct dataset *dataset,
			   uint64_t settled_ns)
{
	size_t kept = 0;

	for (size_t i = 0; i < EXPLAINED_PER_TICK; i++) {
		const struct episode *longest = find_longest_stall(search, settled_ns);

		if (longest)
			explain_stall(search, dataset, *longest);
		else
			break;
	}
	vector_for_each(episode, &search->episodes) {
		if (episode->window.end_ns > settled_ns - SETTLE_NS)
			search->episodes.items[kept++] = *episode;
	}
	search->episodes.count = kept;
}

static void judge_pending(struct stall_search *search, struct dataset *dataset, bool is_last)
{
	size_t kept = 0;

	vector_for_each(stall, &search->pending) {
		uint64_t age_ns =
			dataset->time_ns - finding_last_occurrence(&stall->finding)->time_ns;
		enum judgement judgement =
			usual_judge(&search->usual, &stall->place, stall->length_ns,
				    is_last || age_ns > PENDING_NS, &stall->finding.usual_ns);

		if (judgement == JUDGED_TOO_SOON)
			search->pending.items[kept++] = *stall;
		else if (judgement == JUDGED_STALL)
			finding_log_add(&dataset->findings, stall->finding);
		else
			finding_free(&stall->finding);
	}
	search->pending.count = kept;
	dataset->has_unjudged_stalls = kept;
}

void stalls_find(struct view_data *data, bool is_last)
{
	struct stall_search *search = data->state;
	struct aggregator *waits = &data->aggregator;
	struct aggregator *locks = &dataset_view(data->dataset, &lock_view)->aggregator;
	struct view_query asked = { .dataset = data->dataset };
	struct graph graph = offcpu_begin_graph(&asked);

	if (!waits->history.ticks.count)
		return;

	const struct tick *tick = &waits->history.ticks.items[waits->history.ticks.count - 1];
	uint64_t until_ns = is_last ? UINT64_MAX : tick->end_ns;
	size_t known = search->episodes.count;

	log_retried_waits(waits, tick);
	log_retried_waits(locks, tick);
	log_facts(&waits->log, tick);
	usual_learn_tick(&search->usual, &graph, tick);

	size_t unseen_waits = gather_waits(search, &graph, &waits->log, until_ns);
	size_t unseen_runs = gather_turns(search, &waits->log, until_ns);

	for (size_t i = known; i < search->episodes.count; i++)
		usual_learn_episode(&search->usual, &search->episodes.items[i]);
	explain_stalls(search, data->dataset, until_ns - SETTLE_NS);
	judge_pending(search, data->dataset, is_last);

	uint64_t stale_ns = tick->start_ns - MIN(tick->start_ns, LOGGED_NS);

	event_log_forget(&waits->log, stale_ns);
	event_log_forget(&locks->log, stale_ns);
	search->seen_waits = waits->log.waits.count - MIN(waits->log.waits.count, unseen_waits);
	search->seen_runs = waits->log.runs.count - MIN(waits->log.runs.count, unseen_runs);
}

void stalls_clear(struct view_data *data)
{
	struct stall_search *search = data->state;

	usual_clear(&search->usual);
	turns_clear(&search->turns);
	vector_free(&search->episodes);
	vector_for_each(stall, &search->pending)
		finding_free(&stall->finding);
	vector_free(&search->pending);
}
