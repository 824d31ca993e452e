/* Decodes the targets of an object's calls and tail calls. */
#include "symbols/code/callees.h"

#include <string.h>

#include "base/text.h"
#include "symbols/code/call_opcodes.h"
#include "symbols/code/opcodes.h"
#include "symbols/elf/demangle.h"

#ifdef __aarch64__
#define NATIVE_MACHINE EM_AARCH64
#else
#define NATIVE_MACHINE EM_X86_64
#endif

#define CACHE_LIMIT 16384
#define ENTRY_BYTES 160 /* about what an entry in either cache takes */
#define ALIAS_LIMIT 32
#define SEARCH_LIMIT 2048 /* instructions, in the search for a function's tail calls */
#define WINDOW_BYTES 1024

struct function {
	const char *symbol; /* NULL unless one starts here */
	char *name;	    /* demangled when it is first needed */
	bool is_searched;
	struct callee tail_callee;
};

struct callees {
	struct linkage linkage;
	struct symbol_table *symbols;
	bool is_native;
	struct map calls;     /* struct callee, by return address */
	struct map functions; /* by address */
};

struct callees *callees_create(Elf *elf, struct symbol_table *symbols)
{
	struct callees *callees = must_zalloc(sizeof(*callees));
	const Elf64_Ehdr *header = elf64_getehdr(elf);

	callees->linkage.elf = elf;
	callees->symbols = symbols;
	callees->is_native = header && header->e_machine == NATIVE_MACHINE;
	return callees;
}

static void forget_functions(struct callees *callees)
{
	map_for_each(struct function, function, &callees->functions)
		free(function->name);
	map_clear(&callees->functions);
}

void callees_destroy(struct callees *callees)
{
	if (!callees)
		return;
	forget_functions(callees);
	map_clear(&callees->calls);
	linkage_free(&callees->linkage);
	free(callees);
}

size_t callees_bytes(const struct callees *callees)
{
	if (!callees)
		return 0;
	return (callees->calls.count + callees->functions.count) * ENTRY_BYTES +
	       linkage_bytes(&callees->linkage);
}

struct export callees_export(struct callees *callees, const char *name)
{
	return linkage_export(&callees->linkage, name);
}

static const char *symbol_starting_at(struct callees *callees, uint64_t address)
{
	uint64_t offset;
	const char *symbol = symbol_table_find(callees->symbols, address, &offset);

	return symbol && !offset ? symbol : NULL;
}

/* It lasts until the next call. */
static struct function *function_at(struct callees *callees, uint64_t address)
{
	bool is_new;

	if (callees->functions.count >= CACHE_LIMIT)
		forget_functions(callees);

	struct function *function = map_obtain(&callees->functions, &address, sizeof(address),
					       sizeof(*function), &is_new);

	if (is_new)
		function->symbol = symbol_starting_at(callees, address);
	return function;
}

/* Retpolines and a linker's long branches are ways to call, and not what is called. */
static bool is_thunk(const char *symbol)
{
	return starts_with(symbol, "__x86_indirect_thunk") ||
	       starts_with(symbol, "__llvm_retpoline") || starts_with(symbol, "__AArch64") ||
	       ends_with(symbol, "_veneer");
}

const char *callees_name(struct callees *callees, uint64_t address)
{
	struct function *function = function_at(callees, address);

	if (!function->name && function->symbol && !is_thunk(function->symbol))
		function->name = demangle(function->symbol);
	return function->name;
}

/* The length of a name without what compilers append. Go's and Rust's have dots of their own. */
static size_t stem_length(const char *symbol)
{
	static const char *const suffixes[] = { ".cold",       ".part.",     ".isra.",
						".constprop.", ".lto_priv.", ".llvm.",
						".localalias", ".abi0",	     ".specialized." };
	const char *dot = strchrnul(symbol, '.');

	for (; *dot; dot = strchrnul(dot + 1, '.')) {
		for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
			if (starts_with(dot, suffixes[i]))
				return (size_t)(dot - symbol);
		}
	}
	return (size_t)(dot - symbol);
}

/*
 * Whether the symbol has the stem of any name at the function's address, since a part may be named
 * after any alias. An earlier lookup has sorted the table.
 */
static bool has_alias_like(const struct symbol_table *table, uint64_t function, const char *symbol)
{
	size_t length = stem_length(symbol), end = vector_count_up_to(&table->symbols, function);

	for (size_t back = 1; back <= MIN(end, ALIAS_LIMIT); back++) {
		const struct symbol *alias = &table->symbols.items[end - back];
		const char *name = table->names.bytes + alias->name;

		if (alias->address != function)
			break;
		if (!strncmp(name, symbol, length) && stem_length(name) == length)
			return true;
	}
	return false;
}

bool callees_is_part_of(struct callees *callees, uint64_t part, uint64_t function)
{
	if (part == function)
		return true;

	const char *symbol = function_at(callees, part)->symbol;

	return symbol && has_alias_like(callees->symbols, function, symbol);
}

static void begin_reading(struct callees *callees, struct image_file file)
{
	callees->linkage.file = file;
	callees->linkage.has_failed = false;
}

static struct callee callee_at(struct callees *callees, uint64_t target)
{
	uint8_t code[PLT_STUB_BYTES];

	if (symbol_starting_at(callees, target))
		return (struct callee){ .address = target };

	size_t size = linkage_read(&callees->linkage, target, PF_X, code, sizeof(code));
	uint64_t slot = decode_plt_stub(code, size, target);

	if (slot)
		return linkage_slot(&callees->linkage, slot);
	return (struct callee){ .address = size ? target : 0 };
}

