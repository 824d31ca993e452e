/* Explains time on a run queue by who had the CPU: a quota, a neighbour, or the program itself. */
#include <inttypes.h>
#include <string.h>

#include "causes/explain.h"

#define LEAST_SHARE 0.25
#define THROTTLED_SHARE 0.1 /* of the periods */
/* A quota is the cause only if it throttled for this much of the time that a thread queued. */
#define EXPLAINING_SHARE 0.3
#define FULL_SHARE 0.85
#define NOTABLE_SHARE 0.15 /* of the CPUs */
#define INTERRUPTED_SHARE 0.4
#define UNSEEN_TASKS "tasks outside pxtop's pid namespace, or too brief to see"
#define INTERRUPT_ADVICE "Find the interrupt in the kwork view, and move it to another CPU"

struct rival_sum {
	struct party heaviest;
	uint32_t kind;
	uint64_t running_ns, thread_ns, heaviest_ns, covered_ns;
};

/* The CPUs on which a process queued. */
struct cpus {
	const struct fact *fact;
	uint64_t covered_ns, values[FACT_VALUES];
	struct rival_sum own, neighbour;
	uint64_t neighbours_ns; /* of all of them */
};

static bool explain_quota(struct explanation *explanation, const struct edge *edge)
{
	double queued =
		ratio(edge->total_ns, graph_life_ns(explanation->graph, edge->node->thread.tid));
	const struct fact_sums *worst = NULL;
	double worst_share = 0;

	for_each_fact(sums, explanation->graph, FACT_QUOTA)
	{
		double share = ratio(sums->values[QUOTA_THROTTLED_NS], sums->covered_ns);

		if (is_about(explanation, edge, fact_of(sums)) && share > worst_share &&
		    ratio(sums->values[QUOTA_THROTTLED_PERIODS], sums->values[QUOTA_PERIODS]) >=
			    THROTTLED_SHARE) {
			worst = sums;
			worst_share = share;
		}
	}
	if (!worst || worst_share < queued * EXPLAINING_SHARE)
		return false;

	const struct fact *quota = fact_of(worst);
	scoped_free char *cgroup = must_asprintf("cgroup %s", or_empty(quota->name));

	buffer_printf(explanation->text, "for a CPU, throttled by the quota of %s: %s in every %s",
		      cgroup, format_round_duration(quota->limit).text,
		      format_round_duration(quota->period).text);
	blame(explanation, FINDING_QUOTA, or_empty(quota->file), cgroup);
	note_evidence(explanation, EVIDENCE_CULPRIT);
	if (!explanation->finding->object)
		finding_set(&explanation->finding->object, "%s", or_empty(quota->file));
	finding_add_hop(explanation->finding, cgroup, 0,
			"throttled in %" PRIu64 " of %" PRIu64 " periods, for %s in %s",
			worst->values[QUOTA_THROTTLED_PERIODS], worst->values[QUOTA_PERIODS],
			format_duration(worst->values[QUOTA_THROTTLED_NS]).text,
			format_duration(worst->covered_ns).text);
	finding_set(&explanation->finding->advice, "Raise the quota in %s", or_empty(quota->file));
	return true;
}

static void add_rival(struct rival_sum *sum, const struct fact_sums *sums)
{
	sum->kind = fact_of(sums)->detail;
	sum->running_ns += sums->values[RIVAL_RUNNING_NS];
	sum->thread_ns += sums->values[RIVAL_THREAD_NS];
	sum->covered_ns += sums->covered_ns;
	if (sums->values[RIVAL_RUNNING_NS] >= sum->heaviest_ns) {
		sum->heaviest = fact_of(sums)->other;
		sum->heaviest_ns = sums->values[RIVAL_RUNNING_NS];
	}
}

static void find_rivals(const struct graph *graph, struct cpus *cpus)
{
	struct map by_name = { 0 };

	for_each_fact(sums, graph, FACT_RIVAL)
	{
		const struct fact *fact = fact_of(sums);

		if (fact->subject.pid != cpus->fact->subject.pid)
			continue;
		if (fact->detail == RIVAL_OWN)
			add_rival(&cpus->own, sums);
		else
			add_rival(map_obtain(&by_name, fact->other.process, COMM_SIZE,
					     sizeof(struct rival_sum), NULL),
				  sums);
	}
	map_for_each(const struct rival_sum, rival, &by_name) {
		cpus->neighbours_ns += rival->running_ns;
		if (rival->running_ns > cpus->neighbour.running_ns)
			cpus->neighbour = *rival;
	}
	map_clear(&by_name);
}

