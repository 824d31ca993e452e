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
	struct end_key key = { .object = wait_object_identity(fact->object),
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

struct awaited_process find_peer(const struct graph *graph, const struct edge *edge)
{
	const struct party *waiter = &edge->node->thread;
	struct end_key key = { .object = wait_object_identity(edge->heaviest.object),
			       .pid = waiter->pid };
	const struct end *end = map_find(&graph->other_ends, &key, sizeof(key));

	if (!end)
		return (struct awaited_process){ 0 };

	const struct node *known = graph_process(graph, end->who.pid);
	struct awaited_process peer = { .who = end->who,
					.share = ratio(edge->total_ns,
						       graph_life_ns(graph, waiter->tid)) *
						 ratio(end->process_ns, end->total_ns) };

	if (end->thread_ns < end->process_ns / MAIN_THREAD_DIVISOR)
		peer.who.tid = 0;
	/* A waker comes with only its thread's name. */
	if (known)
		memcpy(peer.who.process, known->thread.process, COMM_SIZE);
	else if (!peer.who.process[0])
		memcpy(peer.who.process, peer.who.comm, COMM_SIZE);
	return peer;
}
