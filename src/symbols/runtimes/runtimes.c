/* Recognises runtimes, attaches them to processes, and passes stacks to them. */
#include "symbols/runtimes/runtimes.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include "base/units.h"
#include "symbols/process/proc_stat.h"

/* Only its contents tell that a program is Go's, so the first few are loaded to see. */
#define EARLY_PROGRAMS 16
#define REPUBLISH_NS NS_PER_SECOND
#define REWATCH_NS (10 * NS_PER_SECOND)
#define GONE_LIFE_NS (5 * NS_PER_SECOND)
#define UNUSED_LIFE_NS (600 * NS_PER_SECOND)
#define PROCESS_LIMIT 1024

static const struct runtime_ops *const kinds[RUNTIME_KINDS] = { &go_ops, &python_ops, &hotspot_ops,
								&v8_ops };

struct runtime_file *runtime_file_load(const struct elf_contents *file)
{
	for (size_t kind = 0; kind < RUNTIME_KINDS && gelf_getclass(file->elf) == ELFCLASS64;
	     kind++) {
		struct runtime_file *loaded = kinds[kind]->load(file);

		if (loaded) {
			loaded->ops = kinds[kind];
			loaded->references = 1;
			return loaded;
		}
	}
	return NULL;
}

void runtime_file_release(struct runtime_file *file)
{
	if (!file || --file->references)
		return;
	if (file->ops->unload)
		file->ops->unload(file);
	free(file->unknown_version);
	free(file);
}

void runtimes_init(struct runtimes *runtimes)
{
	*runtimes = (struct runtimes){ .layouts_fd = -1 };
	queue_init(&runtimes->reports);
}

static void detach(struct runtime **slot)
{
	struct runtime *runtime = *slot;

	if (!runtime)
		return;
	if (runtime->file->ops->detach)
		runtime->file->ops->detach(runtime);
	runtime_file_release(runtime->file);
	map_clear(&runtime->watched_loops);
	free(runtime->path);
	free(runtime);
	*slot = NULL;
}

static void forget_process(struct runtimes *runtimes, struct process_runtimes *process)
{
	for (size_t kind = 0; kind < RUNTIME_KINDS; kind++)
		detach(&process->by_kind[kind]);
	map_remove(&runtimes->processes, process);
}

void runtimes_clear(struct runtimes *runtimes)
{
	struct batch reports = queue_take(&runtimes->reports);
	int layouts_fd = runtimes->layouts_fd;

	for (struct runtime_report *report; (report = batch_pop(&reports));)
		runtime_report_destroy(report);
	map_for_each(struct process_runtimes, process, &runtimes->processes)
		forget_process(runtimes, process);
	map_clear(&runtimes->processes);
	map_clear(&runtimes->pages);
	close_fd(&layouts_fd);
}

void runtime_report(struct runtime *runtime, struct runtime_report report)
{
	struct runtime_report *copy = must_memdup(&report, sizeof(report));
	struct batch batch = { 0 };

	copy->pid = runtime->remote.pid;
	copy->time_ns = runtime->remote.since_ns;
	batch_append(&batch, &copy->link);
	queue_put(&runtime->all->reports, &batch);
}

/* It names no process, so that a server that forks gives one notice. */
void runtime_give_up(struct runtime *runtime, const char *version)
{
	struct runtime_report report = { .kind = REPORT_NOTICE };

	buffer_printf(&report.text, "%s in %s gets only native frames: pxtop reads %s", version,
		      runtime->path, runtime->file->ops->versions);
	runtime_report(runtime, report);
	runtime->is_disabled = true;
	runtime->due_ns = 0;
}

static void write_layout(const struct runtime *runtime, uint32_t tid, struct runtime_layout layout)
{
	struct layout_key key = { .start_stack = runtime->remote.start_stack, .tid = tid };

	if (runtime->all->layouts_fd >= 0)
		bpf_map_update_elem(runtime->all->layouts_fd, &key, &layout, BPF_ANY);
}

void runtime_publish(struct runtime *runtime)
{
	runtime->published_ns = now_ns();
	if (runtime->file->ops->layout)
		write_layout(runtime, 0, runtime->file->ops->layout(runtime));
}

void runtime_watch_loop(struct runtime *runtime, uint32_t tid, struct loop_layout loop)
{
	if (runtime->watched_loops.count == LAYOUT_SLOTS)
		map_clear(&runtime->watched_loops);
	*(uint64_t *)map_obtain(&runtime->watched_loops, &tid, sizeof(tid), sizeof(uint64_t),
				NULL) = now_ns();
	write_layout(runtime, tid, (struct runtime_layout){ .kind = LAYOUT_OF_LOOP, .loop = loop });
}