/* They are those of the victim that was measured for longest. */
static bool find_cpus(const struct explanation *explanation, const struct edge *edge,
		      struct cpus *cpus)
{
	uint64_t longest_ns = 0;

	for_each_fact(sums, explanation->graph, FACT_CPUS)
	{
		if (sums->covered_ns > longest_ns && is_about(explanation, edge, fact_of(sums))) {
			cpus->fact = fact_of(sums);
			longest_ns = sums->covered_ns;
		}
	}
	if (!cpus->fact)
		return false;
	for_each_fact(sums, explanation->graph, FACT_CPUS)
	{
		if (fact_of(sums)->subject.pid != cpus->fact->subject.pid)
			continue;
		cpus->covered_ns += sums->covered_ns;
		for (size_t i = 0; i < FACT_VALUES; i++)
			cpus->values[i] += sums->values[i];
	}
	find_rivals(explanation->graph, cpus);
	return true;
}

static double share_of_cpus(const struct cpus *cpus, uint64_t time_ns)
{
	return ratio(time_ns, cpus->values[CPUS_CAPACITY_NS]);
}

static bool is_pinned(const struct cpus *cpus)
{
	return cpus->fact->limit < cpus->fact->period;
}

/* Appends "for CPU 1, the only one it may use". */
static void say_cpus(struct explanation *explanation, const struct cpus *cpus)
{
	const char *allowed = or_empty(cpus->fact->name);

	if (!is_pinned(cpus))
		buffer_puts(explanation->text, "for a CPU");
	else if (cpus->fact->limit == 1)
		buffer_printf(explanation->text, "for CPU %s, the only one it may use", allowed);
	else
		buffer_printf(explanation->text, "for CPUs %s, the only ones it may use", allowed);
}

static uint64_t threads_of(const struct rival_sum *rival)
{
	return MAX((uint64_t)(ratio(rival->thread_ns, rival->covered_ns) + 0.5), 1);
}

static void explain_neighbour(struct explanation *explanation, const struct cpus *cpus,
			      const char *name)
{
	const struct rival_sum *rival = &cpus->neighbour;
	bool is_softirq = starts_with(rival->heaviest.process, "ksoftirqd/") ||
			  starts_with(rival->heaviest.process, "irq/");
	struct buffer *text = explanation->text;

	buffer_puts(text, ", while ");
	if (threads_of(rival) > 1 && rival->kind != RIVAL_CHILDREN) {
		buffer_printf(text, "%" PRIu64 " %s tasks (pid %" PRIu32 " and others) take",
			      threads_of(rival), rival->heaviest.process, rival->heaviest.pid);
	} else {
		say_process(&rival->heaviest, text);
		buffer_puts(text,
			    rival->kind == RIVAL_CHILDREN ? " and its children take" : " takes");
	}
	buffer_printf(text, " %.0f%% of %s", percent(share_of_cpus(cpus, rival->running_ns)), name);
	blame_process(explanation, is_softirq ? FINDING_INTERRUPT : FINDING_NEIGHBOUR,
		      &rival->heaviest);
	finding_add_hop(explanation->finding, rival->heaviest.process, rival->heaviest.pid,
			"it and its namesakes ran there for %s; all neighbours, for %s",
			format_duration(rival->running_ns).text,
			format_duration(cpus->neighbours_ns).text);
	if (is_softirq)
		finding_set(&explanation->finding->advice, "%s", INTERRUPT_ADVICE);
	else
		finding_set(&explanation->finding->advice,
			    "Move %s to other CPUs, or lower its priority: renice 19 -p %" PRIu32,
			    rival->heaviest.process, rival->heaviest.pid);
}

static void explain_saturation(struct explanation *explanation, const struct edge *edge,
			       const struct cpus *cpus, const char *name)
{
	const struct party *who = &edge->node->thread;
	struct function_poll poll = { 0 };
	scoped_buffer struct buffer functions = { 0 };

	buffer_printf(explanation->text, ", since %" PRIu64 " of its own threads take %.0f%% of %s",
		      threads_of(&cpus->own), percent(share_of_cpus(cpus, cpus->own.running_ns)),
		      name);
	graph_poll_runs(explanation->graph, who->pid, &poll);
	if (function_poll_describe(&poll, &functions))
		buffer_printf(explanation->text, ", in %s", functions.bytes);
	function_poll_clear(&poll);
	finding_set(&explanation->finding->advice,
		    "Run fewer threads, do less in each, or add CPUs");
}

