/*
 * Finds what Python calls each thread, and who holds the locks that threads wait for.
 *
 * Only an RLock records its owner. But `with lock:` keeps the lock's __exit__ on the value stack of
 * its frame for as long as it holds the lock, so the owner is the thread that has that.
 */
#include "base/file.h"
#include "symbols/runtimes/python/code.h"
#include "symbols/runtimes/python/objects.h"

#define THREAD_LIMIT 2048
#define VALUE_LIMIT 32 /* of one value stack */
#define BLOCK_BYTES 12
#define BLOCK_DEPTH 8
#define BLOCK_LIMIT 20
#define METHOD_SELF 24
#define RLOCK_OWNER 24

struct thread {
	uint64_t identity; /* pthread_self() */
	uint64_t frame;
	uint32_t tid;
	uint64_t awaited; /* a lock, or 0 */
};

typedef VECTOR(struct thread) thread_list;

struct claim {
	uint32_t tid;
	bool is_waiting;
};

struct live_frame {
	uint64_t address, back;
	struct code *code; /* NULL for one that runs none */
	int32_t offset;
};

static uint64_t reference_at(struct python *python, uint64_t address)
{
	return remote_u64(&python->base.remote, address) & ~UINT64_C(7);
}

static struct live_frame read_frame(struct python *python, uint64_t address)
{
	const struct python_layout *layout = &version_of(python)->layout;
	struct remote *remote = &python->base.remote;
	struct heap_frame copy = { .function = reference_at(python, address + layout->frame_code),
				   .place = remote_u32(remote,
						       address + layout->frame_instruction) };
	struct live_frame frame = { .address = address,
				    .back = remote_u64(remote, address + layout->frame_back) };

	if (version_of(python)->minor >= 12 &&
	    remote_u8(remote, address + layout->frame_entry) >= layout->least_entry)
		return frame;
	copy.check = python_check_of(python, copy.function);
	frame.code = python_code_of(python, &copy, &frame.offset);
	return frame;
}

/* Returns the address of the value stack. `depth` is how much of that is surely in use. */
static uint64_t find_values(struct python *python, const struct live_frame *frame, uint32_t *depth)
{
	const struct python_version *version = version_of(python);
	struct remote *remote = &python->base.remote;

	if (version->minor >= 11) {
		uint64_t locals =
			remote_u32(remote, frame->code->address + version->code_local_count);

		*depth = code_kept_depth(python, frame->code, frame->offset);
		return frame->address + version->layout.frame_locals + locals * sizeof(uint64_t);
	}

	uint64_t last =
		(uint64_t)remote_u32(remote, frame->address + version->frame_block_count) - 1;

	*depth = last < BLOCK_LIMIT ? remote_u32(remote, frame->address + version->frame_blocks +
								 last * BLOCK_BYTES + BLOCK_DEPTH)
				    : 0;
	return remote_u64(remote, frame->address + version->frame_value_stack);
}

static bool has_type(struct python *python, uint64_t object, const char *prefix)
{
	scoped_buffer struct buffer name = { 0 };

	return python_type_name(python, object, &name) && starts_with(buffer_text(&name), prefix);
}

/* The lock that a slot has, itself or as a bound method; or 0. */
static uint64_t lock_in_slot(struct python *python, uint64_t slot)
{
	uint64_t object = reference_at(python, slot);

	if (has_type(python, object, "builtin_"))
		object = remote_u64(&python->base.remote, object + METHOD_SELF);
	return has_type(python, object, "_thread.lock") || has_type(python, object, "_thread.RLock")
		       ? object
		       : 0;
}

/* Above what the blocks keep there may be iterators, and then comes the lock that is being taken.
 */
static uint64_t find_awaited_lock(struct python *python, uint64_t innermost)
{
	struct live_frame frame = read_frame(python, innermost);
	uint32_t depth;

	if (!frame.code || !code_takes_lock(python, frame.code, frame.offset))
		return 0;

	uint64_t values = find_values(python, &frame, &depth), lock = 0;

	for (uint64_t i = depth; !lock && i < VALUE_LIMIT; i++)
		lock = lock_in_slot(python, values + i * sizeof(uint64_t));
	return lock;
}

/*
 * Condition.wait() lets go of a lock without leaving its `with`. So the claim of a thread that
 * waits gives way to another's, and two that are alike cancel out.
 */
static void add_claim(struct map *owners, uint64_t lock, const struct thread *thread,
		      bool is_waiting)
{
	bool is_new;
	struct claim *claim = map_obtain(owners, &lock, sizeof(lock), sizeof(*claim), &is_new);

	if (is_new || (claim->is_waiting && !is_waiting))
		*claim = (struct claim){ thread->tid, is_waiting };
	else if (claim->is_waiting == is_waiting && claim->tid != thread->tid)
		claim->tid = 0;
}

/* Adds to a map from locks to their claims. */
static void find_held_locks(struct python *python, const struct thread *thread, struct map *owners)
{
	struct live_frame frame = { .back = thread->frame };
	bool is_waiting = false;

	for (size_t count = 0; frame.back && count < HEAP_FRAMES; count++) {
		uint32_t depth = 0;

		frame = read_frame(python, frame.back);
		is_waiting |= frame.code && code_awaits_event(frame.code);

		uint64_t values = frame.code ? find_values(python, &frame, &depth) : 0;

		for (uint64_t i = 0; i < MIN(depth, VALUE_LIMIT); i++) {
			uint64_t lock = lock_in_slot(python, values + i * sizeof(uint64_t));

			if (lock && !(is_waiting && lock == thread->awaited))
				add_claim(owners, lock, thread, is_waiting);
		}
	}
}

