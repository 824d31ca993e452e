/* Works out the frames of JIT-compiled code, and caches them in the address space. */
#include "symbols/process/jit_code.h"

#include "base/units.h"
#include "symbols/process/live_process.h"
#include "symbols/process/proc_stat.h"

#define LAYOUT_LIMIT 4096
/* A JIT compiler may put other code at the same address. */
#define LAYOUT_LIFETIME_NS (10 * NS_PER_SECOND)

struct cached_layout {
	struct frame_layout layout;
	uint64_t read_ns;
};

static bool read_memory(void *source, uint64_t address, void *bytes, size_t size)
{
	uint32_t tid = *(const uint32_t *)source;

	return live_process_read_memory(tid, tid, address, bytes, size);
}

struct frame_layout jit_code_layout(struct address_space *address_space, uint32_t tid,
				    const struct mapping *mapping, uint64_t address,
				    bool is_return_address)
{
	uint64_t key[] = { address, is_return_address }, time_ns = now_ns();

	/* The processes of a recording have no start_stack, and are not those of this machine. */
	if (!address_space->start_stack)
		return (struct frame_layout){ .kind = LAYOUT_UNKNOWN };
	if (address_space->jit_layouts.count >= LAYOUT_LIMIT)
		map_clear(&address_space->jit_layouts);

	struct cached_layout *known =
		map_obtain(&address_space->jit_layouts, key, sizeof(key), sizeof(*known), NULL);

	if (known->read_ns && time_ns - known->read_ns < LAYOUT_LIFETIME_NS)
		return known->layout;
	/* After an exit or an exec the memory is gone, and the old answer is the best there is. */
	if (proc_stat_read(tid, STAT_START_STACK) != address_space->start_stack)
		return known->layout;

	struct symbol_table no_symbols = { 0 };
	struct disassembler code = { .start = mapping->start,
				     .end = mapping->end,
				     .read = read_memory,
				     .source = &tid,
				     .symbols = &no_symbols };

	known->layout = frame_layout_by_return(&code, address, is_return_address);
	known->read_ns = time_ns;
	disassembler_free(&code);
	return known->layout;
}
