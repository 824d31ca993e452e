/* Decodes code that a process has generated. */
#include "symbols/process/generated_code.h"

#include "base/units.h"
#include "symbols/process/live_process.h"
#include "symbols/process/proc_stat.h"

#define LAYOUT_LIMIT 4096
/* A compiler may put other code at the same address. */
#define LAYOUT_LIFETIME_NS (10 * NS_PER_SECOND)

struct known_layout {
	struct frame_layout layout;
	uint64_t read_ns;
};

static bool read_memory(void *source, uint64_t address, void *bytes, size_t size)
{
	uint32_t tid = *(const uint32_t *)source;

	return live_process_read_memory(tid, tid, address, bytes, size);
}

struct frame_layout generated_layout(struct space *space, uint32_t tid,
				     const struct mapping *mapping, uint64_t address,
				     bool is_return)
{
	uint64_t key[] = { address, is_return }, time_ns = now_ns();

	/* The processes of a recording have no start_stack, and are not those of this machine. */
	if (!space->start_stack)
		return (struct frame_layout){ .kind = LAYOUT_UNKNOWN };
	if (space->generated_layouts.count >= LAYOUT_LIMIT)
		map_clear(&space->generated_layouts);

	struct known_layout *known =
		map_obtain(&space->generated_layouts, key, sizeof(key), sizeof(*known), NULL);

	if (known->read_ns && time_ns - known->read_ns < LAYOUT_LIFETIME_NS)
		return known->layout;
	if (proc_stat_read(tid, STAT_START_STACK) != space->start_stack)
		return known->layout;

	struct symbol_table no_symbols = { 0 };
	struct disassembler code = { .start = mapping->start,
				     .end = mapping->end,
				     .read = read_memory,
				     .source = &tid,
				     .symbols = &no_symbols };

	known->layout = frame_layout_by_return(&code, address, is_return);
	known->read_ns = time_ns;
	disassembler_free(&code);
	return known->layout;
}
