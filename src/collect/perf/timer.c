/*
 * Reads the samples of a clock or of the CPU's cycles, as an ordinary `perf record` takes them.
 * Each is weighted by its period, as in perf report.
 */
#include <string.h>

#include "collect/perf/decoder.h"
#include "entries/cpu.h"
#include "perf/sample_rate.h"

#define RUNNER_LIMIT 1024
#define LONGEST_PERIOD_NS (60 * NS_PER_SECOND)
/* Live, if every CPU is busy. */
#define SAMPLES_PER_SECOND 1000

/* A thread or CPU is taken to run for one more period after each of its samples. */
struct runner {
	uint64_t until_ns;
	uint32_t id;
};

struct timer_reader {
	struct decoder decoder;
	struct runner runners[RUNNER_LIMIT];
	uint32_t runner_count;
	bool guesses_cycle_rate;
};

/* A file may have several. The first kind that it has samples of is read. */
enum timer_kind {
	TIMER_CPU_CLOCK,
	TIMER_TASK_CLOCK,
	TIMER_CYCLES,
	TIMER_REFERENCE_CYCLES,
	TIMER_NONE,
};

static bool is_named_cycles(const char *name)
{
	static const char *const spellings[] = { "/cycles/", "/cycles,", "/cpu-cycles/",
						 "/cpu-cycles,", "/cpu_cycles/" };

	for (size_t i = 0; name && i < ARRAY_SIZE(spellings); i++) {
		if (strstr(name, spellings[i]))
			return true;
	}
	return false;
}

/* On a machine with two kinds of core, the upper half of the config says which PMU counts. */
static enum timer_kind kind_of(const struct perf_event *event)
{
	bool is_generic = event->attributes.type == PERF_TYPE_HARDWARE;
	uint32_t config = (uint32_t)event->attributes.config;

	if (perf_event_is_software(event, PERF_COUNT_SW_CPU_CLOCK))
		return TIMER_CPU_CLOCK;
	if (perf_event_is_software(event, PERF_COUNT_SW_TASK_CLOCK))
		return TIMER_TASK_CLOCK;
	if ((is_generic && config == PERF_COUNT_HW_CPU_CYCLES) || is_named_cycles(event->name))
		return TIMER_CYCLES;
	if (is_generic && config == PERF_COUNT_HW_REF_CPU_CYCLES)
		return TIMER_REFERENCE_CYCLES;
	return TIMER_NONE;
}

static enum timer_kind best_kind(const struct perf_events *events, bool needs_samples)
{
	enum timer_kind best = TIMER_NONE;

	vector_for_each(event, &events->list) {
		if ((*event)->samples || !needs_samples)
			best = MIN(best, kind_of(*event));
	}
	return best;
}

static uint64_t weight_of(struct timer_reader *timer, const struct perf_record *sample)
{
	const struct perf_event *event = sample->event;
	double period = (double)perf_sample_period(sample), ns_per_unit = 1;

	if (!period && event->attributes.freq)
		return NS_PER_SECOND / MAX(event->attributes.sample_freq, 1);
	if (perf_event_is_hardware(event))
		ns_per_unit = cycle_rate_ns_per_cycle(&event->cycle_rate);
	if (!ns_per_unit) {
		timer->guesses_cycle_rate = true;
		ns_per_unit = 1;
	}
	return (uint64_t)MIN(period * ns_per_unit + 0.5, (double)LONGEST_PERIOD_NS);
}

static uint32_t count_running(struct timer_reader *timer, const struct perf_record *sample,
			      uint64_t weight_ns)
{
	const struct perf_input *input = timer->decoder.trace->input;
	bool has_cpu = sample->event->attributes.sample_type & PERF_SAMPLE_CPU;
	struct runner own = { .until_ns = sample->time_ns + weight_ns,
			      .id = has_cpu ? sample->cpu : sample->tid };
	uint32_t count = 0;

	if (!sample->time_ns)
		return 1;
	for (uint32_t i = 0; i < MIN(timer->runner_count, RUNNER_LIMIT - 1); i++) {
		if (timer->runners[i].id != own.id && timer->runners[i].until_ns > sample->time_ns)
			timer->runners[count++] = timer->runners[i];
	}
	timer->runners[count++] = own;
	timer->runner_count = count;
	return input && input->file->online_cpus ? MIN(count, input->file->online_cpus) : count;
}

static void read_sample(struct decoder *decoder, const struct perf_record *sample,
			const struct binding *binding)
{
	struct timer_reader *timer = (void *)decoder;
	struct key key = { 0 };

	(void)binding;
	if (!trace_wants_cpu(decoder->trace, sample->cpu) ||
	    !trace_identify(decoder->trace, sample->pid, sample->tid, sample->cgroup_id, &key))
		return;

	uint64_t weight_ns = weight_of(timer, sample);

	if (sample->tid)
		key.parallelism = count_running(timer, sample, weight_ns);
	else
		key.kind = CPU_IDLE;
	key.stack = decoder_take_stack(decoder, sample, RUNNING_FRAMES);
	cpu_add_unscaled_sample(decoder->aggregator, &key, sample->time_ns, weight_ns);
	stack_release(key.stack);
}

static bool prepare(struct decoder *decoder, struct error *error)
{
	const struct perf_events *events = decoder->trace->events;
	enum timer_kind kind = best_kind(events, best_kind(events, true) != TIMER_NONE);

	(void)error;
	decoder->aggregator->history.capabilities = ONLY_SAMPLES_RUNS;
	vector_for_each(event, &events->list) {
		if (kind_of(*event) == kind)
			decoder->bindings[(*event)->index].handle = read_sample;
	}
	return true;
}

static void warn_at_end(struct decoder *decoder)
{
	if (((struct timer_reader *)decoder)->guesses_cycle_rate)
		context_warn(decoder->trace->ctx,
			     "the samples do not show how fast the CPU ran, so the cpu view counts "
			     "a cycle as a nanosecond. Its shares are right");
}

static bool suits(const struct perf_input *input)
{
	return best_kind(&input->file->events, false) != TIMER_NONE;
}

static bool open_events(struct evlist *evlist, const struct evlist_plan *plan, struct error *error)
{
	uint64_t least_ns = evlist->cpus.count * NS_PER_SECOND / SAMPLES_PER_SECOND;
	struct evlist_request request = {
		.name = "cpu-clock",
		.attributes = { .type = PERF_TYPE_SOFTWARE,
				.config = PERF_COUNT_SW_CPU_CLOCK,
				.sample_period = off_beat_period_ns(
					MAX(least_ns, shortest_sample_period_ns())),
				.sample_type =
					PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN | plan->cgroup_field,
				.exclude_idle = 1 },
		.target = plan->opened_on,
		.cpus = &plan->target->cpus,
	};

	ask_for_stack_copies(&request.attributes, plan->options);
	return evlist_add(evlist, &request, error);
}

const struct decoder_type timer_decoder = {
	.size = sizeof(struct timer_reader),
	.suits = suits,
	.open_events = open_events,
	.needs_user_stacks = true,
	.prepare = prepare,
	.warn_at_end = warn_at_end,
};
