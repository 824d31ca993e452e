/* Writes samples in perf's layout. */
#include "recording/own_event.h"

/* Returns the frame that perf is to take for the sample's IP. */
static const struct frame *put_chain(struct buffer *chain, const struct own_sample *sample)
{
	const struct stack *stack = sample->stack;
	const struct frame *first = NULL, *first_of_mode = NULL;
	size_t frames = 0;

	for (uint32_t i = 0; stack && i < stack->all_count && frames < PERF_MAX_STACK_DEPTH; i++) {
		const struct frame *frame = stack->all_frames[i];

		if (frame->inlined || !frame->address)
			continue;
		if (!first)
			first = frame;
		if (!first_of_mode || (first_of_mode->kernel && !frame->kernel)) {
			first_of_mode = frame;
			buffer_put_u64(chain,
				       frame->kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER);
		}
		buffer_put_u64(chain, frame->address);
		frames++;
	}
	return sample->is_placed_in_program ? first_of_mode : first;
}

void own_event_write(struct own_event *event, struct buffer *out, const struct own_sample *sample)
{
	uint64_t id = event->event->ids.items[0],
		 cgroup_id = embedded_symbols_add_cgroup(event->embedded, sample->cgroup);
	scoped_buffer struct buffer chain = { 0 };
	const struct frame *place = put_chain(&chain, sample);
	size_t start = record_begin(out, PERF_RECORD_SAMPLE,
				    place && place->kernel ? PERF_RECORD_MISC_KERNEL
							   : PERF_RECORD_MISC_USER);

	buffer_put_u64(out, id);
	buffer_put_u64(out, place ? place->address : 0);
	buffer_put_u32(out, sample->pid);
	buffer_put_u32(out, sample->tid);
	buffer_put_u64(out, sample->time_ns);
	buffer_put_u64(out, id);
	buffer_put_u32(out, sample->cpu);
	buffer_put_u32(out, 0);
	buffer_put_u64(out, sample->period_ns);
	buffer_put_u64(out, chain.size / sizeof(uint64_t));
	buffer_append(out, chain.bytes, chain.size);
	buffer_put_u64(out, cgroup_id);
	record_end(out, start);
	event->written++;
}

/* Each has the time of one of those that it sums, so that perf finds the right mappings. */
static void write_those_with_stacks(struct own_event *event, struct buffer *out,
				    const struct map *entries)
{
	map_for_each(const struct stats, stats, entries) {
		const struct key *key = map_key(stats);
		struct own_sample sample = { .stack = stack_resolved(key->stack),
					     .cgroup = key->cgroup,
					     .pid = key->pid,
					     .tid = key->tid,
					     .time_ns = stats->seen.max_start_ns,
					     .period_ns = stats->total_ns };

		if (sample.stack)
			own_event_write(event, out, &sample);
	}
}

void own_event_write_timer_samples(struct own_event *event, struct buffer *out,
				   const struct tick *tick)
{
	write_those_with_stacks(event, out, &tick->entries);
	write_those_with_stacks(event, out, &tick->samples);
}
