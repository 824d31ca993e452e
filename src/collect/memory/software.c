/* The software engine, as the main thread sees it. */
#include "collect/memory/software.h"

#include <errno.h>
#include <sys/eventfd.h>

#include "base/limits.h"
#include "base/thread.h"
#include "base/units.h"
#include "collect/bpf/wait_records.h"
#include "collect/memory/access_stack.h"
#include "collect/memory/sampler.h"
#include "collect/perf/target.h"
#include "perf/sample_rate.h"

/* 800 Hz, but not quite, so that it keeps no step with what the target does at round times. */
#define USUAL_PERIOD_NS 1250003
#define RING_PAGES 64
#define READ_TIMEOUT_NS (50 * NS_PER_MS)

struct software {
	struct source source;
	struct context *ctx;
	struct aggregator *aggregator;
	struct trace_target target;
	struct sampler sampler;
	uint64_t period_ns; /* between samples, and so what each weighs */
	pthread_t thread;
	bool is_running, is_stuck;
};

static void begin(struct source *source, uint64_t start_ns)
{
	struct software *software = (void *)source;

	software->sampler.pruned_ns = software->sampler.candidates.decayed_ns = start_ns;
	evlist_start(software->sampler.evlist);
	software->is_running = !thread_start(&software->thread, sampler_run, &software->sampler);
	if (!software->is_running)
		context_warn(software->ctx, "c2c has no samples: its thread cannot start. %s",
			     limit_remedy_for_task());
}

static void stop(struct software *software)
{
	if (!software->is_running)
		return;
	evlist_stop(software->sampler.evlist);
	software->sampler.is_stopping = true;
	eventfd_write(software->sampler.wake_fd, 1);
	software->is_stuck = !thread_join(software->thread);
	software->is_running = false;
}

static void set_threshold(struct source *source, uint64_t share)
{
	((struct software *)source)->sampler.share = share;
}

/* The sampler thread reads the rings. */
static void drain(struct source *source)
{
	(void)source;
}

static void add_samples(struct software *software, const struct key *key, uint64_t samples,
			uint64_t *counters)
{
	struct stats stats = c2c_stats(samples, samples * software->period_ns, counters);

	aggregator_add_stats(software->aggregator, key, &stats);
}

static struct stack *site_stack(struct software *software, const struct key *key,
				const struct site *site, uint32_t copy, uint64_t time_ns)
{
	const struct site_key *at = map_key(site);
	struct context *ctx = software->ctx;

	if (!site->callers.copies.count || resolver_backlog(ctx->resolver) > RESOLVER_BACKLOG_LIMIT)
		return access_stack(ctx, key, at->code, at->address, time_ns);
	return access_stack_with_callers(ctx, key, &site->callers.copies.items[copy], at->address,
					 time_ns);
}

/* Its samples are shared evenly between the copies of its callers. */
static void add_site(struct software *software, const struct candidate *candidate,
		     const struct site *site)
{
	const struct site_key *at = map_key(site);
	struct key key = { .name = name_intern(&software->ctx->names, candidate->mapping),
			   .address = candidate->address,
			   .pid = at->pid,
			   .tid = at->tid,
			   .cpu = at->cpu };
	uint64_t counters[MEMORY_COUNTERS] = { [MEMORY_WATCH_HITS] = site->hits,
					       [MEMORY_CHECK] = site->check,
					       [MEMORY_CONFIRMED] = candidate->was_confirmed,
					       [MEMORY_CLEARED] =
						       candidate->state == CANDIDATE_CLEARED,
					       [MEMORY_DOUBTED] =
						       candidate->state == CANDIDATE_DOUBTED };

	c2c_key_set(&key, (struct c2c_key){ .line_id = line_id_of(map_key(candidate)),
					    .shape = access_unpack(at->shape) });
	memory_counters_set_times(counters, site->first_ns, site->seen_ns);
	memcpy(key.comm, site->comm, sizeof(key.comm));
	memcpy(key.process, site->process, sizeof(key.process));

	uint32_t parts = site->samples ? (uint32_t)MAX(site->callers.copies.count, 1) : 1;

	for (uint32_t part = 0; part < parts; part++) {
		uint64_t samples = site->samples / parts;

		if (part < site->samples % parts)
			samples++;
		counters[access_unpack(at->shape).write ? MEMORY_STORES : MEMORY_LOADS] = samples;
		key.stack = site_stack(software, &key, site, part, candidate->seen_ns);
		add_samples(software, &key, samples, counters);
		stack_release(key.stack);
		counters[MEMORY_WATCH_HITS] = 0;
	}
}

