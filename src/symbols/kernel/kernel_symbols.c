/* Names kernel addresses and stacks. */
#include "symbols/kernel/kernel_symbols.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "symbols/kernel/kernel_frames.h"
#include "symbols/kernel/loaded_code.h"
#include "symbols/stack.h"

/* The BPF program, its helper and the tracepoint's glue are among this many innermost frames. */
#define TRACING_DEPTH 10
/*
 * Modules and BPF programs lie within a branch instruction's reach of the kernel. An address that
 * is further off is not worth a scan of what is loaded.
 */
#define CODE_REACH_BYTES (UINT64_C(1) << 31)
#define SCAN_PERIOD_NS (100 * NS_PER_MS)
#define KERNEL_OBJECT "[kernel]"

struct kernel_symbols {
	struct kernel_sources sources;
	bool is_live; /* the symbols are the running kernel's, and follow its changes */

	pthread_mutex_t lock; /* guards all that follows */
	bool loaded;
	struct kallsyms table;
	struct error problem; /* why loading failed; empty if it never has */
	code_extents
		in_table; /* the modules and programs that were there when the table was read */

	code_extents scanned; /* those that were there at the last scan */
	uint64_t scanned_ns;
	bpf_functions functions; /* names for programs that are newer than the table */

	bool is_reloading;
	pthread_cond_t reload_has_ended;
	/* The identity of the module that caused the last reload, which may have gone again. */
	uint64_t reloaded_for;
};

struct kernel_symbols *kernel_symbols_create(const struct kernel_sources *sources)
{
	struct kernel_symbols *symbols = must_zalloc(sizeof(*symbols));

	pthread_mutex_init(&symbols->lock, NULL);
	pthread_cond_init(&symbols->reload_has_ended, NULL);
	symbols->sources = *sources;
	symbols->is_live = !sources->kallsyms && !sources->vmlinux && !sources->recorded;
	return symbols;
}

void kernel_symbols_destroy(struct kernel_symbols *symbols)
{
	if (!symbols)
		return;
	kallsyms_free(&symbols->table);
	vector_free(&symbols->in_table);
	vector_free(&symbols->scanned);
	bpf_functions_free(&symbols->functions);
	free(symbols);
}

/* The result of reading the symbols once. */
struct load_result {
	struct kallsyms table;
	code_extents extents;
	struct error error;
	bool succeeded;
};

/* This needs no lock. The extents are listed first, so the table is at least as new as they are. */
static void read_sources(const struct kernel_symbols *symbols, struct load_result *result)
{
	if (symbols->is_live)
		code_extents_read(&result->extents);
	result->succeeded = kernel_sources_load(&symbols->sources, &result->table, &result->error);
}

/* Takes over the result. A failed reload leaves the old table in place. */
static void install_table(struct kernel_symbols *symbols, struct load_result *result)
{
	symbols->loaded = true;
	if (result->succeeded || !symbols->table.symbols.count) {
		kallsyms_free(&symbols->table);
		vector_free(&symbols->in_table);
		symbols->table = result->table;
		symbols->in_table = result->extents;
	} else {
		kallsyms_free(&result->table);
		vector_free(&result->extents);
	}
	if (!result->succeeded)
		error_set(&symbols->problem, "kernel addresses have no names: %.450s",
			  result->error.message);
}

static void load(struct kernel_symbols *symbols)
{
	struct load_result result = { 0 };

	read_sources(symbols, &result);
	install_table(symbols, &result);
}

/*
 * Reads kallsyms again, for the module of this identity at this address. That is slow, so the lock
 * is dropped meanwhile and other threads go on with the old table. One thread reads at a time. A
 * second waits, and then reads only if the first one's table still lacks its module.
 */
static void reload(struct kernel_symbols *symbols, uint64_t address, uint64_t identity)
{
	struct load_result result = { 0 };

	while (symbols->is_reloading) {
		pthread_cond_wait(&symbols->reload_has_ended, &symbols->lock);

		const struct code_extent *known = code_extents_find(&symbols->in_table, address);

		if (known && known->identity == identity)
			return;
	}
	symbols->is_reloading = true;
	pthread_mutex_unlock(&symbols->lock);
	read_sources(symbols, &result);
	pthread_mutex_lock(&symbols->lock);
	install_table(symbols, &result);
	symbols->reloaded_for = identity;
	symbols->is_reloading = false;
	pthread_cond_broadcast(&symbols->reload_has_ended);
}

static struct kernel_symbols *acquire(struct kernel_symbols *symbols)
{
	pthread_mutex_lock(&symbols->lock);
	if (!symbols->loaded)
		load(symbols);
	return symbols;
}

