/* Perf events that write to one set of mmap pages on each CPU. */
#include "perf/evlist.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/limits.h"
#include "perf/record.h"
#include "perf/refusal.h"
#include "perf/tracefs.h"
#include "perf/writer.h"

#define LARGEST_RING_BYTES (4U << 20)
#define SMALLEST_RING_BYTES (64U << 10)
#define ALL_RINGS_BYTES (64U << 20)

/* Sets the error from errno, and is false. */
static bool fail_to_open(const char *name, bool follows_cgroup, struct error *error)
{
	const char *remedy = "";

	if (errno == EACCES || errno == EPERM)
		return fail(error, "cannot open the perf event %.200s: %s. %s", name,
			    strerror(errno), perf_denial_remedy());
	if (limit_remedy(errno))
		return fail(error, "cannot open the perf event %.200s: %s. %s%s", name,
			    strerror(errno), limit_remedy(errno),
			    errno == EMFILE ? ": events take one for each CPU and target thread"
					    : "");
	if (errno == ENOENT && follows_cgroup)
		remedy = ". Cgroups get their perf_event state once a controller has been enabled "
			 "in the root's cgroup.subtree_control";
	else if (errno == EINVAL && !strcmp(name, "cpu-clock"))
		remedy = ". Its rate may be above the sysctl kernel.perf_event_max_sample_rate";
	else if (errno == ENOSYS)
		remedy = ". Use a kernel built with CONFIG_PERF_EVENTS=y";
	return fail(error, "cannot open the perf event %s: %s%s", name, strerror(errno), remedy);
}

struct perf_event_attr evlist_common_attributes(const struct evlist *evlist,
						struct perf_event_attr own)
{
	own.size = PERF_ATTR_SIZE_VER7;
	own.sample_type |= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			   PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD;
	own.sample_period = MAX(own.sample_period, 1);
	own.read_format = evlist->read_format;
	own.sample_id_all = own.use_clockid = 1;
	own.clockid = CLOCK_MONOTONIC;
	return own;
}

/* An event that writes nothing owns the pages, so that they outlive any task. */
static bool open_ring(struct evlist *evlist, uint32_t cpu, size_t bytes)
{
	struct perf_ring *ring = &evlist->rings[cpu];
	struct perf_event_attr attributes = evlist_common_attributes(
		evlist, (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
						  .config = PERF_COUNT_SW_DUMMY,
						  .watermark = 1,
						  .wakeup_watermark = (uint32_t)(bytes / 8) });

	return perf_ring_open(ring, &attributes, -1, (int)cpu, bytes) &&
	       !epoll_ctl(evlist->epoll_fd, EPOLL_CTL_ADD, ring->fd,
			  &(struct epoll_event){ .events = EPOLLIN | EPOLLET });
}

/* Returns 0 or an errno. */
static int open_rings(struct evlist *evlist, size_t bytes)
{
	for (uint32_t cpu = 0; cpu < evlist->cpu_count; cpu++)
		perf_ring_close(&evlist->rings[cpu]);
	for (uint32_t cpu = 0; cpu < evlist->cpu_count; cpu++) {
		if (cpu_list_has(&evlist->cpus, cpu) && !open_ring(evlist, cpu, bytes))
			return errno;
	}
	return 0;
}

struct evlist *evlist_create(uint32_t pages, struct error *error)
{
	struct evlist *evlist = must_zalloc(sizeof(*evlist));
	size_t bytes = pages ? pages * (size_t)sysconf(_SC_PAGESIZE) : LARGEST_RING_BYTES;

	cpu_list_read(&evlist->cpus, "online");
	evlist->cpu_count = cpu_list_end(&evlist->cpus);
	evlist->rings = must_zalloc(evlist->cpu_count * sizeof(*evlist->rings));
	evlist->by_cpu = must_zalloc(evlist->cpu_count * sizeof(*evlist->by_cpu));
	evlist->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	evlist->tracefs = -1;
	evlist->read_format = PERF_FORMAT_LOST;
	for (uint32_t cpu = 0; cpu < evlist->cpu_count; cpu++)
		evlist->rings[cpu].fd = -1;
	while (!pages && bytes * evlist->cpus.count > ALL_RINGS_BYTES &&
	       bytes > 8 * SMALLEST_RING_BYTES)
		bytes /= 2;

	int code = open_rings(evlist, bytes);

	/* Linux counts losses for each event from 6.0. */
	if (code == EINVAL) {
		evlist->read_format = 0;
		code = open_rings(evlist, bytes);
	}
	/* Without CAP_IPC_LOCK, the pages count against a limit. */
	while (!pages && (code == EAGAIN || code == ENOMEM) && bytes > SMALLEST_RING_BYTES)
		code = open_rings(evlist, bytes /= 2);
	if (!code)
		return evlist;
	errno = code;
	if (code == EAGAIN)
		error_set(error,
			  "cannot lock the pages of perf events in memory. " LOCKED_MEMORY_REMEDY);
	else
		fail_to_open("that holds the mmap pages", false, error);
	evlist_destroy(evlist);
	return NULL;
}

