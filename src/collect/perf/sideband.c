/* Follows the target's forks, execs, mappings and exits. */
#include "collect/perf/sideband.h"

#include <errno.h>
#include <limits.h>
#include <sys/epoll.h>
#include <time.h>

#include "base/cpus.h"
#include "base/limits.h"
#include "base/units.h"
#include "collect/perf/wake_limiter.h"
#include "perf/record.h"
#include "perf/refusal.h"
#include "perf/ring.h"

#define PID_LIMIT (1U << 22)
#define MANY_CPUS 16
#define RING_BYTES (512U << 10)
#define RING_BYTES_OF_MANY_CPUS (128U << 10)
#define LARGEST_RECORD (PATH_MAX + 128)

/* Past a burst, the time between wake-ups. It is short for a while after an event of the target. */
#define SHORT_WAKE_PERIOD_NS NS_PER_MS
#define LONG_WAKE_PERIOD_NS (10 * NS_PER_MS)
#define THRIFTY_WAKE_PERIOD_NS (100 * NS_PER_MS)
#define ATTENTIVE_NS NS_PER_SECOND

struct sideband {
	struct resolver *resolver;
	struct perf_events events;
	int epoll_fd;
	struct wake_limiter limiter;
	struct perf_ring *rings; /* by CPU */
	size_t ring_bytes;
	uint32_t cpu_count;
	uint8_t *followed;		      /* a bit for each pid; NULL to follow all */
	VECTOR(struct process_event) pending; /* they own their paths */
	uint64_t losses;
	uint64_t cpus_checked_ns;
	uint64_t attentive_until_ns;
	bool is_thrifty;
};

/* A watermark of one byte: files must be opened while their process is still there. */
static const struct perf_event_attr attributes = {
	.size = sizeof(attributes),
	.type = PERF_TYPE_SOFTWARE,
	.config = PERF_COUNT_SW_DUMMY,
	.sample_type = PERF_SAMPLE_TIME,
	.sample_id_all = 1,
	.mmap = 1,
	.mmap2 = 1,
	.comm = 1,
	.comm_exec = 1,
	.task = 1,
	.use_clockid = 1,
	.clockid = CLOCK_MONOTONIC,
	.watermark = 1,
	.wakeup_watermark = 1,
};

static bool open_cpu(struct sideband *sideband, uint32_t cpu)
{
	struct perf_ring *ring = &sideband->rings[cpu];
	struct epoll_event readable = { .events = EPOLLIN | EPOLLET };

	return perf_ring_open(ring, &attributes, -1, (int)cpu, sideband->ring_bytes) &&
	       !epoll_ctl(sideband->epoll_fd, EPOLL_CTL_ADD, ring->fd, &readable);
}

static const char *remedy_for(int code)
{
	if (code == EAGAIN)
		return LOCKED_MEMORY_REMEDY;
	return limit_remedy(code) ? limit_remedy(code) : perf_denial_remedy();
}

struct sideband *sideband_create(struct resolver *resolver, bool follows_all, struct error *error)
{
	struct sideband *sideband = must_zalloc(sizeof(*sideband));
	struct cpu_list possible = { 0 }, online = { 0 };
	bool opened = cpu_list_read(&possible, "possible") && cpu_list_read(&online, "online");

	sideband->resolver = resolver;
	perf_events_add(&sideband->events, &attributes);
	sideband->cpus_checked_ns = now_ns();
	sideband->followed = follows_all ? NULL : must_zalloc(PID_LIMIT / 8);
	sideband->cpu_count = cpu_list_end(&possible);
	sideband->rings = must_zalloc(sideband->cpu_count * sizeof(*sideband->rings));
	sideband->ring_bytes =
		sideband->cpu_count > MANY_CPUS ? RING_BYTES_OF_MANY_CPUS : RING_BYTES;
	sideband->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (!wake_limiter_init(&sideband->limiter, sideband->epoll_fd))
		opened = false;
	for (uint32_t cpu = 0; cpu < sideband->cpu_count; cpu++) {
		sideband->rings[cpu].fd = -1;
		if (opened && cpu_list_has(&online, cpu))
			opened = open_cpu(sideband, cpu);
	}
	if (opened && limits_allow_descriptors(RESERVED_DESCRIPTORS))
		return sideband;
	error_set(error, "short-lived processes will lack names: cannot open perf events: %s. %s",
		  strerror(errno), remedy_for(errno));
	sideband_destroy(sideband);
	return NULL;
}

void sideband_destroy(struct sideband *sideband)
{
	if (!sideband)
		return;
	for (uint32_t cpu = 0; cpu < sideband->cpu_count; cpu++)
		perf_ring_close(&sideband->rings[cpu]);
	vector_for_each(event, &sideband->pending)
		free((char *)event->path);
	vector_free(&sideband->pending);
	perf_events_free(&sideband->events);
	wake_limiter_free(&sideband->limiter);
	close_fd(&sideband->epoll_fd);
	free(sideband->rings);
	free(sideband->followed);
	free(sideband);
}

int sideband_fd(const struct sideband *sideband)
{
	return sideband->limiter.fd;
}

static void set_followed(struct sideband *sideband, uint32_t pid, bool followed)
{
	if (!sideband->followed || pid >= PID_LIMIT)
		return;
	if (followed)
		sideband->followed[pid / 8] |= (uint8_t)(1U << pid % 8);
	else
		sideband->followed[pid / 8] &= (uint8_t) ~(1U << pid % 8);
}

void sideband_follow(struct sideband *sideband, uint32_t pid)
{
	set_followed(sideband, pid, true);
}

