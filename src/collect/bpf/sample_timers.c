/* Opens the timers of the cpu view, and sets their periods. */
#include "collect/bpf/sample_timers.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/file.h"
#include "base/limits.h"
#include "bpf/scheduler.h"
#include "perf/refusal.h"
#include "perf/sample_rate.h"

#define QUIET_HZ 10.0
#define FASTEST_HZ 1620.0
/*
 * A CPU's rate grows with the target's share of it, and is at its fastest from this share on. A
 * user who names a target wants to know about it even if it is nearly idle.
 */
#define FULL_RATE_SHARE_OF_MACHINE 0.2
#define FULL_RATE_SHARE_OF_TARGET 0.02
#define HASTENING_FACTOR 8
/* Interrupts in a second, over all CPUs: at the start, on those that the target is not on, and in
 * all. */
#define OPENING_INTERRUPTS 3240.0
#define SPARE_INTERRUPTS 640.0
#define MOST_INTERRUPTS 16000.0

static struct run_sampling *sampling_on(const struct sample_timers *timers, uint32_t cpu)
{
	return &((struct sched_cpu *)counter_tables_cpu(&timers->scheduler->tables, cpu))->sampling;
}

static uint64_t period_for(const struct sample_timers *timers, double hz)
{
	return off_beat_period_ns(MAX((uint64_t)(NS_PER_SECOND / hz), timers->shortest_period_ns));
}

static double full_rate_share(const struct sample_timers *timers)
{
	return target_is_machine(&timers->scheduler->ctx->target) ? FULL_RATE_SHARE_OF_MACHINE
								  : FULL_RATE_SHARE_OF_TARGET;
}

/* A slow timer asks to be hastened at twice the hits that its rate is meant to get in a second. */
static void watch_for_load(struct sample_timers *timers, uint32_t cpu, double hz)
{
	struct run_sampling *sampling = sampling_on(timers, cpu);
	double share = full_rate_share(timers) * hz / FASTEST_HZ;

	sampling->busy_at_hits = UINT64_MAX;
	if (hz < timers->most_hz / 2)
		sampling->busy_at_hits = sampling->hits + 1 + (uint64_t)(2 * hz * share);
}