/*
 * Moves a line's counts to the aggregator, or to `elsewhere` if it is not nominated. Each tick in
 * which it has samples repeats what its watchpoints found, so that any window can give the verdict.
 */
static void take_line(struct software *software, struct candidate *candidate, uint64_t *elsewhere)
{
	map_for_each(struct site, site, &candidate->sites) {
		bool writes = access_unpack(((const struct site_key *)map_key(site))->shape).write;
		bool was_watched = (site->hits && candidate->was_confirmed) || site->checked_ns;

		if (!candidate->is_nominated)
			elsewhere[writes ? MEMORY_STORES : MEMORY_LOADS] += site->samples;
		else if (site->samples || (candidate->samples && was_watched))
			add_site(software, candidate, site);
		site->samples = 0;
		callers_renew(&site->callers);
		if (site->has_exited)
			site->hits = 0;
	}
	if (!candidate->is_nominated)
		software->sampler.totals.samples += candidate->samples;
	candidate->samples = 0;
	candidate->was_confirmed = candidate->state == CANDIDATE_CONFIRMED;
}

static void take_samples(struct software *software)
{
	struct sampler *sampler = &software->sampler;
	uint64_t counters[MEMORY_COUNTERS] = { [MEMORY_UNDECODED] = sampler->totals.undecoded };

	map_for_each(struct candidate, candidate, &sampler->candidates.by_line)
		take_line(software, candidate, counters);
	add_samples(software, &(struct key){ 0 } /* of NO_LINE */, sampler->totals.samples,
		    counters);
	aggregator_add_losses(software->aggregator,
			      &(struct losses){ .lost = sampler->totals.lost });
	sampler->totals = (struct sample_totals){ 0 };
}

/*
 * Waits for the sampler thread to read the samples up to that time, but not for long: it may be in
 * a trial, or stuck on the memory of a process. The lock is held.
 */
static void await_reading(struct software *software, uint64_t end_ns)
{
	struct sampler *sampler = &software->sampler;
	struct timespec limit = ns_timespec(now_ns() + READ_TIMEOUT_NS);

	eventfd_write(sampler->wake_fd, 1);
	while (software->is_running && sampler->read_ns < end_ns &&
	       !pthread_cond_timedwait(&sampler->has_read, &sampler->lock, &limit))
		continue;
}

static void tick(struct source *source, uint64_t end_ns, enum flush_mode mode)
{
	struct software *software = (void *)source;

	if (mode == FLUSH_FINAL)
		stop(software);
	aggregator_end_tick(software->aggregator, end_ns);
	pthread_mutex_lock(&software->sampler.lock);
	await_reading(software, end_ns);
	take_samples(software);
	pthread_mutex_unlock(&software->sampler.lock);
	aggregator_close_tick(software->aggregator);
	trace_check_cpus(software->ctx, software->sampler.evlist);

	int refusal = software->sampler.refusal;

	if (refusal == ENOSPC)
		context_warn(software->ctx, "some lines stay unconfirmed: the debug registers are "
					    "in use, as by a debugger");
	else if (refusal)
		context_warn(software->ctx,
			     "some lines stay unconfirmed: cannot set a watchpoint: %s",
			     strerror(refusal));
}