/* A process outside pxtop's pid namespace has the number 0. */
static bool is_followed(const struct sideband *sideband, uint32_t pid)
{
	return pid && pid < PID_LIMIT &&
	       (!sideband->followed || (sideband->followed[pid / 8] >> pid % 8 & 1));
}

static void add_pending(struct sideband *sideband, const void *bytes)
{
	struct perf_record record;
	struct process_event event;

	if (!perf_parse(&sideband->events, bytes, &record) ||
	    !perf_process_event(&sideband->events, &record, &event))
		return;
	if (event.path)
		event.path = must_strdup(event.path);
	vector_push(&sideband->pending, event);
}

static void add_pending_loss(struct sideband *sideband, uint64_t since_ns, uint64_t until_ns)
{
	vector_push(&sideband->pending, (struct process_event){ .kind = PROCESS_EVENTS_LOST,
								.lost_since_ns = since_ns,
								.time_ns = until_ns });
}

/*
 * The kernel reports a loss only with the CPU's next record, which may be long in coming. So a ring
 * that is nearly full is taken to have lost some. Returns how many bytes it held.
 */
static size_t drain_cpu(struct sideband *sideband, uint32_t cpu, uint64_t now)
{
	scoped_buffer struct buffer records = { 0 };
	size_t room = perf_ring_drain(&sideband->rings[cpu], &records);
	struct cursor cursor = cursor_over(records.bytes, records.size);

	for (const void *record; (record = perf_next_record(&cursor));)
		add_pending(sideband, record);

	size_t count = sideband->pending.count;

	if (room < LARGEST_RECORD)
		add_pending_loss(sideband, count ? sideband->pending.items[count - 1].time_ns : now,
				 now);
	return records.size;
}

static void pass_on(struct sideband *sideband, const struct process_event *event)
{
	if (event->kind == PROCESS_FORK)
		set_followed(sideband, event->pid, is_followed(sideband, event->parent_pid));
	if (event->kind == PROCESS_EVENTS_LOST)
		sideband->losses++;
	else if (!is_followed(sideband, event->pid))
		return;
	resolver_add_event(sideband->resolver, event);
	sideband->attentive_until_ns = event->time_ns + ATTENTIVE_NS;
}

static int compare_times(const void *left, const void *right)
{
	const struct process_event *a = left, *b = right;

	if (a->time_ns != b->time_ns)
		return COMPARE(a->time_ns, b->time_ns);
	return COMPARE(a->kind, b->kind);
}

static void pass_on_until(struct sideband *sideband, uint64_t complete_ns)
{
	size_t kept = 0;

	vector_sort(&sideband->pending, compare_times);
	vector_for_each(event, &sideband->pending) {
		if (event->time_ns > complete_ns) {
			sideband->pending.items[kept++] = *event;
			continue;
		}
		pass_on(sideband, event);
		free((char *)event->path);
	}
	sideband->pending.count = kept;
	resolver_complete_events(sideband->resolver, complete_ns);
}

/* `most_bytes` is what the fullest ring held. One that fills fast might not last a long period. */
static uint64_t wake_period_ns(const struct sideband *sideband, size_t most_bytes, uint64_t now)
{
	if (most_bytes > sideband->ring_bytes / 8)
		return SHORT_WAKE_PERIOD_NS;
	if (sideband->is_thrifty)
		return THRIFTY_WAKE_PERIOD_NS;
	return now < sideband->attentive_until_ns ? SHORT_WAKE_PERIOD_NS : LONG_WAKE_PERIOD_NS;
}

void sideband_set_thrifty(struct sideband *sideband, bool is_thrifty)
{
	sideband->is_thrifty = is_thrifty;
}

void sideband_drain(struct sideband *sideband)
{
	struct epoll_event ready[64];
	size_t most_bytes = 0;

	wake_limiter_update(&sideband->limiter, now_ns());
	while (epoll_wait(sideband->epoll_fd, ready, ARRAY_SIZE(ready), 0) == ARRAY_SIZE(ready))
		continue;

	/*
	 * An event after this time may depend on one that a CPU writes once its ring has been read,
	 * so it waits for the next call.
	 */
	uint64_t complete_ns = now_ns();

	/* `ready` would miss a ring whose wake-up is still on its way, and so break the order. */
	for (uint32_t cpu = 0; cpu < sideband->cpu_count; cpu++) {
		if (!perf_ring_has_records(&sideband->rings[cpu]))
			continue;

		size_t bytes = drain_cpu(sideband, cpu, complete_ns);

		most_bytes = MAX(most_bytes, bytes);
	}
	pass_on_until(sideband, complete_ns);
	if (most_bytes)
		wake_limiter_charge(&sideband->limiter,
				    wake_period_ns(sideband, most_bytes, complete_ns), complete_ns);
}

void sideband_check_cpus(struct sideband *sideband)
{
	uint64_t now = now_ns();
	struct cpu_list online;

	if (!cpu_list_read(&online, "online"))
		return;
	for (uint32_t cpu = 0; cpu < sideband->cpu_count; cpu++) {
		struct perf_ring *ring = &sideband->rings[cpu];

		if (!cpu_list_has(&online, cpu) || perf_ring_is_dead(ring, cpu)) {
			drain_cpu(sideband, cpu, now);
			perf_ring_close(ring);
		}
		if (cpu_list_has(&online, cpu) && ring->fd < 0 && open_cpu(sideband, cpu))
			add_pending_loss(sideband, sideband->cpus_checked_ns, now_ns());
	}
	sideband->cpus_checked_ns = now;
}

uint64_t sideband_take_losses(struct sideband *sideband)
{
	uint64_t losses = sideband->losses;

	sideband->losses = 0;
	return losses;
}