bool runtime_should_watch_loop(const struct runtime *runtime, uint32_t tid)
{
	const uint64_t *watched_ns = map_find(&runtime->watched_loops, &tid, sizeof(tid));

	return !watched_ns || *watched_ns + REWATCH_NS < runtime->remote.since_ns;
}

const struct runtime_sample *runtime_sample_of(struct runtime *runtime,
					       const struct user_context *context)
{
	const struct runtime_sample *sample = context->runtime_sample;

	if (sample && sample->kind == runtime->file->ops->layout(runtime).kind)
		return sample;
	/* The map may have evicted it. If it has another runtime's, that one stays. */
	if (!sample && context->time_ns > runtime->published_ns + REPUBLISH_NS)
		runtime_publish(runtime);
	return NULL;
}

bool runtime_has_frame(const struct runtime *runtime, const struct frame *frame)
{
	return frame->language == LANGUAGE_NATIVE && frame->object &&
	       !strcmp(frame->object, runtime->path);
}

struct process_runtimes *runtimes_begin_sample(struct runtimes *runtimes,
					       const struct user_context *context)
{
	uint64_t key[] = { context->pid, context->start_stack };
	struct process_runtimes *process = map_find(&runtimes->processes, key, sizeof(key));

	if (!process)
		return NULL;
	map_touch(&runtimes->processes, process);
	for (size_t kind = 0; kind < RUNTIME_KINDS; kind++) {
		struct runtime *runtime = process->by_kind[kind];

		if (runtime && runtime->ended_ns && context->time_ns > runtime->ended_ns)
			detach(&process->by_kind[kind]);
		if (!process->by_kind[kind])
			continue;
		runtime->remote.tid = context->tid;
		runtime->used_ns = MAX(runtime->used_ns, context->time_ns);
		remote_begin(&runtime->remote, context->time_ns);
		if (runtime->file->ops->inspect && !runtime->due_ns && !runtime->is_disabled)
			runtime->due_ns = context->time_ns;
		runtimes->due_ns = earlier_ns(runtimes->due_ns, runtime->due_ns);
	}
	return process;
}

static struct runtime **slot_for(struct runtimes *runtimes, const struct user_context *context,
				 const struct runtime_file *file)
{
	uint64_t key[] = { context->pid, context->start_stack };
	struct process_runtimes *process =
		map_obtain(&runtimes->processes, key, sizeof(key), sizeof(*process), NULL);
	size_t kind = 0;

	while (kind + 1 < RUNTIME_KINDS && kinds[kind] != file->ops)
		kind++;
	return &process->by_kind[kind];
}

static bool attach(struct runtimes *runtimes, const struct user_context *context,
		   struct runtime_file *file, const char *path, uint64_t bias)
{
	struct runtime **slot = slot_for(runtimes, context, file);

	/*
	 * Of two runtimes of a kind in one process, the first is kept. But one that was attached
	 * early may be of the program before an exec.
	 */
	if (*slot &&
	    ((*slot)->is_confirmed || ((*slot)->bias == bias && !strcmp((*slot)->path, path)))) {
		(*slot)->is_confirmed |= context->registers != NULL;
		return false;
	}
	detach(slot);

	struct runtime *runtime = *slot = must_zalloc(file->ops->size);

	file->references++;
	*runtime = (struct runtime){ .file = file,
				     .path = must_strdup(path),
				     .bias = bias,
				     .remote = { .pid = context->pid,
						 .start_stack = context->start_stack,
						 .pages = &runtimes->pages },
				     .all = runtimes,
				     .is_confirmed = context->registers };
	if (file->unknown_version)
		runtime_give_up(runtime, file->unknown_version);
	else
		runtime_publish(runtime);
	runtimes_begin_sample(runtimes, context);
	return true;
}

bool runtimes_attach(struct runtimes *runtimes, const struct user_context *context,
		     const struct code_location *location, uint64_t pc)
{
	struct runtime_file *file = location->image ? image_runtime(location->image) : NULL;

	return file && attach(runtimes, context, file, location->path, pc - location->address);
}

static bool is_named_as_runtime(const struct mapping *mapping)
{
	const char *name = base_name(mapping->path);

	if (starts_with(name, "lib"))
		name += strlen("lib");
	for (size_t kind = 0; kind < RUNTIME_KINDS; kind++) {
		if (kinds[kind]->file_name && starts_with(name, kinds[kind]->file_name))
			return true;
	}
	return false;
}

