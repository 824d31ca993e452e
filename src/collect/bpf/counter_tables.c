/* Swaps and reads the per-CPU counter tables. */
#include "collect/bpf/counter_tables.h"

#include <string.h>
#include <unistd.h>

#define WRITER_POLLS 200
#define WRITER_POLL_US 50

uint32_t hashed_slots_for(uint32_t cpu_count, uint32_t total, uint32_t least, uint32_t most)
{
	uint32_t slots = most;

	while (slots > least && slots * cpu_count > total)
		slots /= 2;
	return slots;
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

static struct counter_slot *slot_at(const struct counter_tables *tables, uint32_t cpu,
				    uint32_t table, uint32_t index)
{
	return (void *)(tables->slots +
			(((size_t)cpu * 2 + table) * tables->slots_per_table + index) *
				tables->slot_size);
}

static void empty_table(const struct reader *reader, uint32_t cpu, uint32_t table)
{
	const struct counter_tables *tables = reader->tables;
	struct cpu_common *common = counter_tables_cpu(tables, cpu);

	for (uint32_t next = common->first_used[table]; next && next <= tables->slots_per_table;) {
		struct counter_slot *slot = slot_at(tables, cpu, table, next - 1);

		next = slot->next;
		reader->visit(reader->context, slot, cpu);
		memset(slot, 0, tables->slot_size);
	}
	common->first_used[table] = 0;
}

/* Looks at every slot, since a writer may have stopped with the list of used slots cut in two. */
static void scan_table(const struct reader *reader, uint32_t cpu, uint32_t table)
{
	for (uint32_t index = 0; index < reader->tables->slots_per_table; index++) {
		const struct counter_slot *slot = slot_at(reader->tables, cpu, table, index);

		if (__atomic_load_n(&slot->tag, __ATOMIC_ACQUIRE))
			reader->visit(reader->context, slot, cpu);
	}
}

/* A stalled CPU is not waited for, or the other collectors would count on past the tick's end. */
static void read_table(const struct reader *reader, uint32_t cpu, uint32_t table)
{
	if (writers_have_left(counter_tables_cpu(reader->tables, cpu)))
		empty_table(reader, cpu, table);
	else if (reader->mode == FLUSH_FINAL)
		scan_table(reader, cpu, table);
}

void counter_tables_swap(const struct counter_tables *tables, enum flush_mode mode,
			 slot_visitor *visit, void *context)
{
	struct reader reader = {
		.tables = tables, .mode = mode, .visit = visit, .context = context
	};
	uint32_t table = tables->control->active_table & 1;

	/* The idle table is empty, unless its CPU was stalled in an update at the last swap. */
	for (uint32_t cpu = 0; cpu < tables->cpu_count; cpu++) {
		if (counter_tables_cpu(tables, cpu)->first_used[!table])
			read_table(&reader, cpu, !table);
	}
	__atomic_fetch_xor(&tables->control->active_table, 1, __ATOMIC_SEQ_CST);
	for (uint32_t cpu = 0; cpu < tables->cpu_count; cpu++)
		read_table(&reader, cpu, table);
}
