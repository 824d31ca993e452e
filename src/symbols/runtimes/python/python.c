/* Splices CPython's frames into a native stack. */
#include "symbols/runtimes/python/python.h"

#include "base/units.h"
#include "symbols/runtimes/python/code.h"
#include "symbols/runtimes/python/objects.h"

#define INTERPRETER "_PyEval_EvalFrameDefault"
/* data/reasons has rules for these two. Most builds have no symbol for the functions that wait. */
#define MARK_OF_GIL "[GIL]"
#define MARK_OF_LOCK "[lock]"

struct splicer {
	struct python *python;
	const struct user_context *context;
	const struct runtime_sample *sample;
	uint32_t next; /* of the sample's frames */
	frame_list frames;
	bool lacks_names;
};

/* From 3.12 it has no code of its own, and only marks a call from native code. */
static bool is_shim(const struct splicer *splicer, const struct heap_frame *frame)
{
	return frame->is_entry && version_of(splicer->python)->minor >= 12;
}

/* asyncio notes the time as each turn begins, in a variable of its loop. */
static void watch_loop(struct splicer *splicer, const struct code *code)
{
	struct python *python = splicer->python;
	const struct user_context *context = splicer->context;

	if (!runtime_should_watch_loop(&python->base, context->tid))
		return;

	uint64_t names = remote_u64(&python->base.remote,
				    code->address + version_of(python)->code_variables);
	int32_t variable = python_find_string(python, names, "end_time");

	if (variable >= 0)
		runtime_watch_loop(&python->base, context->tid,
				   (struct loop_layout){ code->address, (uint32_t)variable });
}

static void add_frame(struct splicer *splicer, const struct heap_frame *frame)
{
	int32_t offset;
	struct code *code = python_code_of(splicer->python, frame, &offset);

	if (!code) {
		splicer->lacks_names = true;
		vector_push(&splicer->frames, (struct frame){ .symbol = MARK_OF_UNKNOWN,
							      .language = LANGUAGE_PYTHON });
		return;
	}
	/* The interpreter makes up a frame of this name to finish a call of __init__. */
	if (!code->file.size || !strcmp(buffer_text(&code->file), "__init__"))
		return;
	if (code->is_loop)
		watch_loop(splicer, code);

	vector_push(&splicer->frames,
		    (struct frame){ .symbol = code->name.bytes,
				    .file = code->file.bytes,
				    .line = code_line(splicer->python, code, offset),
				    .language = LANGUAGE_PYTHON,
				    .role = code->is_callback ? ROLE_CALLBACK : ROLE_NONE });
}

/* Adds the frames that one call of the interpreter runs, or all that are left. */
static void add_call(struct splicer *splicer, bool is_last)
{
	while (splicer->next < splicer->sample->count) {
		const struct heap_frame *frame = &splicer->sample->frames[splicer->next++];

		if (!is_shim(splicer, frame))
			add_frame(splicer, frame);
		if (frame->is_entry && !is_last)
			return;
	}
}

/* There a waiter sleeps on a word of its own. The interpreter's other locks are semaphores. */
static bool is_musls_condition(const struct frame *frame)
{
	if (!frame || !frame->object || !frame->symbol)
		return false;

	const char *name = base_name(frame->object);

	return (!strcmp(name, "libc.so") || starts_with(name, "ld-musl")) &&
	       starts_with(frame->symbol, "pthread_cond_");
}

/* `called` is the outermost frame of libc's, or NULL. */
static const char *mark_of_wait(struct splicer *splicer, const struct frame *called,
				bool is_in_interpreter)
{
	const struct runtime_sample *sample = splicer->sample;
	uint64_t futex = splicer->context->futex_address;
	int32_t offset;

	if (!futex)
		return NULL;
	if (futex - sample->python.gil < GIL_BYTES ||
	    (is_in_interpreter && is_musls_condition(called)))
		return MARK_OF_GIL;

	struct code *code = python_code_of(splicer->python, &sample->frames[0], &offset);

	if (is_in_interpreter && code && code_takes_lock(splicer->python, code, offset))
		return MARK_OF_LOCK;
	return NULL;
}