static void destroy(struct source *source)
{
	struct software *software = (void *)source;
	struct sampler *sampler = &software->sampler;

	stop(software);
	/* The thread waits for the memory of a process, and may yet come back to all of this. */
	if (software->is_stuck)
		return;
	candidates_clear(&sampler->candidates);
	traced_tasks_clear(&sampler->tasks);
	data_maps_clear(&sampler->maps);
	code_reader_free(&sampler->code);
	close_fd(&sampler->wake_fd);
	evlist_destroy(sampler->evlist);
	trace_target_free(&software->target);
	free(software);
}

static const struct source_type software_source = {
	.name = "perf",
	.begin = begin,
	.set_threshold = set_threshold,
	.drain = drain,
	.tick = tick,
	.destroy = destroy,
};

static bool open_events(struct software *software, struct error *error)
{
	const struct memory_options *options = &software->ctx->options.memory;
	struct sampler *sampler = &software->sampler;
	bool reads_kernel = !options->only_user && code_reader_add_kernel(&sampler->code);

	if (options->only_kernel && !reads_kernel)
		return fail(error, "the kernel's code can be read only through BPF, which needs "
				   "root, or CAP_BPF and CAP_PERFMON");
	if (!trace_target_init(&software->target, software->ctx, error))
		return false;
	sampler->evlist = evlist_create(RING_PAGES, error);
	if (!sampler->evlist)
		return false;
	trace_target_gate(&software->target, software->ctx, sampler->evlist);
	if (!options->only_user && !reads_kernel)
		context_warn(software->ctx,
			     "c2c leaves out the kernel, whose code can be read only through BPF");
	if (options->is_verbose)
		complain("cpu-clock: every %s, with registers",
			 format_duration(software->period_ns).text);
	return trace_target_track(&software->target, sampler->evlist, TRACK_TASKS, error) &&
	       evlist_add(sampler->evlist,
			  &(struct evlist_request){
				  .name = "cpu-clock",
				  .attributes = { .type = PERF_TYPE_SOFTWARE,
						  .config = PERF_COUNT_SW_CPU_CLOCK,
						  .sample_period = software->period_ns,
						  .sample_type = PERF_SAMPLE_REGS_INTR |
								 PERF_SAMPLE_STACK_USER,
						  .sample_stack_user = CALLER_STACK_BYTES,
						  .sample_regs_intr = PERF_REGISTERS,
						  .exclude_idle = 1,
						  .exclude_kernel = !reads_kernel,
						  .exclude_user = options->only_kernel },
				  .target = &software->target.evlist,
				  .cpus = &software->ctx->target.cpus },
			  error);
}

struct source *software_create(struct context *ctx, struct aggregator *aggregator,
			       struct error *error)
{
	if (strcmp(MACHINE_NAME, "x86_64") != 0) {
		error_set(
			error,
			"the software engine decodes only x86-64 code, and Arm SPE is not decoded");
		return NULL;
	}

	struct software *software = must_zalloc(sizeof(*software));

	software->source = (struct source){ .type = &software_source, .fd = -1 };
	software->ctx = ctx;
	software->aggregator = aggregator;
	software->period_ns = MAX(USUAL_PERIOD_NS, shortest_sample_period_ns());
	software->target.evlist.cgroup_fd = -1;
	software->sampler.target = &ctx->target;
	software->sampler.options = &ctx->options.memory;
	software->sampler.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	software->sampler.maps.is_live = software->sampler.tasks.is_live = true;
	pthread_mutex_init(&software->sampler.lock, NULL);
	monotonic_cond_init(&software->sampler.has_read);
	if (!open_events(software, error)) {
		destroy(&software->source);
		return NULL;
	}
	trace_target_introduce(&software->target, &software->sampler.tasks);
	context_follow_processes(ctx, &software->target.tasks);
	return &software->source;
}
