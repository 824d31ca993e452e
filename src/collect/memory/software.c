/* The software engine, as the main thread sees it. */
#include "collect/memory/software.h"

#include <errno.h>
#include <sys/eventfd.h>

#include "base/limits.h"
#include "base/thread.h"
#include "base/units.h"
#include "collect/bpf/wait_records.h"
#include "collect/memory/naming.h"
#include "collect/memory/sleuth.h"
#include "collect/perf/target.h"
#include "perf/sample_rate.h"

/* 800 Hz, but not quite, so that it keeps no step with what the target does at round times. */
#define USUAL_PERIOD_NS 1250003
#define RING_PAGES 64
#define PATIENCE_NS (50 * NS_PER_MS)

struct software {
	struct source source;
	struct context *ctx;
	struct aggregator *aggregator;
	struct trace_target target;
	struct sleuth sleuth;
	uint64_t period_ns; /* between samples, and so what each weighs */
	pthread_t thread;
	bool is_running, is_stuck;
};

static void begin(struct source *source, uint64_t start_ns)
{
	struct software *software = (void *)source;

	software->sleuth.swept_ns = software->sleuth.suspects.faded_ns = start_ns;
	evlist_start(software->sleuth.evlist);
	software->is_running = !thread_start(&software->thread, sleuth_run, &software->sleuth);
	if (!software->is_running) {

		context_warn(software->ctx, "c2c has no samples: its thread cannot start. %s",
			     limit_remedy_for_task());
	}
}

static void stop(struct software *software)
{
	if (!software->is_running)
		return;
	evlist_stop(software->sleuth.evlist);
	software->sleuth.is_stopping = true;
	eventfd_write(software->sleuth.wake_fd, 1);
	software->is_stuck = !thread_join(software->thread);
	software->is_running = false;
}

static void set_threshold(struct source *source, uint64_t share)
{
	((struct software *)source)->sleuth.share = share;
}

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

static struct stack *name_site(struct software *software, const struct key *key,
			       const struct site *site, uint32_t copy, uint64_t time_ns)
{
	const struct site_key *at = map_key(site);
	struct context *ctx = software->ctx;

	if (!site->callers.count || resolver_backlog(ctx->resolver) > RESOLVER_BACKLOG_LIMIT)
		return name_access(ctx, key, at->code, at->address, time_ns);
	return name_access_and_callers(ctx, key, &site->callers.copies[copy], at->address, time_ns);
}

/* Its samples are shared evenly between the copies of its callers. */
static void add_site(struct software *software, const struct suspect *suspect,
		     const struct site *site)
{
	const struct site_key *at = map_key(site);
	struct key key = { .name = name_intern(&software->ctx->names, suspect->mapping),
			   .address = suspect->address,
			   .pid = at->pid,
			   .tid = at->tid,
			   .cpu = at->cpu };
	uint64_t counters[MEMORY_COUNTERS] = { [MEMORY_WATCH_HITS] = site->hits,
					       [MEMORY_CONFIRMED] = suspect->was_confirmed,
					       [MEMORY_CLEARED] =
						       suspect->finding == FINDING_CLEARED,
					       [MEMORY_DOUBTED] =
						       suspect->finding == FINDING_DOUBTED };

	c2c_key_set(&key, (struct c2c_key){ .line_id = line_number(map_key(suspect)),
					    .shape = access_unpack(at->shape) });
	memory_counters_set_times(counters, site->first_ns, site->seen_ns);
	memcpy(key.comm, site->comm, sizeof(key.comm));
	memcpy(key.process, site->process, sizeof(key.process));

	uint32_t parts = site->samples ? MAX(site->callers.count, 1) : 1;

	for (uint32_t part = 0; part < parts; part++) {
		uint64_t samples = site->samples / parts + (part < site->samples % parts);

		counters[access_unpack(at->shape).write ? MEMORY_STORES : MEMORY_LOADS] = samples;
		key.stack = name_site(software, &key, site, part, suspect->seen_ns);
		add_samples(software, &key, samples, counters);
		stack_release(key.stack);
		counters[MEMORY_WATCH_HITS] = 0;
	}
}

/*
 * Each tick in which a line has samples repeats its evidence, so
 * any window can give the verdict.
 */
