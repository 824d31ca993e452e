/* Finds a function's calls on locks, and puts them in the order of its source. */
#include "symbols/runtimes/go/critical_sections.h"

#include "base/text.h"
#include "symbols/code/call_opcodes.h"

#define FUNCTION_BYTES_LIMIT 65536
#define KNOWN_CALLS_LIMIT 16384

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

static bool scan_calls(const struct pclntab *table, const struct go_function *function,
		       const struct buffer *code, uint64_t return_address)
{
	uint64_t here = rank_in_source(table, function, return_address);
	uint64_t last = 0, next = UINT64_MAX;
	bool last_acquires = false, next_releases = false;

	for (size_t end = CALL_BYTES; end <= code->size; end += MAX(table->instruction_bytes, 1)) {
		const char *callee =
			callee_before(table, (const uint8_t *)code->bytes + end - CALL_BYTES,
				      function->start + end);
		bool acquires = *callee && ends_with_any(callee, acquiring);

		if (!acquires && !(*callee && ends_with_any(callee, releasing)))
			continue;

		uint64_t rank = rank_in_source(table, function, function->start + end);

		if (last < rank && rank < here) {
			last = rank;
			last_acquires = acquires;
		} else if (here <= rank && rank < next) {
			next = rank;
			next_releases = !acquires;
		}
	}
	return last_acquires || next_releases;
}

/* The runtime's own locks are not the program's. */
static bool scan_function(struct go *go, uint64_t return_address)
{
	const struct pclntab *table = &go_file_of(go)->table;
	scoped_buffer struct buffer code = { 0 };
	struct go_function function;

	if (!pclntab_find(table, return_address - 1, &function) ||
	    starts_with(function.name, "runtime.") || starts_with(function.name, "internal/") ||
	    !remote_append(&go->base.remote, go->base.bias + function.start,
			   function.end - function.start, FUNCTION_BYTES_LIMIT, &code))
		return false;
	return scan_calls(table, &function, &code, return_address);
}

bool is_in_critical_section(struct go *go, uint64_t return_address)
{
	bool is_new;

	if (go->critical_calls.count == KNOWN_CALLS_LIMIT)
		map_clear(&go->critical_calls);

	bool *is_critical = map_obtain(&go->critical_calls, &return_address, sizeof(return_address),
				       sizeof(*is_critical), &is_new);

	if (is_new)
		*is_critical = scan_function(go, return_address);
	return *is_critical;
}
