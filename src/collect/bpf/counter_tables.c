/* Swaps and reads the per-CPU counter tables. */
#include "collect/bpf/counter_tables.h"

#include <string.h>
#include <unistd.h>

#define WRITER_POLLS 200
#define WRITER_POLL_US 50

struct counter_layout counter_layout_for(const struct counter_needs *needs, uint32_t possible_cpus,
					 uint32_t online_cpus)
{
	uint32_t wanted = MAX(needs->least_pool, online_cpus * needs->average_per_cpu);

	return (struct counter_layout){
		/* Seldom does more than every other CPU need all that it may take. */
		.pool_slots = MIN(wanted, (possible_cpus + 1) / 2 * needs->most_per_cpu),
		.most_per_cpu = needs->most_per_cpu,
		.overflow_slots = needs->overflow_slots,
		.spare_slots = needs->spare_slots,
	};
}

/*
 * Waits briefly until each of a CPU's writers has been seen outside an update. Such a writer will
 * use the new table when it next enters.
 */
static bool writers_have_left(struct cpu_common *cpu)
{
	uint32_t polls = WRITER_POLLS;

	for (size_t writer = 0; writer < COUNTER_WRITERS; writer++) {
		while (__atomic_load_n(&cpu->writing[writer], __ATOMIC_SEQ_CST)) {
			if (!polls--)
				return false;
			usleep(WRITER_POLL_US);
		}
	}
	return true;
}

struct reader {
	const struct counter_tables *tables;
	enum flush_mode mode;
	slot_visitor *visit;
	void *context;
};

/* NULL at the end of a list. */
static struct counter_slot *follow(const struct counter_tables *tables, uint32_t link)
{
	if (!link || link > counter_slot_count(tables->layout, tables->cpu_count))
		return NULL;
	return (void *)(tables->slots + (link - 1) * tables->slot_size);
}

static void empty_table(const struct reader *reader, uint32_t cpu, uint32_t table)
{
	const struct counter_tables *tables = reader->tables;
	uint32_t *first = &counter_tables_cpu(tables, cpu)->first_used[table];

	if (!*first)
		return;
	for (struct counter_slot *slot = follow(tables, *first), *next; slot; slot = next) {
		next = follow(tables, slot->next_used);
		reader->visit(reader->context, slot, cpu);
		memset(slot, 0, tables->slot_size);
	}
	*first = 0;
	memset(&tables->indexes[table_number(cpu, table)], 0, sizeof(*tables->indexes));
}

/* Does without the list of used slots, since a writer may have stopped with that cut in two. */
static void scan_table(const struct reader *reader, uint32_t cpu, uint32_t table)
{
	const struct counter_tables *tables = reader->tables;
	uint32_t number = table_number(cpu, table);

	for (uint32_t bucket = 0; bucket < COUNTER_BUCKETS; bucket++) {
		uint32_t link =
			__atomic_load_n(&tables->indexes[number].buckets[bucket], __ATOMIC_ACQUIRE);

		for (const struct counter_slot *slot = follow(tables, link); slot;
		     slot = follow(tables, slot->next_in_bucket))
			reader->visit(reader->context, slot, cpu);
	}
	for (uint32_t index = first_own_slot(&tables->layout, number);
	     index < first_own_slot(&tables->layout, number + 1); index++) {
		const struct counter_slot *slot = follow(tables, index + 1);

		if (__atomic_load_n(&slot->tag, __ATOMIC_ACQUIRE))
			reader->visit(reader->context, slot, cpu);
	}
}

/*
 * Reads that table of every CPU. A stalled CPU is not waited for, or the other collectors would
 * count on past the tick's end. It keeps its slots, so the pool cannot start afresh.
 */
static void read_tables(const struct reader *reader, uint32_t table)
{
	const struct counter_tables *tables = reader->tables;
	bool is_any_stalled = false;

	for (uint32_t cpu = 0; cpu < tables->cpu_count; cpu++) {
		if (writers_have_left(counter_tables_cpu(tables, cpu))) {
			empty_table(reader, cpu, table);
			continue;
		}
		is_any_stalled = true;
		if (reader->mode == FLUSH_FINAL)
			scan_table(reader, cpu, table);
	}
	if (!is_any_stalled)
		__atomic_store_n(&tables->control->pools.taken[table], 0, __ATOMIC_SEQ_CST);
}

void counter_tables_swap(const struct counter_tables *tables, enum flush_mode mode,
			 slot_visitor *visit, void *context)
{
	struct reader reader = {
		.tables = tables, .mode = mode, .visit = visit, .context = context
	};
	uint32_t table = tables->control->active_table & 1;

	/* The idle pool is unused, unless a CPU was stalled in an update at the last swap. */
	if (__atomic_load_n(&tables->control->pools.taken[!table], __ATOMIC_SEQ_CST))
		read_tables(&reader, !table);
	__atomic_fetch_xor(&tables->control->active_table, 1, __ATOMIC_SEQ_CST);
	read_tables(&reader, table);
}
