/* Hands perf records to the decoders, and does what they all need. */
#include "collect/perf/decoder.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/units.h"

#define CACHE_LIMIT 65536

void trace_init(struct trace *trace, struct context *ctx, struct perf_events *events,
		const struct perf_input *input)
{
	const struct target *target = &ctx->target;

	*trace = (struct trace){ .ctx = ctx,
				 .events = events,
				 .input = input,
				 .tasks.is_live = !input,
				 .latest_ns = must_zalloc(CPU_LIMIT * sizeof(uint64_t)),
				 .own_pid = input ? 0 : (uint32_t)getpid() };
	if (input && (target->pids.count || target->tids.count))
		trace->tasks.filter = target;
}

static void destroy_decoder(struct decoder *decoder)
{
	if (decoder->type->clear)
		decoder->type->clear(decoder);
	free(decoder->bindings);
	free(decoder);
}

void trace_free(struct trace *trace)
{
	vector_for_each(decoder, &trace->decoders)
		destroy_decoder(*decoder);
	vector_free(&trace->decoders);
	traced_tasks_clear(&trace->tasks);
	map_clear(&trace->cgroup_paths);
	map_clear(&trace->address_names);
	vector_free(&trace->kernel_callchain);
	vector_free(&trace->user_callchain);
	free(trace->latest_ns);
}

const struct perf_event *find_tracepoint(const struct perf_events *events, const char *name)
{
	vector_for_each(event, &events->list) {
		if ((*event)->tracepoint && !strcmp((*event)->tracepoint->name, name) &&
		    ((*event)->attributes.sample_type & PERF_SAMPLE_RAW))
			return *event;
	}
	return NULL;
}

/* A tracepoint that was recorded twice is read once. */
static bool bind(struct decoder *decoder, const struct tracepoint_use *use, struct error *error)
{
	const struct perf_event *event = find_tracepoint(decoder->trace->events, use->name);
	const uint64_t needed = PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;

	if (!event)
		return true;
	if ((event->attributes.sample_type & needed) != needed)
		return fail(error,
			    "the samples of %s lack a time or a CPU. Record with -T --sample-cpu",
			    use->name);

	struct binding *binding = &decoder->bindings[event->index];

	binding->handle = use->handle;
	for (size_t i = 0; i < USED_FIELDS && use->fields[i]; i++) {
		binding->fields[i] = tracepoint_field(event->tracepoint, use->fields[i]);
		if (!binding->fields[i].size)
			return fail(error, "the format of %s has no field '%s'", use->name,
				    use->fields[i]);
	}
	return true;
}

struct decoder *trace_add_decoder(struct trace *trace, const struct decoder_type *type,
				  struct aggregator *aggregator, struct error *error)
{
	struct decoder *decoder = must_zalloc(type->size);
	bool is_ready = true;

	decoder->type = type;
	decoder->trace = trace;
	decoder->aggregator = aggregator;
	decoder->bindings = must_zalloc(trace->events->list.count * sizeof(struct binding));
	for (const struct tracepoint_use *use = type->uses; is_ready && use && use->name; use++)
		is_ready = bind(decoder, use, error);
	if (!is_ready || (type->prepare && !type->prepare(decoder, error))) {
		destroy_decoder(decoder);
		return NULL;
	}
	trace->wants_processes |= trace->input && type->needs_user_stacks;
	vector_push(&trace->decoders, decoder);
	return decoder;
}

static const char **cached_name(struct map *cache, uint64_t key, bool *is_new)
{
	if (cache->count == CACHE_LIMIT && !map_find(cache, &key, sizeof(key)))
		map_remove(cache, map_first(cache));
	return map_obtain(cache, &key, sizeof(key), sizeof(const char *), is_new);
}

/*
 * The resolver is not told of losses. One may have cost a mapping, but a file has no /proc to read
 * again, so the other mappings are the best that there is.
 */