void evlist_destroy(struct evlist *evlist)
{
	if (!evlist)
		return;
	vector_for_each(descriptor, &evlist->descriptors)
		close_fd(&descriptor->fd);
	vector_free(&evlist->descriptors);
	for (uint32_t cpu = 0; cpu < evlist->cpu_count; cpu++) {
		perf_ring_close(&evlist->rings[cpu]);
		vector_free(&evlist->by_cpu[cpu].fds);
	}
	perf_events_free(&evlist->events);
	close_fd(&evlist->epoll_fd);
	close_fd(&evlist->tracefs);
	free(evlist->by_cpu);
	free(evlist->rings);
	free(evlist);
}

/* A request that is being opened, and the CPU that it has got to. */
struct opening {
	struct evlist *evlist;
	const struct evlist_request *request;
	struct perf_event *event, *member;
	uint32_t cpu;
};

/* Returns the descriptor, which the event list keeps, or -1. */
static int open_event(const struct opening *opening, struct perf_event *event,
		      struct perf_event_attr attributes, int pid, int leader, unsigned long flags)
{
	struct evlist *evlist = opening->evlist;
	const struct evlist_target *target = opening->request->target;
	const char *filter = opening->request->filter;
	int fd = (int)syscall(SYS_perf_event_open, &attributes, pid, opening->cpu, leader,
			      flags | PERF_FLAG_FD_CLOEXEC);
	uint64_t id;

	if (fd < 0)
		return -1;
	vector_push(&evlist->descriptors,
		    (struct evlist_descriptor){ .fd = fd,
						.event = event->index,
						.cpu = opening->cpu,
						.starts_itself =
							attributes.enable_on_exec || leader >= 0 });
	vector_push(&evlist->by_cpu[opening->cpu].fds, fd);
	/* The gate is in place before the event has anywhere to write. */
	if (target && target->is_gated && ioctl(fd, PERF_EVENT_IOC_SET_BPF, target->gate_fd))
		return -1;
	if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, evlist->rings[opening->cpu].fd) ||
	    (filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, filter)) ||
	    ioctl(fd, PERF_EVENT_IOC_ID, &id) || !perf_events_add_id(&evlist->events, event, id))
		return -1;
	return fd;
}

/* Opens the event and the member of its group. A task that has exited is no failure. */
static bool open_one(const struct opening *opening, struct perf_event_attr attributes, int pid,
		     unsigned long flags)
{
	int fd = open_event(opening, opening->event, attributes, pid, -1, flags);

	if (fd >= 0 && opening->member) {
		struct perf_event_attr own = opening->member->attributes;

		own.inherit = attributes.inherit;
		fd = open_event(opening, opening->member, own, pid, fd, flags);
	}
	return fd >= 0 || errno == ESRCH;
}

static bool open_on_cpu(const struct opening *opening)
{
	const struct evlist_target *target = opening->request->target;
	struct perf_event_attr attributes = opening->event->attributes;

	if (target && target->cgroup_fd >= 0)
		return open_one(opening, attributes, target->cgroup_fd, PERF_FLAG_PID_CGROUP);
	if (!target || target->is_machine || target->is_gated)
		return open_one(opening, attributes, -1, 0);
	vector_for_each(task, &target->tasks) {
		attributes.inherit = task->with_descendants;
		if (!open_one(opening, attributes, (int)task->tid, 0))
			return false;
	}
	/* pxtop's own copy stays off, since it never calls exec. */
	attributes.inherit = attributes.disabled = attributes.enable_on_exec = 1;
	return !target->has_command || open_one(opening, attributes, 0, 0);
}

bool evlist_add(struct evlist *evlist, const struct evlist_request *request, struct error *error)
{
	struct perf_event_attr attributes = evlist_common_attributes(evlist, request->attributes);
	const struct tracepoint *tracepoint = NULL;

	/* A format that could not be opened would pass for a tracepoint that the kernel lacks. */
	if (!limits_allow_descriptors(RESERVED_DESCRIPTORS))
		return fail_to_open(request->name, false, error);
	if (strchr(request->name, ':')) {
		if (evlist->tracefs < 0)
			evlist->tracefs = tracefs_open(error);
		if (evlist->tracefs < 0)
			return false;
		tracepoint = tracefs_load(evlist->tracefs, &evlist->events.formats, request->name);
		if (!tracepoint && request->is_optional)
			return true;
		if (!tracepoint)
			return fail(error,
				    "this kernel has no tracepoint %s. Use Linux 5.19 or later, "
				    "built with CONFIG_EVENT_TRACING=y",
				    request->name);
		attributes.type = PERF_TYPE_TRACEPOINT;
		attributes.config = tracepoint->id;
		attributes.sample_type |= PERF_SAMPLE_RAW;
	}
	attributes.disabled = !request->starts_now;

	struct opening opening = { .evlist = evlist,
				   .request = request,
				   .event = perf_events_add(&evlist->events, &attributes) };

	perf_event_set_name(opening.event, request->name);
	opening.event->tracepoint = tracepoint;
	if (request->member) {
		attributes = evlist_common_attributes(evlist, request->member->attributes);
		opening.member = perf_events_add(&evlist->events, &attributes);
		perf_event_set_name(opening.member, request->member->name);
	}
	for (; opening.cpu < evlist->cpu_count; opening.cpu++) {
		bool is_wanted = !request->cpus || !request->cpus->count ||
				 cpu_list_has(request->cpus, opening.cpu);

		if (is_wanted && cpu_list_has(&evlist->cpus, opening.cpu) && !open_on_cpu(&opening))
			return fail_to_open(request->name,
					    request->target && request->target->cgroup_fd >= 0,
					    error);
	}
	if (!limits_allow_descriptors(RESERVED_DESCRIPTORS))
		return fail_to_open(request->name, false, error);
	return true;
}