static void attach_early(struct runtimes *runtimes, const struct process_event *event,
			 const struct mapping *mapping, uint64_t start_stack)
{
	struct image *image = object_image(mapping->object);
	struct user_context context = { .pid = event->pid, .tid = event->tid, .time_ns = now_ns() };
	uint64_t address;

	if (!image || !image_runtime(image) ||
	    !segments_mapping_address(image_segments(image), mapping->file_offset, &address))
		return;
	context.start_stack =
		start_stack ? start_stack : proc_stat_read(event->tid, STAT_START_STACK);
	if (!context.start_stack)
		return;
	runtimes_begin_sample(runtimes, &context);
	attach(runtimes, &context, image_runtime(image), mapping->path, mapping->start - address);
}

/* Without address randomisation, the next program may have the same start_stack. */
static void end_at_exec(struct runtimes *runtimes, const struct process_event *event)
{
	map_for_each(struct process_runtimes, process, &runtimes->processes) {
		for (size_t kind = 0; kind < RUNTIME_KINDS; kind++) {
			struct runtime *runtime = process->by_kind[kind];

			if (runtime && runtime->remote.pid == event->pid && !runtime->ended_ns)
				runtime->remote.gone_ns = runtime->ended_ns = event->time_ns;
		}
	}
}

void runtimes_see_event(struct runtimes *runtimes, const struct process_event *event,
			const struct address_space *address_space)
{
	if (event->kind == PROCESS_EXEC)
		end_at_exec(runtimes, event);
	if (!address_space || !address_space->mappings.count || runtimes->layouts_fd < 0 ||
	    (event->kind != PROCESS_FOUND && event->kind != PROCESS_MAP) ||
	    event->pid == (uint32_t)getpid())
		return;

	size_t count = address_space->mappings.count;

	for (size_t i = event->kind == PROCESS_MAP ? count - 1 : 0; i < count; i++) {
		const struct mapping *mapping = &address_space->mappings.items[i];

		if (is_named_as_runtime(mapping) ||
		    (mapping->is_program && runtimes->programs_tried++ < EARLY_PROGRAMS))
			attach_early(runtimes, event, mapping, address_space->start_stack);
	}
}

enum step runtimes_step(struct process_runtimes *process, struct unwind_state *state,
			const struct code_location *location, struct buffer *packed)
{
	for_each_runtime(runtime, process)
	{
		const struct runtime_ops *ops = (*runtime)->file->ops;
		enum step step =
			ops->step ? ops->step(*runtime, state, location, packed) : STEP_DECLINED;

		if (step != STEP_DECLINED)
			return step;
	}
	return STEP_DECLINED;
}

static bool splice(struct runtime *runtime, const struct user_context *context,
		   struct buffer *packed, size_t from, bool is_whole)
{
	scoped_free char *unwound = must_memdup(packed->bytes + from, packed->size - from);
	struct cursor cursor = cursor_over(unwound, packed->size - from);
	frame_list frames = { 0 };

	while (cursor.left)
		vector_push(&frames, frame_unpack(&cursor));
	is_whole = runtime->file->ops->splice(runtime, context, &frames, is_whole);
	buffer_truncate(packed, from);
	vector_for_each(frame, &frames)
		frame_pack(packed, frame);
	vector_free(&frames);
	return is_whole;
}

bool runtimes_splice(struct process_runtimes *process, const struct user_context *context,
		     struct buffer *packed, size_t from, bool is_whole)
{
	for_each_runtime(runtime, process)
	{
		if (!(*runtime)->file->ops->splice)
			continue;
		is_whole = splice(*runtime, context, packed, from, is_whole);
		/* The same native stack may have other frames spliced in next time. */
		if (context->trail)
			context->trail->is_broken = true;
	}
	return is_whole;
}

static bool has_expired(const struct process_runtimes *process, uint64_t now)
{
	for (size_t kind = 0; kind < RUNTIME_KINDS; kind++) {
		const struct runtime *runtime = process->by_kind[kind];

		if (runtime &&
		    (runtime->due_ns ||
		     runtime->used_ns + (runtime->remote.gone_ns ? GONE_LIFE_NS : UNUSED_LIFE_NS) >
			     now))
			return false;
	}
	return true;
}

void runtimes_end_tick(struct runtimes *runtimes)
{
	uint64_t now = now_ns();

	map_for_each(struct process_runtimes, process, &runtimes->processes) {
		if (runtimes->processes.count > PROCESS_LIMIT || has_expired(process, now))
			forget_process(runtimes, process);
	}
	map_clear(&runtimes->pages);
}
