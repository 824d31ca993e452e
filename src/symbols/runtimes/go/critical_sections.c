/* Finds a function's calls on locks, and puts them in the order of its source. */
#include "symbols/runtimes/go/critical_sections.h"

#include "base/text.h"
#include "symbols/code/call_opcodes.h"

#define FUNCTION_BYTES_LIMIT 65536
#define FUNCTION_LIMIT 16384
#define LOCK_CALL_LIMIT 64 /* in one function */

struct lock_call {
	uint64_t rank;
	bool acquires;
};

typedef VECTOR(struct lock_call) lock_call_list;

/* Lock() and Unlock() are mostly inlined, and leave only the calls of their slow paths. */
static const char *const acquiring[] = { ".Lock",
					 ".RLock",
					 ".TryLock",
					 ".lock",
					 ".lockSlow",
					 "_SemacquireMutex",
					 "_SemacquireRWMutexR",
					 NULL };
static const char *const releasing[] = { ".Unlock",	".RUnlock",	".unlock",
					 ".unlockSlow", ".rUnlockSlow", NULL };

static bool ends_with_any(const char *name, const char *const *suffixes)
{
	while (*suffixes && !ends_with(name, *suffixes))
		suffixes++;
	return *suffixes;
}

/* By line and then by address, since the compiler may move a slow path to the function's end. */
static uint64_t rank_in_source(const struct pclntab *table, const struct go_function *function,
			       uint64_t return_address)
{
	frame_list frames = { 0 };

	pclntab_frames(table, function, return_address - 1, &frames);

	uint64_t line = frames.items[frames.count - 1].line;

	vector_free(&frames);
	return line << 32 | (return_address - function->start);
}

/* "" unless those bytes are a direct call to the start of a function. */
static const char *callee_before(const struct pclntab *table, const uint8_t code[CALL_BYTES],
				 uint64_t return_address)
{
	uint64_t target = decode_call_before(code, return_address).target;
	struct go_function callee;

	return target && pclntab_find(table, target, &callee) && callee.start == target
		       ? callee.name
		       : "";
}

/* The runtime's own locks are not the program's. */
static lock_call_list find_lock_calls(struct go *go, const struct go_function *function)
{
	const struct pclntab *table = &go_file_of(go)->table;
	scoped_buffer struct buffer code = { 0 };
	lock_call_list calls = { 0 };

	if (!starts_with(function->name, "runtime.") && !starts_with(function->name, "internal/"))
		remote_append(&go->base.remote, go->base.bias + function->start,
			      function->end - function->start, FUNCTION_BYTES_LIMIT, &code);
	for (size_t end = CALL_BYTES; end <= code.size && calls.count < LOCK_CALL_LIMIT;
	     end += MAX(table->instruction_bytes, 1)) {
		uint64_t return_address = function->start + end;
		const char *callee = callee_before(
			table, (const uint8_t *)code.bytes + end - CALL_BYTES, return_address);

		if (*callee &&
		    (ends_with_any(callee, acquiring) || ends_with_any(callee, releasing)))
			vector_push(&calls,
				    (struct lock_call){
					    .rank = rank_in_source(table, function, return_address),
					    .acquires = ends_with_any(callee, acquiring) });
	}
	return calls;
}

void critical_sections_clear(struct go *go)
{
	map_for_each(lock_call_list, calls, &go->lock_calls)
		vector_free(calls);
	map_clear(&go->lock_calls);
}

static const lock_call_list *lock_calls_of(struct go *go, const struct go_function *function)
{
	bool is_new;

	if (go->lock_calls.count == FUNCTION_LIMIT)
		critical_sections_clear(go);

	lock_call_list *calls = map_obtain(&go->lock_calls, &function->start,
					   sizeof(function->start), sizeof(*calls), &is_new);

	if (is_new)
		*calls = find_lock_calls(go, function);
	return calls;
}

bool is_in_critical_section(struct go *go, uint64_t return_address)
{
	const struct pclntab *table = &go_file_of(go)->table;
	struct go_function function;

	if (!pclntab_find(table, return_address - 1, &function))
		return false;

	const lock_call_list *calls = lock_calls_of(go, &function);

	if (!calls->count)
		return false;

	uint64_t here = rank_in_source(table, &function, return_address);
	const struct lock_call *last = NULL, *next = NULL;

	vector_for_each(call, calls) {
		if (call->rank < here && (!last || call->rank > last->rank))
			last = call;
		else if (call->rank >= here && (!next || call->rank < next->rank))
			next = call;
	}
	return (last && last->acquires) || (next && !next->acquires);
}