static bool is_interpreter(const struct runtime *runtime, const struct frame *frame)
{
	return frame->symbol && !frame->inlined && starts_with(frame->symbol, INTERPRETER) &&
	       runtime_has_frame(runtime, frame);
}

/*
 * A stripped interpreter has no symbol for the cold part of that function, and the copy of the
 * stack may end early. So the last call that is seen gets all that are left, or with none, the
 * first frame of the interpreter's.
 */
static size_t find_last_call(const struct runtime *runtime, const frame_list *frames)
{
	size_t last = frames->count;

	for (size_t i = 0; i < frames->count; i++) {
		if (is_interpreter(runtime, &frames->items[i]) ||
		    (last == frames->count && runtime_has_frame(runtime, &frames->items[i])))
			last = i;
	}
	return last;
}

static bool is_of_libc(const struct frame *frame)
{
	const char *name = frame->object ? base_name(frame->object) : "";

	return starts_with(name, "libc.") || starts_with(name, "libc-") ||
	       starts_with(name, "libpthread") || starts_with(name, "ld-musl");
}

static void interleave(struct splicer *splicer, const frame_list *native)
{
	const struct runtime *runtime = &splicer->python->base;
	size_t last_call = find_last_call(runtime, native);
	bool is_in_libc = true;

	for (size_t i = 0; i < native->count; i++) {
		struct frame frame = native->items[i];
		bool is_own = runtime_has_frame(runtime, &frame);
		const char *mark = NULL;

		if (is_in_libc && !is_of_libc(&frame)) {
			is_in_libc = false;
			mark = mark_of_wait(splicer, i ? &native->items[i - 1] : NULL, is_own);
		}
		if (mark)
			vector_push(&splicer->frames,
				    (struct frame){ .symbol = mark, .object = runtime->path });
		if (i == last_call || is_interpreter(runtime, &frame))
			add_call(splicer, i == last_call);
		/* With `python -X perf`, each function also has a stub that is named for it. */
		if (is_own || (frame.symbol && starts_with(frame.symbol, "py::")))
			frame.role = ROLE_PLUMBING;
		vector_push(&splicer->frames, frame);
	}
	add_call(splicer, true);
}

static bool lacks_frames(const struct runtime *runtime, const frame_list *frames)
{
	vector_for_each(frame, frames) {
		if (is_interpreter(runtime, frame))
			return true;
	}
	return false;
}

static bool splice(struct runtime *runtime, const struct user_context *context, frame_list *frames,
		   bool is_whole)
{
	struct splicer splicer = { .python = (struct python *)runtime,
				   .context = context,
				   .sample = runtime_sample_of(runtime, context) };

	if (!splicer.sample || !splicer.sample->count)
		return is_whole && (splicer.sample || !lacks_frames(runtime, frames));

	/* Once the copy of the stack has reached the interpreter, little but plumbing can be
	 * missing. */
	is_whole |= find_last_call(runtime, frames) < frames->count;
	interleave(&splicer, frames);
	vector_free(frames);
	*frames = splicer.frames;
	return is_whole && splicer.sample->python.is_whole && !splicer.lacks_names;
}

static void detach(struct runtime *runtime)
{
	struct python *python = (struct python *)runtime;

	object_cache_clear(&python->codes, &code_type);
	map_clear(&python->names);
}

const struct runtime_ops python_ops = {
	.versions = "CPython 3.9 to 3.14, with the GIL",
	.file_name = "python",
	.load = python_load,
	.size = sizeof(struct python),
	.layout = python_layout,
	.splice = splice,
	.inspect = python_inspect,
	.inspection_period_ns = 400 * NS_PER_MS,
	.detach = detach,
};