static void release(struct kernel_symbols *const *symbols)
{
	pthread_mutex_unlock(&(*symbols)->lock);
}

/* Takes the lock until the end of the scope, and loads the symbols if this is the first call. */
#define LOCK_UNTIL_RETURN(symbols)                                                                 \
	struct kernel_symbols *held __attribute__((cleanup(release), unused)) = acquire(symbols)

const char *kernel_symbols_problem(struct kernel_symbols *symbols)
{
	LOCK_UNTIL_RETURN(symbols);

	return symbols->problem.message[0] ? symbols->problem.message : NULL;
}

bool kernel_symbols_has(struct kernel_symbols *symbols, const char *name)
{
	LOCK_UNTIL_RETURN(symbols);

	return kallsyms_named(&symbols->table, name);
}

bool kernel_symbols_find_clone(struct kernel_symbols *symbols, const char *name, struct buffer *out)
{
	LOCK_UNTIL_RETURN(symbols);

	vector_for_each(symbol, &symbols->table.symbols) {
		const char *found = kallsyms_text(&symbols->table, symbol->name);

		/* strchr() finds the NUL too, so the bare name matches. */
		if (starts_with(found, name) && strchr(".", found[strlen(name)]) &&
		    !strstr(found, ".cold")) {
			buffer_puts(out, found);
			return true;
		}
	}
	return false;
}

/* The module or BPF program that holds an address, or last did. Either may be NULL. */
struct code_owner {
	const struct bpf_function *function; /* of a program that the table does not have */
	const struct code_extent *in_table;
};

static bool may_be_loaded_code(const struct kernel_symbols *symbols, uint64_t address)
{
	const struct address_range *image = &symbols->table.image;

	if (!symbols->is_live || !symbols->table.symbols.count || range_has(*image, address))
		return false;
	return MIN(address - image->start, image->start - address) <= CODE_REACH_BYTES;
}

/* This can reload the table, and so drop the lock for a while. */
static struct code_owner find_owner(struct kernel_symbols *symbols, uint64_t address)
{
	if (!may_be_loaded_code(symbols, address))
		return (struct code_owner){ 0 };

	bool scans = now_ns() - symbols->scanned_ns > SCAN_PERIOD_NS;

	if (scans) {
		code_extents_read(&symbols->scanned);
		symbols->scanned_ns = now_ns();
	}

	const struct code_extent *current = code_extents_find(&symbols->scanned, address);
	const struct code_extent *known = code_extents_find(&symbols->in_table, address);

	if (current && known && known->identity == current->identity)
		return (struct code_owner){ .in_table = known };
	if (current && current->is_program)
		bpf_functions_add(&symbols->functions, current, address);
	/* If nothing is there now, the stack may be older than the unloading. */
	if (!current || current->is_program)
		return (struct code_owner){ .function = bpf_functions_find(&symbols->functions,
									   address),
					    .in_table = known };
	/* The module went before the last reload, and only the stale scan still has it. */
	if (!scans && current->identity == symbols->reloaded_for)
		return (struct code_owner){ 0 };
	reload(symbols, address, current->identity);
	return (struct code_owner){ .in_table = code_extents_find(&symbols->in_table, address) };
}

/*
 * Whether the last symbol below an address reaches it. kallsyms has no sizes, so a symbol ends with
 * its module or program, or where the next symbol of the same object begins.
 */
static bool covers(const struct kallsyms *table, const struct kallsym *symbol,
		   const struct code_extent *extent)
{
	const char *object = kallsyms_text(table, symbol->module);

	if (extent)
		return range_has(extent->range, symbol->address);
	if (table->has_ends)
		return true;
	/* Trampolines and programs are allocated one by one, with anything in between. */
	if (!strcmp(object, "bpf") || starts_with(object, "__builtin__"))
		return false;
	return symbol < &table->symbols.items[table->symbols.count - 1] &&
	       !strcmp(object, kallsyms_text(table, symbol[1].module));
}

/*
 * The frame at an address, and the range of its symbol if it has one. Its names last until the next
 * call.
 */
static struct frame find_with_range(struct kernel_symbols *symbols, uint64_t address,
				    struct address_range *range)
{
	struct code_owner owner = find_owner(symbols, address);
	const struct code_extent *extent = owner.in_table;
	const struct kallsyms *table = &symbols->table;
	const struct kallsym *symbol = kallsyms_below(table, address);
	struct frame frame = { .object = KERNEL_OBJECT, .offset = address, .kernel = true };