static struct callee decode_call(struct callees *callees, uint64_t return_address)
{
	uint8_t code[CALL_BYTES];
	struct call_operand operand = { 0 };

	/*
	 * makecontext() and its like make a function return to the start of another, which follows
	 * no call.
	 */
	if (!callees->is_native || symbol_starting_at(callees, return_address))
		return (struct callee){ 0 };
	if (linkage_read(&callees->linkage, return_address - sizeof(code), PF_X, code,
			 sizeof(code)) == sizeof(code))
		operand = decode_call_before(code, return_address);
	if (operand.slot)
		return linkage_slot(&callees->linkage, operand.slot);
	if (operand.target)
		return callee_at(callees, operand.target);
	return (struct callee){ 0 };
}

struct callee callee_of_call(struct callees *callees, struct image_file file,
			     uint64_t return_address)
{
	struct callee *known = map_find(&callees->calls, &return_address, sizeof(return_address));

	if (known)
		return *known;
	begin_reading(callees, file);

	struct callee callee = decode_call(callees, return_address);

	if (callees->linkage.has_failed)
		return (struct callee){ 0 };
	if (callees->calls.count >= CACHE_LIMIT)
		map_clear(&callees->calls);
	known = map_obtain(&callees->calls, &return_address, sizeof(return_address), sizeof(*known),
			   NULL);
	*known = callee;
	return callee;
}

/*
 * A search of every path through a function for the jumps that leave it. Code with no symbol counts
 * as part of the function, so the search needs no sizes and works in a stripped program.
 */
struct search {
	struct callees *callees;
	uint64_t function;
	VECTOR(uint64_t) pending;
	struct map seen;
	struct callee found;
	bool is_unsure; /* there are several ways out, or one that cannot be followed */

	uint8_t window[WINDOW_BYTES];
	uint64_t window_address;
	size_t window_size;
};

/* Returns how many bytes can be read at *code. */
static size_t code_at(struct search *search, uint64_t address, const uint8_t **code)
{
	uint64_t offset = address - search->window_address;

	if (offset >= search->window_size || search->window_size - offset < PLT_STUB_BYTES) {
		search->window_address = address;
		search->window_size = linkage_read(&search->callees->linkage, address, PF_X,
						   search->window, sizeof(search->window));
		offset = 0;
	}
	*code = search->window + offset;
	return search->window_size - offset;
}

static void add_tail_callee(struct search *search, struct callee callee)
{
	const struct callee *found = &search->found;
	bool is_first = !found->address && !found->import;

	if (!callee.address && !callee.import)
		search->is_unsure = true;
	if (!is_first && (callee.address != found->address || callee.import != found->import))
		search->is_unsure = true;
	search->found = callee;
}

/* The start of the symbol that covers the address, or 0. */
static uint64_t symbol_around(const struct search *search, uint64_t address)
{
	uint64_t offset;

	return symbol_table_find(search->callees->symbols, address, &offset) ? address - offset : 0;
}

static void follow_jump(struct search *search, uint64_t target)
{
	uint64_t start = symbol_around(search, target);

	if (!start || callees_is_part_of(search->callees, start, search->function))
		vector_push(&search->pending, target);
	else
		add_tail_callee(search, (struct callee){ .address = start });
}

static void visit(struct search *search, uint64_t address)
{
	const uint8_t *code;
	size_t size = code_at(search, address, &code);
	uint64_t slot = decode_plt_stub(code, size, address);
	struct opcode opcode;

	if (slot) {
		add_tail_callee(search, linkage_slot(&search->callees->linkage, slot));
		return;
	}
	if (!size || !opcode_decode(code, size, address, &opcode) ||
	    opcode.flow == FLOW_COMPUTED_JUMP ||
	    (opcode.flow == FLOW_RETURN && opcode.is_tail_call)) {
		search->is_unsure = true;
		return;
	}
	if (opcode.flow == FLOW_JUMP || opcode.flow == FLOW_BRANCH)
		follow_jump(search, opcode.target);

	/*
	 * All of a symbol is searched, since no jump leads to an exception handler. The search does
	 * not run past its end, since a call that ends a function does not return.
	 */
	uint64_t start = symbol_around(search, address), next = address + opcode.size;
	bool goes_on =
		opcode.flow == FLOW_NEXT || opcode.flow == FLOW_CALL || opcode.flow == FLOW_BRANCH;

	if (symbol_around(search, next) == start && (start || goes_on))
		vector_push(&search->pending, next);
}

static struct callee search_for_tail_call(struct callees *callees, uint64_t function)
{
	struct search search = { .callees = callees, .function = function };

	vector_push(&search.pending, function);
	while (search.pending.count && !search.is_unsure) {
		uint64_t address = search.pending.items[--search.pending.count];
		bool is_new;

		map_obtain(&search.seen, &address, sizeof(address), 1, &is_new);
		if (search.seen.count > SEARCH_LIMIT)
			search.is_unsure = true;
		else if (is_new)
			visit(&search, address);
	}
	vector_free(&search.pending);
	map_clear(&search.seen);
	return search.is_unsure ? (struct callee){ 0 } : search.found;
}

struct callee callee_of_tail_call(struct callees *callees, struct image_file file, uint64_t address)
{
	struct function *function = function_at(callees, address);

	if (function->is_searched || !callees->is_native)
		return function->tail_callee;
	begin_reading(callees, file);

	struct callee callee = search_for_tail_call(callees, address);

	if (callees->linkage.has_failed)
		return (struct callee){ 0 };
	function = function_at(callees, address);
	function->is_searched = true;
	function->tail_callee = callee;
	return callee;
}
