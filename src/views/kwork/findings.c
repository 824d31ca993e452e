/* The handlers that took much of a CPU. */
#include "views/kwork/findings.h"

#include <inttypes.h>
#include <string.h>

#include "causes/symptoms.h"
#include "entries/cpu.h"
#include "entries/kwork.h"
#include "report/survey.h"
#include "views/list.h"

/* Of one CPU. A server at a moderate load spends less in the network's softirqs. */
#define LEAST_DIVISOR 5
/* A target that loses less of a window is not held up by them. */
#define TARGET_DIVISOR 10
/* A burst that chanced on fewer runs says too little of the time between bursts. */
#define LEAST_OBSERVED_RUNS 8

/* A handler on one CPU. */
struct cpu_share {
	uint64_t self_ns, observed;
	bool is_scaled;
};

struct search {
	struct survey survey;
	struct map by_cpu;   /* from a group and a CPU to its struct cpu_share */
	struct group *timer; /* the handler of the CPUs' timers; or NULL */
	uint64_t timer_runs;
};

/* A handler is one group, on whichever CPUs it ran. */
static void see_handler(void *context, const struct key *handler, const struct stats *stats)
{
	struct search *search = context;
	const struct view_query *asked = search->survey.asked;
	struct group_key key = { .identity = (uintptr_t)handler->name, .kind = handler->kind };

	if (!handler->name || !survey_keeps(&search->survey, handler) ||
	    !selection_keeps(&display_read(asked->display, &kwork_view)->selection, handler))
		return;

	struct group *group =
		survey_add(&search->survey, key, handler, kwork_stats_of(stats)->self_ns);
	uint64_t place[] = { (uintptr_t)group, handler->cpu };
	struct cpu_share *share =
		map_obtain(&search->by_cpu, place, sizeof(place), sizeof(*share), NULL);

	group->is_estimated |= stats->sampled;
	share->self_ns += kwork_stats_of(stats)->self_ns;
	share->observed += kwork_stats_of(stats)->observed;
	share->is_scaled |= stats->sampled;
	if (!strcmp(handler->name, "local_timer") || !strcmp(handler->name, "arch_timer")) {
		search->timer = group;
		search->timer_runs += stats->count;
	}
}

/* pxtop's own samples are no finding. */
static void discount_sampling(struct search *search)
{
	const struct view_query *asked = search->survey.asked;
	uint64_t own_runs = cpu_count_interrupts(
		&dataset_read(asked->dataset, &cpu_view)->aggregator.history, asked->window);

	if (!search->timer_runs || !own_runs)
		return;

	double own_share = MIN((double)own_runs / (double)search->timer_runs, 1);

	search->timer->total_ns = (uint64_t)((double)search->timer->total_ns * (1 - own_share));
	search->timer->is_estimated = true;
}

/* On many CPUs, a little on each adds up to much, and holds nobody up. */
static void keep_heavy_handlers(struct search *search)
{
	uint64_t least_ns = window_length_ns(search->survey.asked->window) / LEAST_DIVISOR;

	map_for_each(struct group, group, &search->survey.groups)
		group->is_reported = true;
	map_for_each(const struct cpu_share, share, &search->by_cpu) {
		struct group *group = *(struct group *const *)map_key(share);

		if (share->self_ns >= least_ns / 2 && group->total_ns >= least_ns &&
		    (!share->is_scaled || share->observed >= LEAST_OBSERVED_RUNS))
			group->is_reported = false;
	}
	map_clear(&search->by_cpu);
}

/* Appends the threads that interrupts took much from. Returns whether any lost much in any way. */
static bool find_victims(const struct graph *graph, victim_list *victims)
{
	uint64_t least_ns = window_length_ns(graph->asked->window) / TARGET_DIVISOR, lost_ns = 0;

	map_for_each(const struct node, node, &graph->nodes) {
		if (node->is_outside)
			continue;
		if (node->interrupted_ns >= least_ns)
			vector_push(victims, (struct victim){ node->thread, node->interrupted_ns });
		lost_ns += node->interrupted_ns;
		for_each_edge(edge, node) lost_ns += edge->kind == EDGE_CPU ? edge->total_ns : 0;
	}
	return lost_ns >= least_ns;
}

static void describe_group(const void *context, const struct group *group, struct finding *finding,
			   struct buffer *text)
{
	const struct graph *graph = context;
	const char *kind = kind_name(kwork_view.kinds, group->heaviest.kind);

	finding->kind = FINDING_INTERRUPT;
	finding->view = &kwork_view;
	finding->grouping = "name";
	finding->share = ratio(group->total_ns, window_length_ns(graph->asked->window));
	finding_set(&finding->object, "CPU %" PRIu32, group->heaviest.cpu);
	finding_set(&finding->culprit, "%s %s", kind, group->heaviest.name);
	finding_set(
		&finding->advice,
		"Lower its rate, or move it to other CPUs with /proc/irq/*/smp_affinity or RPS");
	buffer_printf(text, "The %s took %s%s, or %.0f%% of one CPU", finding->culprit,
		      group->is_estimated ? "~" : "", format_duration(group->total_ns).text,
		      100 * finding->share);
	finding->victims.count = 0;
	find_victims(graph, &finding->victims);
	if (finding->victims.count) {
		const struct party *first = &finding->victims.items[0].thread;

		symptoms_measure(graph, finding);
		memcpy(finding->key.process, first->process, COMM_SIZE);
		buffer_printf(text,
			      ". Interrupts took %.0f%% of the time of %s (tid %" PRIu32 ")%s",
			      percent(finding->share), first->comm, first->tid,
			      finding->victims.count > 1 ? " and others" : "");
	}
	finding_add_hop(finding, finding->culprit, 0, "it ran for %s, most on %s",
			format_duration(group->total_ns).text, finding->object);
}

/* A wait for a CPU that interrupts had is a symptom of the handler that has now been named. */
static void drop_symptoms(struct findings *findings)
{
	size_t kept = 0;

	vector_for_each(finding, &findings->list) {
		if (finding->kind == FINDING_INTERRUPT && finding->view != &kwork_view)
			finding_free(finding);
		else
			findings->list.items[kept++] = *finding;
	}
	findings->list.count = kept;
}

void kwork_find(const struct graph *graph)
{
	const struct view_query *asked = graph->asked;
	struct search search = { .survey.asked = asked };
	victim_list victims = { 0 };
	bool is_target_unharmed = (graph->waits->capabilities & CAN_SEE_INTERRUPTS) &&
				  !(graph->waits->capabilities & SEES_WHOLE_MACHINE) &&
				  !find_victims(graph, &victims);

	vector_free(&victims);
	if (is_target_unharmed)
		return;
	history_visit(dataset_history(asked->dataset, &kwork_view), asked->window, see_handler,
		      &search);
	discount_sampling(&search);
	keep_heavy_handlers(&search);

	size_t earlier = asked->findings->list.count;

	survey_finish(&search.survey, describe_group, graph);
	if (asked->findings->list.count > earlier)
		drop_symptoms(asked->findings);
}
