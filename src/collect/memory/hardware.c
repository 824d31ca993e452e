/* Decodes the samples of the hardware engine, and counts their sources as perf c2c does. */
#include "collect/memory/hardware.h"

#include "collect/memory/access_stack.h"
#include "collect/memory/data_maps.h"

struct memory_decoder {
	struct decoder decoder;
	struct data_maps maps;
};

/* `source` is a sample's data source: a union perf_mem_data_src. */
#define SOURCE_HAS(source, field, value)                                                           \
	((source) >> PERF_MEM_##field##_SHIFT & PERF_MEM_##field##_##value)
#define LEVEL_IS(source, value) SOURCE_HAS(source, LVL, value)

/* POWER also calls another core of the same node remote, and then gives the hops. */
static bool is_remote(uint64_t source)
{
	return SOURCE_HAS(source, REMOTE, REMOTE) && !(source >> PERF_MEM_HOPS_SHIFT & 7);
}

static void count_hit(uint64_t source, uint64_t *counters)
{
	bool is_peer = SOURCE_HAS(source, SNOOPX, PEER);
	enum memory_counter dram_state =
		SOURCE_HAS(source, SNOOP, HIT) ? LOAD_SHARED : LOAD_EXCLUSIVE;

	if (LEVEL_IS(source, UNC))
		counters[LOAD_UNCACHED]++;
	if (LEVEL_IS(source, IO))
		counters[LOAD_IO]++;
	if (LEVEL_IS(source, LFB))
		counters[LOAD_FILL_BUFFER]++;
	if (LEVEL_IS(source, L1))
		counters[LOAD_L1]++;
	if (LEVEL_IS(source, L2)) {
		counters[LOAD_L2]++;
		if (is_peer)
			counters[LOAD_LOCAL_PEER]++;
	}
	if (LEVEL_IS(source, L3)) {
		if (SOURCE_HAS(source, SNOOP, HITM))
			counters[LOAD_LOCAL_HITM]++;
		else
			counters[LOAD_LLC]++;
		if (is_peer)
			counters[LOAD_LOCAL_PEER]++;
	}
	if (LEVEL_IS(source, LOC_RAM)) {
		counters[LOAD_LOCAL_DRAM]++;
		counters[dram_state]++;
	}
	if (LEVEL_IS(source, REM_RAM1) || LEVEL_IS(source, REM_RAM2) || is_remote(source)) {
		counters[LOAD_REMOTE_DRAM]++;
		counters[dram_state]++;
	}
}

static void count_load(uint64_t source, uint64_t cycles, uint64_t *counters)
{
	if (LEVEL_IS(source, HIT))
		count_hit(source, counters);
	if (LEVEL_IS(source, REM_CCE1) || LEVEL_IS(source, REM_CCE2) || is_remote(source)) {
		if (SOURCE_HAS(source, SNOOP, HIT))
			counters[LOAD_REMOTE_HIT] = 1;
		else if (SOURCE_HAS(source, SNOOP, HITM))
			counters[LOAD_REMOTE_HITM] = 1;
		else if (SOURCE_HAS(source, SNOOPX, PEER))
			counters[LOAD_REMOTE_HIT] = counters[LOAD_REMOTE_PEER] = 1;
	}
	counters[LOAD_MISS] = !!LEVEL_IS(source, MISS);
	counters[CYCLES_OF_LOADS] = counters[CYCLES_LONGEST] = cycles;
	counters[CYCLES_OF_LOCAL_HITM] = counters[LOAD_LOCAL_HITM] * cycles;
	counters[CYCLES_OF_REMOTE_HITM] = counters[LOAD_REMOTE_HITM] * cycles;
}

static void count_store(uint64_t source, uint64_t *counters)
{
	counters[STORE_UNCACHED] = LEVEL_IS(source, HIT) && LEVEL_IS(source, UNC);
	counters[STORE_L1_HIT] = LEVEL_IS(source, HIT) && LEVEL_IS(source, L1);
	counters[STORE_L1_MISS] = LEVEL_IS(source, MISS) && LEVEL_IS(source, L1);
	counters[STORE_NO_LEVEL] = !!LEVEL_IS(source, NA);
}

/* Returns whether it is an access whose address is known. The latency is the weight's low half. */
static bool count_sample(const struct perf_record *sample, uint64_t *counters)
{
	uint64_t source = sample->data_source;

	counters[MEMORY_LOCKED] = !!SOURCE_HAS(source, LOCK, LOCKED);
	counters[MEMORY_BLOCKED_BY_DATA] = !!SOURCE_HAS(source, BLK, DATA);
	counters[MEMORY_BLOCKED_BY_ADDRESS] = !!SOURCE_HAS(source, BLK, ADDR);
	if (SOURCE_HAS(source, OP, LOAD)) {
		counters[MEMORY_LOADS] = 1;
		if (sample->address)
			count_load(source, (uint32_t)sample->weight, counters);
		else
			counters[LOAD_NO_ADDRESS] = 1;
	} else if (SOURCE_HAS(source, OP, STORE)) {
		counters[MEMORY_STORES] = 1;
		if (sample->address)
			count_store(source, counters);
		else
			counters[STORE_NO_ADDRESS] = 1;
	} else {
		counters[MEMORY_UNPARSED] = 1;
		return false;
	}
	return sample->address;
}

static void read_sample(struct decoder *decoder, const struct perf_record *sample,
			const struct binding *binding)
{
	struct trace *trace = decoder->trace;
	const struct memory_options *options = &trace->ctx->options.memory;
	bool is_kernel = (sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
	uint64_t counters[MEMORY_COUNTERS] = { 0 };
	struct key key = { .cpu = sample->cpu };

	(void)binding;
	if ((is_kernel ? options->only_user : options->only_kernel) ||
	    !trace_wants_cpu(trace, sample->cpu) ||
	    !trace_identify(trace, sample->pid, sample->tid, 0, &key))
		return;
	if (count_sample(sample, counters)) {
		struct line_place place = data_maps_find(&((struct memory_decoder *)decoder)->maps,
							 sample->pid, sample->tid, sample->address);

		memory_counters_set_times(counters, sample->time_ns, sample->time_ns);
		key.address = place.address;
		key.name = place.mapping ? name_intern(&trace->ctx->names, place.mapping) : NULL;
		c2c_key_set(&key,
			    (struct c2c_key){ .line_id = line_id_of(&place.key),
					      .shape = { .offset = sample->address % LINE_BYTES,
							 .write = counters[MEMORY_STORES],
							 .kernel = sample->address >> 63 } });
		key.stack = access_stack(trace->ctx, &key, sample->ip, sample->address,
					 sample->time_ns);
		trace->needs_kernel_names |= is_kernel;
	} else {
		key = (struct key){ 0 }; /* of NO_LINE */
	}

	struct stats *entry = aggregator_entry(decoder->aggregator, &key);
	struct stats one = c2c_stats(1, 0, counters);

	stats_merge(entry, &one);
	if (((const struct key *)map_key(entry))->overflow)
		decoder->aggregator->tick.losses.lost++;
	stack_release(key.stack);
}

static void read_other(struct decoder *decoder, const struct perf_record *record)
{
	struct process_event event;

	if (perf_process_event(decoder->trace->events, record, &event) ||
	    (event.is_data && event.path))
		data_maps_apply(&((struct memory_decoder *)decoder)->maps, &event);
}

/* A profile of cycles may have these fields too, but says nothing in them. */
static bool samples_memory(const struct perf_event *event)
{
	const uint64_t needed = PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
	const char *name = event->name ? event->name : "";

	return (event->attributes.sample_type & needed) == needed &&
	       (event->has_memory_samples || strstr(name, "mem-loads") ||
		strstr(name, "mem-stores") || strstr(name, "ibs_op"));
}

static bool prepare(struct decoder *decoder, struct error *error)
{
	(void)error;
	((struct memory_decoder *)decoder)->maps.is_live = !decoder->trace->input;
	vector_for_each(event, &decoder->trace->events->list) {
		if (samples_memory(*event))
			decoder->bindings[(*event)->index].handle = read_sample;
	}
	return true;
}

static void clear(struct decoder *decoder)
{
	data_maps_clear(&((struct memory_decoder *)decoder)->maps);
}

static bool suits(const struct perf_input *input)
{
	vector_for_each(event, &input->file->events.list) {
		if (samples_memory(*event))
			return true;
	}
	return false;
}

const struct decoder_type memory_decoder = {
	.size = sizeof(struct memory_decoder),
	.needs_data_maps = true,
	.can_be_gated = true,
	.suits = suits,
	.open_events = hardware_open_events,
	.needs_user_stacks = true,
	.prepare = prepare,
	.read_other = read_other,
	.clear = clear,
};
