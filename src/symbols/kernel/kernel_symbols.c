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

/* Our program, the helper that it called and the tracepoint's glue all lie within this many. */
#define TRACING_DEPTH 10
/* Modules and BPF programs lie within a branch of the kernel; most other addresses are far off. */
#define CODE_REACH (UINT64_C(1) << 31)
#define LOOK_PERIOD_NS (100 * NS_PER_MS)
#define NAMED_FUNCTION_LIMIT 1024
#define KERNEL_OBJECT "[kernel]"

struct named_function {
	struct code_extent extent;
	char *name; /* NULL if the program went before it was asked */
};

struct kernel_symbols {
	pthread_mutex_t lock;
	pthread_cond_t reload_has_ended;
	bool is_reloading;
	struct kernel_sources sources;
	bool is_live;
	bool loaded;
	struct kallsyms table;
	struct error problem;
	code_extents in_table, present; /* when the table was loaded, and at the last look */
	uint64_t looked_ns;
	uint64_t reloaded_for; /* an identity, so that code which has gone again costs one load */
	VECTOR(struct named_function) functions; /* of programs, oldest first; some may have gone */
};

struct kernel_symbols *kernel_symbols_create(const struct kernel_sources *sources)
{
	struct kernel_symbols *symbols = must_zalloc(sizeof(*symbols));

	pthread_mutex_init(&symbols->lock, NULL);
	pthread_cond_init(&symbols->reload_has_ended, NULL);
	symbols->sources = *sources;
	symbols->is_live = !sources->kallsyms && !sources->vmlinux && !sources->origin;
	return symbols;
}

static void forget_functions(struct kernel_symbols *symbols)
{
	vector_for_each(function, &symbols->functions)
		free(function->name);
	vector_free(&symbols->functions);
}

void kernel_symbols_destroy(struct kernel_symbols *symbols)
{
	if (!symbols)
		return;
	kallsyms_free(&symbols->table);
	vector_free(&symbols->in_table);
	vector_free(&symbols->present);
	forget_functions(symbols);
	free(symbols);
}

struct reading {
	struct kallsyms table;
	code_extents extents;
	struct error reason;
	bool succeeded;
};

/* It needs no lock. */
static void read_sources(const struct kernel_symbols *symbols, struct reading *reading)
{
	if (symbols->is_live)
		code_extents_read(&reading->extents);
	reading->succeeded =
		kernel_sources_load(&symbols->sources, &reading->table, &reading->reason);
}

static void adopt(struct kernel_symbols *symbols, struct reading *reading)
{
	symbols->loaded = true;
	if (reading->succeeded || !symbols->table.symbols.count) {
		kallsyms_free(&symbols->table);
		vector_free(&symbols->in_table);
		symbols->table = reading->table;
		symbols->in_table = reading->extents;
	} else {
		kallsyms_free(&reading->table);
		vector_free(&reading->extents);
	}
	if (!reading->succeeded)
		error_set(&symbols->problem, "kernel addresses have no names: %.450s",
			  reading->reason.message);
}

static void load(struct kernel_symbols *symbols)
{
	struct reading reading = { 0 };

	read_sources(symbols, &reading);
	adopt(symbols, &reading);
}