/* The first frame of a threading.Thread has that object as its first variable. 0 for others. */
static uint64_t find_thread_object(struct python *python, uint64_t innermost)
{
	struct live_frame frame = { .back = innermost };
	uint64_t object = 0;

	for (size_t count = 0; frame.back && count < HEAP_FRAMES; count++) {
		frame = read_frame(python, frame.back);
		if (!frame.code)
			continue;
		object = 0;
		if (ends_with(buffer_text(&frame.code->name), "_bootstrap") &&
		    ends_with(buffer_text(&frame.code->file), "threading.py"))
			object = reference_at(
				python, frame.address + version_of(python)->layout.frame_locals);
	}
	return object;
}

static uint32_t own_pid_of(struct python *python)
{
	scoped_buffer struct buffer status = { 0 };

	if (python->own_pid || !read_file(&status, "/proc/%u/status", python->base.remote.pid))
		return python->own_pid;
	/* It has one for each namespace, with its own last. */
	for (const char *next = status_field(&status, "NSpid"); *next && *next != '\n';) {
		char *end;

		python->own_pid = (uint32_t)strtoul(next, &end, 10);
		next = end == next ? "" : end;
	}
	return python->own_pid;
}

static void report_name(struct python *python, uint32_t tid, uint64_t object, struct map *names)
{
	struct runtime_report report = { .kind = REPORT_THREAD_NAME, .tid = tid };
	const uint64_t *known = map_find(&python->names, &tid, sizeof(tid));

	python_read_string(python, python_attribute(python, object, "_name"), &report.text);

	uint64_t hash = hash_bytes(buffer_text(&report.text), report.text.size, 0);

	*(uint64_t *)map_obtain(names, &tid, sizeof(tid), sizeof(hash), NULL) = hash;
	if (report.text.size && (!known || *known != hash))
		runtime_report(&python->base, report);
	else
		buffer_free(&report.text);
}

static struct thread read_thread(struct python *python, uint64_t state, bool is_only,
				 struct map *names)
{
	const struct python_version *version = version_of(python);
	struct remote *remote = &python->base.remote;
	struct thread thread = { .identity = remote_u64(remote,
							state + version->layout.state_thread_id),
				 .frame = remote_u64(remote, state + version->layout.state_frame) };

	if (version->layout.has_cframe)
		thread.frame = remote_u64(remote, thread.frame + version->layout.cframe_frame);
	if (!thread.frame)
		return thread;

	uint64_t object = is_only ? 0 : find_thread_object(python, thread.frame);

	/* The oldest is the main thread. After a fork, what it says of its number may be stale. */
	if (!remote_u64(remote, state + PYTHON_STATE_NEXT))
		thread.tid = own_pid_of(python);
	else if (version->state_tid)
		thread.tid = remote_u32(remote, state + version->state_tid);
	else
		thread.tid = python_small_integer(python,
						  python_attribute(python, object, "_native_id"));
	if (thread.tid && object)
		report_name(python, thread.tid, object, names);
	thread.awaited = find_awaited_lock(python, thread.frame);
	return thread;
}

/* Those of the main interpreter, which is the oldest. */
static void read_threads(struct python *python, thread_list *threads)
{
	struct python_layout layout = python_layout(&python->base).python;
	struct remote *remote = &python->base.remote;
	uint64_t interpreter = remote_u64(remote, layout.interpreters + sizeof(uint64_t));
	uint64_t state =
		interpreter ? remote_u64(remote, interpreter + layout.interpreter_states) : 0;
	bool is_only = !remote_u64(remote, state + PYTHON_STATE_NEXT);
	struct map names = { 0 };

	for (; state && threads->count < THREAD_LIMIT;
	     state = remote_u64(remote, state + PYTHON_STATE_NEXT))
		vector_push(threads, read_thread(python, state, is_only, &names));
	map_clear(&python->names);
	python->names = names;
}

static uint32_t find_owner(struct python *python, const thread_list *threads,
			   const struct map *owners, uint64_t lock)
{
	const struct claim *claim = map_find(owners, &lock, sizeof(lock));

	if (!has_type(python, lock, "_thread.RLock"))
		return claim ? claim->tid : 0;

	uint64_t identity = remote_u64(&python->base.remote, lock + RLOCK_OWNER);

	vector_for_each(thread, threads) {
		if (thread->identity == identity)
			return thread->tid;
	}
	return 0;
}

bool python_inspect(struct runtime *runtime)
{
	struct python *python = (struct python *)runtime;
	thread_list threads = { 0 };
	struct map owners = { 0 };
	bool has_waiter = false;

	read_threads(python, &threads);
	vector_for_each(thread, &threads)
		has_waiter |= thread->awaited != 0;
	for (size_t i = 0; has_waiter && i < threads.count; i++)
		find_held_locks(python, &threads.items[i], &owners);
	vector_for_each(thread, &threads) {
		uint32_t owner = thread->awaited
					 ? find_owner(python, &threads, &owners, thread->awaited)
					 : 0;

		if (owner && thread->tid)
			runtime_report(runtime, (struct runtime_report){ .kind = REPORT_LOCK_OWNER,
									 .tid = thread->tid,
									 .owner = owner });
	}
	map_clear(&owners);
	vector_free(&threads);
	return has_waiter;
}