void evlist_keep_first(struct evlist *evlist, size_t count)
{
	while (evlist->descriptors.count &&
	       evlist->descriptors.items[evlist->descriptors.count - 1].event >= count) {
		struct evlist_descriptor *last =
			&evlist->descriptors.items[--evlist->descriptors.count];

		evlist->by_cpu[last->cpu].fds.count--;
		close_fd(&last->fd);
	}
	perf_events_keep_first(&evlist->events, count);
}

void evlist_start(struct evlist *evlist)
{
	for (size_t i = evlist->descriptors.count; i--;) {
		if (!evlist->descriptors.items[i].starts_itself)
			ioctl(evlist->descriptors.items[i].fd, PERF_EVENT_IOC_ENABLE, 0);
	}
}

void evlist_stop(struct evlist *evlist)
{
	vector_for_each(descriptor, &evlist->descriptors)
		ioctl(descriptor->fd, PERF_EVENT_IOC_DISABLE, 0);
}

void evlist_acknowledge(const struct evlist *evlist)
{
	struct epoll_event ready[64];

	while (epoll_wait(evlist->epoll_fd, ready, ARRAY_SIZE(ready), 0) == ARRAY_SIZE(ready))
		continue;
}

static uint64_t lost_on(const struct evlist *evlist, uint32_t cpu)
{
	uint64_t lost = 0;

	vector_for_each(fd, &evlist->by_cpu[cpu].fds) {
		uint64_t count_and_lost[2];

		if (read(*fd, count_and_lost, sizeof(count_and_lost)) == sizeof(count_and_lost))
			lost += count_and_lost[1];
	}
	return lost;
}

uint64_t evlist_lost(const struct evlist *evlist)
{
	uint64_t lost = 0;

	for (uint32_t cpu = 0; cpu < evlist->cpu_count; cpu++)
		lost += lost_on(evlist, cpu);
	return lost;
}

/* Where the kernel keeps no count, a ring that could not take its last record again is full. */
static bool has_overflowed(struct evlist *evlist, uint32_t cpu, size_t room, const void *last)
{
	uint64_t before = evlist->by_cpu[cpu].marked_losses;

	if (!evlist->read_format)
		return room <= record_header_at(last, false).size;
	evlist->by_cpu[cpu].marked_losses = lost_on(evlist, cpu);
	return evlist->by_cpu[cpu].marked_losses > before;
}

/* It names no task, and its identifier of 0 stands for the first event. */
static void append_lost_record(struct buffer *records, uint32_t cpu, uint64_t time_ns)
{
	const struct {
		uint64_t id, lost;
		uint32_t pid, tid;
		uint64_t time_ns;
		uint32_t cpu, reserved;
		uint64_t identifier;
	} body = { .time_ns = time_ns, .cpu = cpu };
	size_t start = record_begin(records, PERF_RECORD_LOST, 0);

	buffer_append(records, &body, sizeof(body));
	record_end(records, start);
}

static void drain_ring(struct evlist *evlist, uint32_t cpu, struct buffer *records)
{
	size_t start = records->size;
	size_t room = perf_ring_drain(&evlist->rings[cpu], records);

	/* A record's size has 16 bits, so a ring with more room than that has refused none. */
	if (room > UINT16_MAX || records->size == start)
		return;

	struct cursor cursor = cursor_over(records->bytes + start, records->size - start);
	const void *last = NULL;
	struct perf_event *event;

	for (const void *record; (record = perf_next_record(&cursor));)
		last = record;
	if (last && has_overflowed(evlist, cpu, room, last))
		append_lost_record(records, cpu, perf_peek(&evlist->events, last, &event));
}

void evlist_drain(struct evlist *evlist, uint32_t cpu, struct buffer *records)
{
	size_t start = records->size;

	drain_ring(evlist, cpu, records);
	target_filter_apply(evlist, cpu, records, start);
}

bool evlist_cpus_changed(const struct evlist *evlist)
{
	struct cpu_list online;

	for (uint32_t cpu = 0; cpu < evlist->cpu_count; cpu++) {
		if (perf_ring_is_dead(&evlist->rings[cpu], cpu))
			return true;
	}
	return cpu_list_read(&online, "online") && !cpu_lists_equal(&online, &evlist->cpus);
}
