/* The entries of the cpu view. */
#include "entries/cpu.h"

#include <string.h>

#include "bpf/scheduler.h"

struct cause cpu_cause(const struct key *key)
{
	return (struct cause){ .is_idle = key->kind == CPU_IDLE };
}

static bool is_idle(const struct key *key)
{
	return cpu_cause(key).is_idle;
}

const struct entry_type cpu_entries = { .is_idle = is_idle };

/*
 * The estimator pools threads that share a call site. Running threads have none, so the name takes
 * its place, and a thread never gets the stacks of one that is called something else.
 */
static uint64_t sites_of(const struct key *thread)
{
	char prefix[COMM_SIZE];

	memcpy(prefix, thread->comm, sizeof(prefix));
	name_keep_prefix(prefix);

	uint64_t hash = hash_bytes(prefix, sizeof(prefix), 0);

	return ANY_SITE | site_bits((uint32_t)hash) | site_bits((uint32_t)(hash >> 32));
}

static struct stats *entry_of(struct aggregator *aggregator, const struct key *thread)
{
	struct key key = { .pid = thread->pid, .tid = thread->tid, .cgroup = thread->cgroup };

	memcpy(key.comm, thread->comm, sizeof(key.comm));
	memcpy(key.process, thread->process, sizeof(key.process));

	struct stats *entry = aggregator_entry(aggregator, &key);

	entry->sites |= sites_of(thread);
	return entry;
}

void cpu_add_time(struct aggregator *aggregator, const struct key *thread, uint64_t running_ns)
{
	if (running_ns)
		entry_of(aggregator, thread)->total_ns += running_ns;
}

/* The caller frees it. The time is kept as the start of the longest. */
static struct stats stats_of_sample(uint64_t time_ns, uint64_t weight_ns)
{
	struct stats sample = { .count = 1, .total_ns = weight_ns, .sampled = true };

	stats_observe(&sample, time_ns, weight_ns, false, 1);
	return sample;
}

void cpu_add_sample(struct aggregator *aggregator, const struct key *key, uint64_t time_ns,
		    uint64_t weight_ns)
{
	struct stats sample = stats_of_sample(time_ns, weight_ns);

	sample.sites = sites_of(key);
	aggregator_put_sample(aggregator, key, &sample);
	entry_of(aggregator, key)->count++;
	stats_free(&sample);
}

void cpu_add_unscaled_sample(struct aggregator *aggregator, const struct key *key, uint64_t time_ns,
			     uint64_t weight_ns)
{
	struct stats sample = stats_of_sample(time_ns, weight_ns);

	aggregator_add_stats(aggregator, key, &sample);
	stats_free(&sample);
}

void cpu_add_interrupts(struct aggregator *aggregator, uint64_t count)
{
	if (count)
		aggregator_entry(aggregator, &(struct key){ .kind = CPU_INTERRUPTS })->count +=
			count;
}

uint64_t cpu_count_interrupts(const struct history *history, struct window window)
{
	uint64_t count = 0;

	vector_for_each(tick, &history->ticks) {
		if (!tick_lies_within(tick, window))
			continue;
		map_for_each(const struct stats, entry, &tick->entries) {
			if (((const struct key *)map_key(entry))->kind == CPU_INTERRUPTS)
				count += entry->count;
		}
	}
	return count;
}

struct parallel_time {
	double running_ns, elapsed_ns;
};

static void add_parallel_time(struct parallel_time *sum, const struct map *entries)
{
	map_for_each(const struct stats, stats, entries) {
		uint32_t parallelism = ((const struct key *)map_key(stats))->parallelism;

		if (!parallelism)
			continue;
		sum->running_ns += (double)stats->total_ns;
		sum->elapsed_ns += (double)stats->total_ns / parallelism;
	}
}

double cpu_mean_parallelism(const struct history *history, struct window window)
{
	struct parallel_time sum = { 0 };

	vector_for_each(tick, &history->ticks) {
		if (!tick_lies_within(tick, window))
			continue;
		add_parallel_time(&sum, &tick->entries);
		add_parallel_time(&sum, &tick->samples);
	}
	return sum.elapsed_ns > 0 ? sum.running_ns / sum.elapsed_ns : 1;
}
