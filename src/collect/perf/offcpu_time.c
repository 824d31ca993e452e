/*
 * Reads the samples of `perf record --off-cpu`. Most are sums, which come last with made-up times.
 * Newer perfs also write each long wait as it ends, and put both kinds into the raw data.
 */
#include "bpf/scheduler.h"
#include "collect/perf/decoder.h"
#include "entries/offcpu.h"

static bool is_thread_of(const struct traced_tasks *tasks, uint32_t tid, uint32_t pid)
{
	const struct traced_task *task = traced_tasks_find(tasks, tid);

	return task && task->pid == pid;
}

/*
 * Reads the sample that is inside the raw data. For a single wait, some perfs put the tid first and
 * some the pid, so the known tasks decide.
 */
static bool unwrap(const struct trace *trace, bool is_sum, struct perf_record *sample)
{
	struct cursor raw = sample->raw;
	uint32_t first = cursor_u32(&raw), second = cursor_u32(&raw);
	/* Whether `first` is the tid. */
	bool is_swapped = !is_sum && !is_thread_of(&trace->tasks, second, first) &&
			  (is_thread_of(&trace->tasks, first, second) ||
			   !is_thread_of(&trace->tasks, first, first));

	sample->pid = is_swapped ? second : first;
	sample->tid = is_swapped ? first : second;
	sample->period = cursor_u64(&raw);

	uint64_t length = cursor_u64(&raw);

	sample->chain = cursor_part(&raw, length > raw.left ? SIZE_MAX : length * sizeof(uint64_t));
	sample->cgroup_id = cursor_u64(&raw);
	return !raw.overrun;
}

static void read_sample(struct decoder *decoder, const struct perf_record *record,
			const struct binding *binding)
{
	struct trace *trace = decoder->trace;
	struct perf_record sample = *record;
	struct wait wait = { .key.kind = STATE_UNKNOWN, /* perf does not write it */
			     .end_ns = record->time_ns,
			     .cpu = record->cpu };
	bool is_sum = record->time_ns > INT64_MAX || !record->time_ns;

	(void)binding;
	if (((record->event->attributes.sample_type & PERF_SAMPLE_RAW) &&
	     !unwrap(trace, is_sum, &sample)) ||
	    sample.period > INT64_MAX) {
		decoder->aggregator->tick.losses.lost++;
		return;
	}
	if (is_sum && (!trace->is_whole || trace->ctx->target.cpus.count))
		return;
	if (!trace_wants_cpu(trace, sample.cpu) ||
	    !trace_identify(trace, sample.pid, sample.tid, sample.cgroup_id, &wait.key))
		return;
	sample.misc = PERF_RECORD_MISC_USER;
	sample.registers = sample.stack = (struct cursor){ 0 };
	wait.key.stack = decoder_take_stack(decoder, &sample, BLOCKED_FRAMES);
	if (is_sum) {
		aggregator_add_stats(decoder->aggregator, &wait.key,
				     &(struct stats){ .total_ns = sample.period, .summed = true });
	} else {
		wait.waiter = sample.tid;
		wait.start_ns = wait.end_ns - MIN(wait.end_ns, sample.period);
		decoder_add_ended(decoder, &wait);
	}
	stack_release(wait.key.stack);
}

static bool prepare(struct decoder *decoder, struct error *error)
{
	(void)error;
	decoder->bindings[decoder->trace->input->offcpu_time->index].handle = read_sample;
	return true;
}

static void warn_at_end(struct decoder *decoder)
{
	if (!decoder->trace->is_whole || decoder->trace->ctx->target.cpus.count)
		context_warn(decoder->trace->ctx,
			     "the off-CPU time that perf summed has no time and no CPU, so --time, "
			     "--interval and -C leave it out");
}

static bool suits(const struct perf_input *input)
{
	return input->has_sums;
}

const struct decoder_type offcpu_time_decoder = {
	.size = sizeof(struct decoder),
	.suits = suits,
	.needs_user_stacks = true,
	.prepare = prepare,
	.warn_at_end = warn_at_end,
};