static void explain_affinity(struct explanation *explanation, const struct edge *edge,
			     const struct cpus *cpus, const char *name)
{
	struct finding *finding = explanation->finding;

	if (finding->kind == FINDING_SATURATION)
		finding_set(&finding->cause, "being pinned to %s, while other CPUs are idle", name);
	finding_set(&finding->advice,
		    "Other CPUs are idle, so let it use them: taskset -apc 0-%" PRIu64 " %" PRIu32
		    ", or widen its cpuset",
		    cpus->fact->period - 1, edge->node->thread.pid);
}

static void explain_rivals(struct explanation *explanation, const struct edge *edge,
			   const struct cpus *cpus)
{
	const char *list = or_empty(cpus->fact->device);
	scoped_free char *name = must_asprintf("CPU%s %s", strpbrk(list, ",-") ? "s" : "", list);
	double busy = share_of_cpus(cpus, cpus->values[CPUS_BUSY_NS]);
	double interrupted = share_of_cpus(cpus, cpus->values[CPUS_INTERRUPTED_NS]);
	double neighbours = share_of_cpus(cpus, cpus->neighbours_ns);
	double own = share_of_cpus(cpus, cpus->own.running_ns);
	/* One thread does not compete with itself. */
	double own_rivals = own * (1 - 1 / (double)threads_of(&cpus->own));
	double spare_cpus = ratio(cpus->values[CPUS_SPARE_NS], cpus->covered_ns);
	double unseen = busy - own - neighbours - interrupted;
	struct finding *finding = explanation->finding;
	scoped_buffer struct buffer rest = { 0 };

	say_cpus(explanation, cpus);
	if (!finding->object)
		finding_set(&finding->object, "%s", name);
	if (percent(unseen) >= 1)
		buffer_printf(&rest, ", %.0f%% in " UNSEEN_TASKS, percent(unseen));
	finding_add_hop(
		finding, name, 0,
		"%.0f%% busy: %.0f%% its own, %.0f%% its neighbours', %.0f%% in interrupts%s",
		percent(busy), percent(own), percent(neighbours), percent(interrupted),
		buffer_text(&rest));
	if (interrupted >= MAX(MAX(own_rivals, neighbours), MAX(unseen, INTERRUPTED_SHARE))) {
		buffer_printf(explanation->text, ", while interrupts take %.0f%% of %s",
			      percent(interrupted), name);
		finding->kind = FINDING_INTERRUPT;
		finding_set(&finding->advice, "%s", INTERRUPT_ADVICE);
	} else if (neighbours >= MAX(own_rivals, MAX(unseen, NOTABLE_SHARE))) {
		explain_neighbour(explanation, cpus, name);
		if (busy >= FULL_SHARE)
			note_evidence(explanation, EVIDENCE_CULPRIT);
	} else if (unseen >= MAX(own_rivals, NOTABLE_SHARE)) {
		buffer_printf(explanation->text, ", while " UNSEEN_TASKS ", take %.0f%% of %s",
			      percent(unseen), name);
		finding->kind = FINDING_NEIGHBOUR;
		finding_set(&finding->cause, UNSEEN_TASKS ", which %s %s",
			    in_tense(explanation->graph, "take", "took"), name);
		finding_set(&finding->advice, "Run pxtop on the host, outside any container");
	} else if (own_rivals >= NOTABLE_SHARE) {
		explain_saturation(explanation, edge, cpus, name);
	}
	/* All who queue for the same CPUs have one cause. */
	blame(explanation, finding->kind, name, NULL);
	if (is_pinned(cpus) && spare_cpus >= 0.5)
		explain_affinity(explanation, edge, cpus, name);
}

void explain_cpu(struct explanation *explanation, const struct edge *edge)
{
	struct cpus cpus = { 0 };

	require_share(explanation, LEAST_SHARE);
	if (explain_quota(explanation, edge))
		return;
	blame(explanation, FINDING_SATURATION, "CPUs", NULL);
	finding_set(&explanation->finding->advice,
		    "See who else runs: pxtop cpu --group-by process");
	if (find_cpus(explanation, edge, &cpus))
		explain_rivals(explanation, edge, &cpus);
	else
		buffer_puts(explanation->text, "for a CPU");
}