/* On failure errno is set. */
static bool open_timer(struct sample_timers *timers, uint32_t cpu, double hz)
{
	struct sample_timer *timer = &timers->by_cpu[cpu];
	struct perf_event_attr attributes = { .size = sizeof(attributes),
					      .type = PERF_TYPE_SOFTWARE,
					      .config = PERF_COUNT_SW_CPU_CLOCK,
					      .sample_period = period_for(timers, hz),
					      .disabled = 1 };

	sampling_on(timers, cpu)->period_ns = attributes.sample_period;
	watch_for_load(timers, cpu, hz);
	timer->fd =
		(int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	return timer->fd >= 0 && !ioctl(timer->fd, PERF_EVENT_IOC_SET_BPF, timers->program_fd);
}

static bool wants_timer(const struct sample_timers *timers, const struct cpu_list *online,
			uint32_t cpu)
{
	const struct cpu_list *chosen = &timers->scheduler->ctx->target.cpus;

	return cpu_list_has(online, cpu) && (!chosen->count || cpu_list_has(chosen, cpu));
}

static bool explain_failure(struct error *error)
{
	const char *remedy = "It needs a kernel with CONFIG_PERF_EVENTS=y";

	if (limit_remedy(errno))
		remedy = limit_remedy(errno);
	else if (errno == EACCES || errno == EPERM)
		remedy = perf_denial_remedy();
	return fail(error, "cannot open the timer that takes samples: %s. %s", strerror(errno),
		    remedy);
}

/* Nothing is known of the target yet, and it may not last, so they begin fast. */
bool sample_timers_open(struct sample_timers *timers, const struct collector *scheduler,
			int program_fd, struct error *error)
{
	uint32_t cpu_count = scheduler->ctx->cpu_count;
	struct cpu_list online = { 0 };

	*timers =
		(struct sample_timers){ .scheduler = scheduler,
					.program_fd = program_fd,
					.by_cpu = must_zalloc(cpu_count * sizeof(*timers->by_cpu)),
					.cpu_count = cpu_count,
					.shortest_period_ns = shortest_sample_period_ns(),
					.most_hz = FASTEST_HZ };
	for (uint32_t cpu = 0; cpu < cpu_count; cpu++)
		timers->by_cpu[cpu].fd = -1;
	if (!cpu_list_read(&online, "online"))
		return fail(error, "cannot read which CPUs are online. Mount /sys");

	double hz = MAX(MIN(OPENING_INTERRUPTS / online.count, FASTEST_HZ), QUIET_HZ);

	for (uint32_t cpu = 0; cpu < cpu_count; cpu++) {
		if (wants_timer(timers, &online, cpu) && !open_timer(timers, cpu, hz))
			return explain_failure(error);
	}
	return true;
}

static void set_rate(struct sample_timers *timers, uint32_t cpu, double wanted_hz)
{
	struct run_sampling *sampling = sampling_on(timers, cpu);
	double hz = MAX(MIN(wanted_hz, timers->most_hz), QUIET_HZ);
	uint64_t period_ns = period_for(timers, hz);

	if (timers->by_cpu[cpu].fd < 0)
		return;
	watch_for_load(timers, cpu, hz);
	if (period_ns != sampling->period_ns &&
	    !ioctl(timers->by_cpu[cpu].fd, PERF_EVENT_IOC_PERIOD, &period_ns))
		sampling->period_ns = period_ns;
}

void sample_timers_start(struct sample_timers *timers, double samples_per_second)
{
	if (samples_per_second)
		timers->most_hz = MIN(samples_per_second / get_nprocs(), FASTEST_HZ);
	for (uint32_t cpu = 0; cpu < timers->cpu_count; cpu++) {
		if (samples_per_second)
			set_rate(timers, cpu, timers->most_hz);
		if (timers->by_cpu[cpu].fd >= 0)
			ioctl(timers->by_cpu[cpu].fd, PERF_EVENT_IOC_ENABLE, 0);
	}
}

void sample_timers_hasten(struct sample_timers *timers, uint32_t cpu)
{
	if (cpu < timers->cpu_count && timers->by_cpu[cpu].fd >= 0)
		set_rate(timers, cpu,
			 HASTENING_FACTOR * (double)NS_PER_SECOND /
				 (double)sampling_on(timers, cpu)->period_ns);
}

/* Returns false if the timer has not fired, though it should have. */
static bool measure_busy_share(struct sample_timers *timers, uint32_t cpu, uint64_t tick_ns)
{
	struct sample_timer *timer = &timers->by_cpu[cpu];
	const struct run_sampling *sampling = sampling_on(timers, cpu);
	uint64_t fires = sampling->fires - timer->fires, hits = sampling->hits - timer->hits;

	timer->fires += fires;
	timers->fires += fires;
	timers->dropped += sampling->dropped - timer->dropped;
	timer->dropped = sampling->dropped;
	timer->hits += hits;
	/* One hit of a slow timer may be mere luck. */
	timer->busy_share = hits > 1 ? (double)hits / (double)MAX(fires, hits) : 0;
	return fires || tick_ns < 2 * sampling->period_ns;
}

/* The event of a CPU that has been offline never fires again. */
static void restart_timer(struct sample_timers *timers, uint32_t cpu)
{
	struct sample_timer *timer = &timers->by_cpu[cpu];

	close_fd(&timer->fd);
	if (!open_timer(timers, cpu, QUIET_HZ) || ioctl(timer->fd, PERF_EVENT_IOC_ENABLE, 0))
		close_fd(&timer->fd);
}

void sample_timers_adjust(struct sample_timers *timers, uint64_t tick_ns, uint64_t running_ns,
			  double samples_per_second)
{
	struct cpu_list online = { 0 };
	double busy_cpus = 0, counted_cpus = (double)running_ns / (double)MAX(tick_ns, 1);
	uint32_t timer_count = 0, used_count = 0;

	timers->fires = timers->dropped = 0;
	for (uint32_t cpu = 0; cpu < timers->cpu_count; cpu++) {
		if (!measure_busy_share(timers, cpu, tick_ns)) {
			if (!online.count)
				cpu_list_read(&online, "online");
			if (wants_timer(timers, &online, cpu))
				restart_timer(timers, cpu);
		}
		busy_cpus += timers->by_cpu[cpu].busy_share;
		used_count += timers->by_cpu[cpu].busy_share > 0;
		timer_count += timers->by_cpu[cpu].fd >= 0;
	}

	busy_cpus = MAX(busy_cpus, counted_cpus);
	timers->most_hz = samples_per_second / MAX(busy_cpus, samples_per_second / FASTEST_HZ);
	timers->most_hz = MIN(timers->most_hz, MOST_INTERRUPTS / MAX(used_count, 1));
	if (timers->most_interrupts)
		timers->most_hz =
			MIN(timers->most_hz, timers->most_interrupts / MAX(timer_count, 1));

	/* Threads move, and the timers may have missed a light load, so every CPU gets a little. */
	double hz_per_share = FASTEST_HZ / full_rate_share(timers);
	double least_hz = MIN(hz_per_share * busy_cpus, SPARE_INTERRUPTS) / MAX(timer_count, 1);

	for (uint32_t cpu = 0; cpu < timers->cpu_count; cpu++)
		set_rate(timers, cpu, MAX(hz_per_share * timers->by_cpu[cpu].busy_share, least_hz));
}

void sample_timers_close(struct sample_timers *timers)
{
	for (uint32_t cpu = 0; cpu < timers->cpu_count; cpu++)
		close_fd(&timers->by_cpu[cpu].fd);
	free(timers->by_cpu);
}
