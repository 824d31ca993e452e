/* Sums the facts about peers. */
#include "causes/other_ends.h"

#include <string.h>

#define MAIN_THREAD_DIVISOR 3

/* With a `peer` of 0, it is for all of them. */
struct end_key {
	uint64_t object;
	uint32_t pid, peer;
};

struct end {
	struct party who;
	uint64_t total_ns, process_ns, thread_ns;
};

static struct end *obtain_end(struct map *ends, const struct fact *fact, uint32_t peer)
{
	struct end_key key = { .object = wait_object_end_identity(fact->object),
			       .pid = fact->subject.pid,
			       .peer = peer };

	return map_obtain(ends, &key, sizeof(key), sizeof(struct end), NULL);
}

void other_ends_index(struct graph *graph)
{
	struct map processes = { 0 };

	for_each_fact(sums, graph, FACT_PEER)
	{
		const struct fact *fact = fact_of(sums);
		struct end *process = obtain_end(&processes, fact, fact->other.pid);
		struct end *all = obtain_end(&graph->other_ends, fact, 0);

		if (!process->who.pid ||
		    (fact->other.tid && sums->covered_ns > process->thread_ns)) {
			process->who = fact->other;
			process->thread_ns = fact->other.tid ? sums->covered_ns : 0;
		}
		process->process_ns += sums->covered_ns;
		process->total_ns = all->total_ns + sums->covered_ns;
		if (process->process_ns >= all->process_ns)
			*all = *process;
		else
			all->total_ns = process->total_ns;
	}
	map_clear(&processes);
}

/* A waker comes with only its thread's name. */
static struct party name_process(const struct graph *graph, struct party who)
{
	const struct node *known = graph_process(graph, who.pid);

	if (known)
		memcpy(who.process, known->thread.process, COMM_SIZE);
	else if (!who.process[0])
		memcpy(who.process, who.comm, COMM_SIZE);
	return who;
}

struct awaited_process find_peer(const struct graph *graph, const struct edge *edge)
{
	const struct party *waiter = &edge->node->thread;
	struct end_key key = { .object = wait_object_end_identity(edge->heaviest.object),
			       .pid = waiter->pid };
	const struct end *end = map_find(&graph->other_ends, &key, sizeof(key));

	if (!end)
		return (struct awaited_process){ 0 };

	struct awaited_process peer = { .who = name_process(graph, end->who),
					.share = ratio(edge->total_ns,
						       graph_life_ns(graph, waiter->tid)) *
						 ratio(end->process_ns, end->total_ns) };

	peer.is_one_of_many = end->process_ns < end->total_ns / 2;
	if (end->thread_ns < end->process_ns / MAIN_THREAD_DIVISOR)
		peer.who.tid = 0;
	return peer;
}

static bool awaits(const struct graph *graph, uint32_t pid, uint64_t object, uint64_t least_ns)
{
	struct end_key key = { .object = object, .pid = pid };
	const struct end *end = map_find(&graph->other_ends, &key, sizeof(key));

	return end && end->total_ns >= least_ns;
}

struct awaited_process find_holder(const struct graph *graph, const struct edge *edge)
{
	uint64_t lock = wait_object_end_identity(edge->heaviest.object);
	uint64_t least_ns = edge->total_ns / 2, longest_ns = 0;
	struct awaited_process holder = find_peer(graph, edge);
	struct map by_pid = { 0 };

	if (!awaits(graph, holder.who.pid, lock, least_ns))
		return holder;
	for_each_fact(sums, graph, FACT_PEER)
	{
		const struct party *who = &fact_of(sums)->other;

		if (wait_object_end_identity(fact_of(sums)->object) != lock ||
		    awaits(graph, who->pid, lock, least_ns))
			continue;

		uint64_t *total_ns =
			map_obtain(&by_pid, &who->pid, sizeof(who->pid), sizeof(*total_ns), NULL);

		*total_ns += sums->covered_ns;
		if (*total_ns >= MAX(least_ns, longest_ns)) {
			longest_ns = *total_ns;
			holder.is_one_of_many = false;
			holder.who = name_process(graph, *who);
		}
	}
	map_clear(&by_pid);
	return holder;
}