static void pass_to_resolver(struct trace *trace, const struct perf_record *record)
{
	struct process_event event;

	if ((record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL ||
	    !perf_process_event(trace->events, record, &event) || event.kind == PROCESS_EVENTS_LOST)
		return;
	if (event.kind == PROCESS_MAP && !event.build_id.size) {
		const struct build_id *id =
			map_find(&trace->input->file->build_ids, event.path, strlen(event.path));

		if (id)
			event.build_id = *id;
	}
	event.is_recorded = true;
	resolver_add_event(trace->ctx->resolver, &event);
	trace->process_events++;
}

void trace_add_lost(struct trace *trace, uint64_t lost)
{
	trace->lost += lost;
	vector_for_each(decoder, &trace->decoders) {
		if (!(*decoder)->type->reads_ticks)
			(*decoder)->aggregator->tick.losses.lost += lost;
	}
}

static void read_other(struct trace *trace, const struct perf_record *record)
{
	struct cursor body = record->body;

	if (record->type == PERF_RECORD_LOST) {
		trace_add_lost(trace, perf_lost_count(record));
		trace->has_lost = true;
	}
	if (record->type == PERF_RECORD_CGROUP) {
		const char **path = cached_name(&trace->cgroup_paths, cursor_u64(&body), NULL);

		*path = name_intern(&trace->ctx->names, cursor_string(&body));
	}
	traced_tasks_apply(&trace->tasks, record);
	if (trace->wants_processes)
		pass_to_resolver(trace, record);
	vector_for_each(each, &trace->decoders) {
		struct decoder *decoder = *each;

		if (record->type == PERF_RECORD_LOST && decoder->type->handle_loss)
			decoder->type->handle_loss(decoder, record->cpu,
						   trace->latest_ns[record->cpu]);
		if (decoder->type->read_other)
			decoder->type->read_other(decoder, record);
	}
}

void trace_read(struct trace *trace, const void *bytes)
{
	struct perf_record record;
	bool is_parsed = perf_parse(trace->events, bytes, &record);

	if (record.type != PERF_RECORD_SAMPLE) {
		/* perf puts -1 there in the records that it synthesizes. */
		if (record.cpu >= CPU_LIMIT)
			record.cpu = 0;
		if (is_parsed && record.time_ns <= INT64_MAX)
			read_other(trace, &record);
		return;
	}
	if (!is_parsed || record.cpu >= CPU_LIMIT ||
	    (record.time_ns > INT64_MAX && record.event->tracepoint)) {
		trace_add_lost(trace, 1);
		return;
	}
	if (record.event->tracepoint)
		trace->latest_ns[record.cpu] = record.time_ns;
	vector_for_each(decoder, &trace->decoders) {
		const struct binding *binding = &(*decoder)->bindings[record.event->index];

		if (binding->handle)
			binding->handle(*decoder, &record, binding);
	}
}

/*
 * A recorder writes one CPU's records after another's. So if a file is cut off, a wait that has no
 * end is known to have lasted only as long as every CPU is there.
 */
static uint64_t complete_until(const struct trace *trace, uint64_t end_ns)
{
	const struct perf_file *file = trace->input ? trace->input->file : NULL;
	uint64_t shortest_ns = 0;

	if (!file || !file->lacks_records || end_ns <= file->complete_ns)
		return end_ns;
	for (uint32_t cpu = 0; cpu < CPU_LIMIT; cpu++)
		shortest_ns = earlier_ns(shortest_ns, trace->latest_ns[cpu]);
	return MIN(end_ns, MAX(shortest_ns, file->complete_ns));
}

void trace_close_tick(struct trace *trace, uint64_t end_ns)
{
	vector_for_each(each, &trace->decoders) {
		struct decoder *decoder = *each;

		aggregator_end_tick(decoder->aggregator, end_ns);
		if (decoder->type->flush)
			decoder->type->flush(decoder, complete_until(trace, end_ns));
		aggregator_close_tick(decoder->aggregator);
	}
}

void trace_prune(struct trace *trace)
{
	vector_for_each(decoder, &trace->decoders) {
		if ((*decoder)->type->prune)
			(*decoder)->type->prune(*decoder);
	}
	if (!trace->input || !trace->input->has_sums)
		traced_tasks_prune(&trace->tasks);
	/* Other code may come to have the addresses of a module. */
	if (!trace->input)
		map_clear(&trace->address_names);
}

static const char *cgroup_path(struct trace *trace, uint64_t id)
{
	struct context *ctx = trace->ctx;

	if (!trace->input)
		return cgroups_path(&ctx->cgroups, &ctx->names, id);

	const char **path = cached_name(&trace->cgroup_paths, id, NULL);

	if (!*path) {
		scoped_free char *label = must_asprintf("[cgroup %" PRIu64 "]", id);

		*path = name_intern(&ctx->names, label);
	}
	return *path;
}

bool trace_identify(struct trace *trace, uint32_t pid, uint32_t tid, uint64_t cgroup_id,
		    struct key *key)
{
	if ((pid && pid == trace->own_pid) || !traced_tasks_identify(&trace->tasks, pid, tid, key))
		return false;
	key->cgroup = cgroup_id ? cgroup_path(trace, cgroup_id) : NULL;
	return true;
}

bool trace_wants_cpu(const struct trace *trace, uint32_t cpu)
{
	const struct cpu_list *cpus = &trace->ctx->target.cpus;

	return !cpus->count || cpu_list_has(cpus, cpu);
}

const char *trace_name_address(struct trace *trace, uint64_t address)
{
	scoped_buffer struct buffer text = { 0 };
	bool is_new;
	const char **name = cached_name(&trace->address_names, address, &is_new);

	trace->needs_kernel_names = true;
	if (is_new && kernel_symbols_describe(trace->ctx->kernel_symbols, address, &text))
		*name = name_intern(&trace->ctx->names, buffer_text(&text));
	return *name;
}

void decoder_add_ended(struct decoder *decoder, struct wait *wait)
{
	wait->end_ns = MAX(wait->end_ns, wait->start_ns);
	wait->probability = 1;
	wait->direct = wait->end_ns - wait->start_ns >= decoder->threshold_ns;
	aggregator_add_ended(decoder->aggregator, wait);
}