static void take_line(struct software *software, struct suspect *suspect, uint64_t *elsewhere)
{
	map_for_each(struct site, site, &suspect->sites) {
		bool writes = access_unpack(((const struct site_key *)map_key(site))->shape).write;

		if (!suspect->is_nominated)
			elsewhere[writes ? MEMORY_STORES : MEMORY_LOADS] += site->samples;
		else if (site->samples ||
			 (suspect->samples && site->hits && suspect->was_confirmed))
			add_site(software, suspect, site);
		site->samples = 0;
		callers_renew(&site->callers);
		site->hits = site->is_gone ? 0 : site->hits;
	}
	software->sleuth.totals.samples += suspect->is_nominated ? 0 : suspect->samples;
	suspect->samples = 0;
	suspect->was_confirmed = suspect->finding == FINDING_CONFIRMED;
}

static void take_samples(struct software *software)
{
	struct sleuth *sleuth = &software->sleuth;
	uint64_t counters[MEMORY_COUNTERS] = { [MEMORY_UNDECODED] = sleuth->totals.undecoded };

	map_for_each(struct suspect, suspect, &sleuth->suspects.by_line)
		take_line(software, suspect, counters);
	add_samples(software, &(struct key){ 0 } /* of NO_LINE */, sleuth->totals.samples,
		    counters);
	aggregator_add_losses(software->aggregator,
			      &(struct losses){ .lost = sleuth->totals.lost });
	sleuth->totals = (struct sample_totals){ 0 };
}

/* The thread may be in a trial, or stuck on a process's memory. The lock is held. */
static void await_reading(struct software *software, uint64_t end_ns)
{
	struct sleuth *sleuth = &software->sleuth;
	struct timespec limit = ns_timespec(now_ns() + PATIENCE_NS);

	eventfd_write(sleuth->wake_fd, 1);
	while (software->is_running && sleuth->read_ns < end_ns &&
	       !pthread_cond_clockwait(&sleuth->has_read, &sleuth->lock, CLOCK_MONOTONIC, &limit))
		continue;
}

static void tick(struct source *source, uint64_t end_ns, enum flush_mode mode)
{
	struct software *software = (void *)source;

	if (mode == FLUSH_FINAL)
		stop(software);
	aggregator_end_tick(software->aggregator, end_ns);
	pthread_mutex_lock(&software->sleuth.lock);
	await_reading(software, end_ns);
	take_samples(software);
	pthread_mutex_unlock(&software->sleuth.lock);
	aggregator_close_tick(software->aggregator);
	trace_check_cpus(software->ctx, software->sleuth.evlist);
	if (software->sleuth.refusal) {
		int code = software->sleuth.refusal;
		scoped_free char *warning = must_asprintf(
			"some lines stay unconfirmed: %s%s",
			code == ENOSPC ? "the debug registers are in use, as by a debugger"
				       : "cannot set a watchpoint: ",
			code == ENOSPC ? "" : strerror(code));

		context_warn(software->ctx, "%s", warning);
	}
}

static void destroy(struct source *source)
{
	struct software *software = (void *)source;
	struct sleuth *sleuth = &software->sleuth;

	stop(software);
	/* It waits for the memory of a process, and may yet come back to all of this. */
	if (software->is_stuck)
		return;
	suspects_clear(&sleuth->suspects);
	traced_tasks_clear(&sleuth->tasks);
	data_maps_clear(&sleuth->maps);
	code_reader_free(&sleuth->code);
	close_fd(&sleuth->wake_fd);
	evlist_destroy(sleuth->evlist);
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
	struct sleuth *sleuth = &software->sleuth;
	bool reads_kernel = !options->only_user && code_reader_add_kernel(&sleuth->code);

	if (options->only_kernel && !reads_kernel)
		return fail(error, "the kernel's code can be read only through BPF, which needs "
				   "root, or CAP_BPF and CAP_PERFMON");
	if (!trace_target_init(&software->target, software->ctx, error) ||
	    !(sleuth->evlist = evlist_create(RING_PAGES, error)))
		return false;
	if (!options->only_user && !reads_kernel)
		context_warn(software->ctx,
			     "c2c leaves out the kernel, whose code can be read only through BPF");
	if (options->is_verbose)
		complain("cpu-clock: every %s, with registers",
			 format_duration(software->period_ns).text);
	return trace_target_track(&software->target, sleuth->evlist, TRACK_TASKS, error) &&
	       evlist_add(sleuth->evlist,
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
	software->sleuth.target = &ctx->target;
	software->sleuth.options = &ctx->options.memory;
	software->sleuth.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	software->sleuth.maps.is_live = software->sleuth.tasks.is_live = true;
	pthread_mutex_init(&software->sleuth.lock, NULL);
	pthread_cond_init(&software->sleuth.has_read, NULL);
	if (!open_events(software, error)) {
		destroy(&software->source);
		return NULL;
	}
	context_follow_processes(ctx, &software->target.tasks);
	return &software->source;
}