/* This takes long, and other threads can do with the old table meanwhile. */
static void reload(struct kernel_symbols *symbols, uint64_t address, uint64_t identity)
{
	struct reading reading = { 0 };

	while (symbols->is_reloading) {
		pthread_cond_wait(&symbols->reload_has_ended, &symbols->lock);

		const struct code_extent *known = code_extents_find(&symbols->in_table, address);

		if (known && known->identity == identity)
			return;
	}
	symbols->is_reloading = true;
	pthread_mutex_unlock(&symbols->lock);
	read_sources(symbols, &reading);
	pthread_mutex_lock(&symbols->lock);
	adopt(symbols, &reading);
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

#define HOLD_UNTIL_RETURN(symbols)                                                                 \
	struct kernel_symbols *held __attribute__((cleanup(release), unused)) = acquire(symbols)

const char *kernel_symbols_problem(struct kernel_symbols *symbols)
{
	HOLD_UNTIL_RETURN(symbols);

	return symbols->problem.message[0] ? symbols->problem.message : NULL;
}

bool kernel_symbols_has(struct kernel_symbols *symbols, const char *name)
{
	HOLD_UNTIL_RETURN(symbols);

	return kallsyms_named(&symbols->table, name);
}

bool kernel_symbols_find_clone(struct kernel_symbols *symbols, const char *name, struct buffer *out)
{
	HOLD_UNTIL_RETURN(symbols);

	vector_for_each(symbol, &symbols->table.symbols) {
		const char *found = kallsyms_text(&symbols->table, symbol->name);

		if (starts_with(found, name) && strchr(".", found[strlen(name)]) &&
		    !strstr(found, ".cold")) {
			buffer_puts(out, found);
			return true;
		}
	}
	return false;
}

/* The latest that held the address. A stack may be named after its program has gone. */
static const struct named_function *find_function(const struct kernel_symbols *symbols,
						  uint64_t address)
{
	for (size_t i = symbols->functions.count; i--;) {
		if (range_has(symbols->functions.items[i].extent.range, address))
			return &symbols->functions.items[i];
	}
	return NULL;
}

/*
 * Programs come and go often, and pxtop's own come after kallsyms is read. Reading it again for
 * each would hold up the caller, which may be the loop that drains the rings.
 */
static void name_function(struct kernel_symbols *symbols, const struct code_extent *extent,
			  uint64_t address)
{
	const struct named_function *known = find_function(symbols, address);

	if (known && known->extent.identity == extent->identity)
		return;
	if (symbols->functions.count >= NAMED_FUNCTION_LIMIT)
		forget_functions(symbols);
	vector_push(&symbols->functions,
		    (struct named_function){ .extent = *extent, .name = code_extent_name(extent) });
}

/* What holds the address, or last did. A new module has kallsyms loaded again. */
struct holder {
	const struct named_function *function;
	const struct code_extent *in_table;
};

static struct holder find_holder(struct kernel_symbols *symbols, uint64_t address)
{
	const struct address_range *image = &symbols->table.image;

	if (!symbols->is_live || !symbols->table.symbols.count || range_has(*image, address) ||
	    MIN(address - image->start, image->start - address) > CODE_REACH)
		return (struct holder){ 0 };

	bool looks = now_ns() - symbols->looked_ns > LOOK_PERIOD_NS;

	if (looks) {
		code_extents_read(&symbols->present);
		symbols->looked_ns = now_ns();
	}

	const struct code_extent *present = code_extents_find(&symbols->present, address);
	const struct code_extent *known = code_extents_find(&symbols->in_table, address);

	if (present && known && known->identity == present->identity)
		return (struct holder){ .in_table = known };
	if (present && present->is_program)
		name_function(symbols, present, address);
	if (!present || present->is_program)
		return (struct holder){ .function = find_function(symbols, address),
					.in_table = known };
	if (!looks && present->identity == symbols->reloaded_for)
		return (struct holder){ 0 };
	reload(symbols, address, present->identity);
	return (struct holder){ .in_table = code_extents_find(&symbols->in_table, address) };
}

/* kallsyms has no sizes. A symbol ends with its extent, or where its object's next one begins. */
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

/* The names last until the next call. */
static struct frame find_with_range(struct kernel_symbols *symbols, uint64_t address,
				    struct address_range *range)
{
	struct holder holder = find_holder(symbols, address);
	const struct code_extent *extent = holder.in_table;
	const struct kallsyms *table = &symbols->table;
	const struct kallsym *symbol = kallsyms_below(table, address);
	struct frame frame = { .object = KERNEL_OBJECT, .offset = address, .kernel = true };

	if (holder.function && holder.function->name) {
		*range = holder.function->extent.range;
		frame.symbol = holder.function->name;
		frame.object = "bpf";
	} else if (!holder.function && symbol && symbol->name && covers(table, symbol, extent)) {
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
	HOLD_UNTIL_RETURN(symbols);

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
	HOLD_UNTIL_RETURN(symbols);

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
	HOLD_UNTIL_RETURN(symbols);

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

static uint32_t count_tracing_frames(struct kernel_symbols *symbols, const uint64_t *addresses,
				     uint32_t count)
{
	uint32_t tracing = 0;

	for (uint32_t i = 0; i < MIN(count, TRACING_DEPTH); i++) {
		const char *name = range_has(symbols->table.image, addresses[i])
					   ? find_caller(symbols, addresses[i]).symbol
					   : NULL;

		if (is_tracing_function(name))
			tracing = i + 1;
		else if (tracing)
			break;
	}
	return tracing;
}

void kernel_symbols_pack(struct kernel_symbols *symbols, const struct kernel_chain *chain,
			 struct buffer *packed)
{
	HOLD_UNTIL_RETURN(symbols);

	const uint64_t *addresses = chain->addresses;
	bool locking = true, spins = false;

	for (uint32_t i = chain->is_exact ? 0
					  : count_tracing_frames(symbols, addresses, chain->count);
	     i < chain->count; i++) {
		if (chain->drops_scheduler &&
		    (range_has(symbols->table.scheduler_text, addresses[i]) ||
		     range_has(symbols->table.lock_text, addresses[i])))
			continue;

		struct frame frame = (chain->is_exact ? find : find_caller)(symbols, addresses[i]);

		/*
		 * Sleeping locks are implemented in the scheduler's section. To a spinlock, the
		 * functions there are callers like any other.
		 */
		spins = spins || range_has(symbols->table.lock_text, addresses[i]);
		locking = locking &&
			  (range_has(symbols->table.lock_text, addresses[i]) ||
			   (!spins && range_has(symbols->table.scheduler_text, addresses[i])) ||
			   is_locking_function(frame.symbol));
		frame.locking = locking;
		frame.address = addresses[i];
		frame_pack(packed, &frame);
		if (chain->ends_at_interrupt && is_interrupt_function(frame.symbol))
			break;
	}
}