	if (owner.function && owner.function->name) {
		*range = owner.function->extent.range;
		frame.symbol = owner.function->name;
		frame.object = "bpf";
	} else if (!owner.function && symbol && symbol->name && covers(table, symbol, extent)) {
		bool is_last = symbol == &table->symbols.items[table->symbols.count - 1];

		range->start = symbol->address;
		range->end = MIN(is_last ? UINT64_MAX : symbol[1].address,
				 extent ? extent->range.end : UINT64_MAX);
		frame.symbol = kallsyms_text(table, symbol->name);
		if (symbol->module)
			frame.object = kallsyms_text(table, symbol->module);
	}
	if (frame.symbol)
		frame.offset = address - range->start;
	return frame;
}

static struct frame find(struct kernel_symbols *symbols, uint64_t address)
{
	return find_with_range(symbols, address, &(struct address_range){ 0 });
}

bool kernel_symbols_describe(struct kernel_symbols *symbols, uint64_t address, struct buffer *out)
{
	LOCK_UNTIL_RETURN(symbols);

	struct frame frame = find(symbols, address);

	if (frame.symbol)
		buffer_puts(out, frame.symbol);
	if (frame.symbol && frame.offset)
		buffer_printf(out, "+0x%" PRIx64, frame.offset);
	return frame.symbol;
}

bool kernel_symbols_extent(struct kernel_symbols *symbols, uint64_t address,
			   struct address_range *range, struct buffer *names)
{
	LOCK_UNTIL_RETURN(symbols);

	struct frame frame = find_with_range(symbols, address, range);

	if (!frame.symbol)
		return false;
	buffer_puts(names, frame.symbol);
	buffer_repeat(names, '\0', 1);
	buffer_puts(names, strcmp(frame.object, KERNEL_OBJECT) != 0 ? frame.object : "");
	return true;
}

void kernel_symbols_sections(struct kernel_symbols *symbols, struct address_range *scheduler_text,
			     struct address_range *lock_text)
{
	LOCK_UNTIL_RETURN(symbols);

	*scheduler_text = symbols->table.scheduler_text;
	*lock_text = symbols->table.lock_text;
}

/* A return address can lie just past its function, after a call that does not return. */
static struct frame find_caller(struct kernel_symbols *symbols, uint64_t return_address)
{
	struct frame frame = find(symbols, return_address - 1);

	/* An interrupted instruction, or a new thread's first, can be the first of its function. */
	if (!frame.symbol)
		return find(symbols, return_address);
	frame.offset++;
	return frame;
}

/*
 * How many innermost frames belong to tracing: all up to the end of the first run of such
 * functions.
 */
static uint32_t count_tracing_frames(struct kernel_symbols *symbols, const uint64_t *addresses,
				     uint32_t count)
{
	uint32_t tracing = 0;

	for (uint32_t i = 0; i < MIN(count, TRACING_DEPTH); i++) {
		const char *name = NULL;

		if (range_has(symbols->table.image, addresses[i]))
			name = find_caller(symbols, addresses[i]).symbol;
		if (is_tracing_function(name))
			tracing = i + 1;
		else if (tracing)
			break;
	}
	return tracing;
}

void kernel_symbols_pack(struct kernel_symbols *symbols, const struct kernel_callchain *chain,
			 struct buffer *packed)
{
	LOCK_UNTIL_RETURN(symbols);

	uint32_t first = 0;
	bool is_in_lock_code = true; /* this frame, and all inside it */
	bool is_spinlock = false;

	if (!chain->is_exact && !chain->starts_at_sample)
		first = count_tracing_frames(symbols, chain->addresses, chain->count);
	for (uint32_t i = first; i < chain->count; i++) {
		uint64_t address = chain->addresses[i];
		bool in_scheduler_text = range_has(symbols->table.scheduler_text, address);
		bool in_lock_text = range_has(symbols->table.lock_text, address);

		if (chain->drops_scheduler && (in_scheduler_text || in_lock_text))
			continue;

		bool is_sampled = chain->is_exact || (chain->starts_at_sample && !i);
		struct frame frame =
			is_sampled ? find(symbols, address) : find_caller(symbols, address);

		/*
		 * Sleeping locks are implemented in the scheduler's section. To a spinlock, the
		 * functions there are callers like any other.
		 */
		if (in_lock_text)
			is_spinlock = true;
		else if (is_in_lock_code && (is_spinlock || !in_scheduler_text))
			is_in_lock_code = is_locking_function(frame.symbol);
		frame.locking = is_in_lock_code;
		frame.address = address;
		frame_pack(packed, &frame);
		if (chain->ends_at_interrupt && is_interrupt_function(frame.symbol))
			break;
	}
}
