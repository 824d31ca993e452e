/* The resolver's two threads, and the queues that carry jobs through them. */
#include "symbols/resolver.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/limits.h"
#include "base/queue.h"
#include "base/thread.h"
#include "base/units.h"
#include "base/watchdog.h"
#include "symbols/callchain_cache.h"
#include "symbols/data_address.h"
#include "symbols/process/opener.h"
#include "symbols/process/processes.h"
#include "symbols/runtimes/runtimes.h"
#include "symbols/sample_cache.h"

#define QUEUED_EVENT_LIMIT 65536
#define RESULTS_PER_WAKEUP 128
#define USUAL_PACKED_BYTES 2000

/* A stack to name, or a process event to apply. */
struct job {
	struct queue_link link;
	size_t size_bytes;
	struct stack *handle; /* NULL for a process event; only the main thread follows it */

	/* Of a stack: the input, and then the result. */
	struct raw_stack raw;
	struct buffer packed;
	bool truncated;

	/* Of an event: the input, and what the opening thread got for it. */
	struct process_event event;
	struct process_files files;

	uint64_t payload[]; /* what `raw` and `event` point to */
};

struct resolver {
	struct kernel_symbols *kernel;
	struct objects *objects;
	struct queue to_open, to_unwind, finished;
	int finished_fd;
	atomic_bool stopping;
	atomic_bool wants_priority; /* until the unwinding thread has taken it */
	atomic_size_t queued_events;
	pthread_t threads[2];
	size_t thread_count;

	/* The opening thread's. */
	struct opener opener;

	/* The unwinding thread's. */
	struct processes processes;
	struct runtimes runtimes;

	/* The main thread's. */
	struct stack_table *stacks;
	struct batch new_events, new_stacks;
	struct callchain_cache callchains;
	struct sample_cache samples;
	uint64_t added_count, finished_count;
	size_t backlog_bytes;
	uint64_t dropping_since_ns; /* 0 unless events are being dropped */
};

static void *run_opener(void *argument)
{
	struct resolver *resolver = argument;

	for (struct batch jobs; (jobs = queue_wait(&resolver->to_open)).first;) {
		struct batch opened = { 0 };

		for (struct job *job; (job = batch_pop(&jobs));) {
			if (!job->handle && !resolver->stopping)
				opener_add(&resolver->opener, &job->event, &job->files);
			batch_append(&opened, &job->link);
		}
		opener_flush(&resolver->opener);
		queue_put(&resolver->to_unwind, &opened);
	}
	queue_close(&resolver->to_unwind);
	return NULL;
}

/* Packs the frames of a stack, innermost first: its variable, the kernel's and the process's. */
static void name_stack(struct resolver *resolver, struct job *job)
{
	const struct raw_stack *raw = &job->raw;
	bool has_user_frames = raw->user.registers || raw->user.chain_length;
	struct address_space *address_space = NULL;

	if (has_user_frames || is_user_data_address(raw->data_address))
		address_space = processes_find(&resolver->processes, raw->user.pid, raw->user.tid,
					       raw->user.time_ns, raw->user.start_stack);

	/* Reserve the room for an unwound stack in one allocation. */
	buffer_extend(&job->packed, raw->user.registers ? USUAL_PACKED_BYTES : 0);
	buffer_truncate(&job->packed, 0);
	if (raw->data_address)
		data_address_pack(resolver->kernel, address_space, raw->data_address,
				  raw->user.time_ns, &job->packed);
	kernel_symbols_pack(resolver->kernel, &raw->kernel, &job->packed);
	job->truncated = raw->truncated;
	if (has_user_frames && !unwind(resolver->objects, &resolver->runtimes, address_space,
				       &raw->user, &job->packed))
		job->truncated = true;
}

static void hand_back(struct resolver *resolver, struct batch *results)
{
	if (!results->first)
		return;
	queue_put(&resolver->finished, results);
	eventfd_write(resolver->finished_fd, 1);
}

static void apply_event(struct resolver *resolver, const struct job *job)
{
	const struct process_event *event = &job->event;

	processes_apply(&resolver->processes, event, &job->files);
	resolver->queued_events--;
	if (event->kind == PROCESS_WATERMARK)
		runtimes_end_tick(&resolver->runtimes);
	else if (!resolver->stopping)
		runtimes_see_event(&resolver->runtimes, event,
				   processes_living(&resolver->processes, event->pid));
}

static void *run_unwinder(void *argument)
{
	struct resolver *resolver = argument;

	/* The first call loads kallsyms. Make it here, while the main thread loads BPF programs. */
	kernel_symbols_problem(resolver->kernel);
	for (struct batch jobs;
	     queue_wait_until(&resolver->to_unwind, resolver->runtimes.due_ns, &jobs);) {
		struct batch results = { 0 };
		size_t count = 0;

		if (atomic_exchange(&resolver->wants_priority, false))
			thread_raise_priority();
		for (struct job *job; (job = batch_pop(&jobs));) {
			if (!job->handle) {
				apply_event(resolver, job);
				free(job);
				continue;
			}
			if (!resolver->stopping)
				name_stack(resolver, job);
			batch_append(&results, &job->link);
			if (++count % RESULTS_PER_WAKEUP == 0)
				hand_back(resolver, &results);
		}
		hand_back(resolver, &results);
		if (!resolver->stopping)
			runtimes_inspect(&resolver->runtimes);
	}
	return NULL;
}

/* Returns 0 or an errno. */
static int start_threads(struct resolver *resolver)
{
	void *(*const bodies[])(void *) = { run_opener, run_unwinder };

	for (size_t i = 0; i < ARRAY_SIZE(bodies); i++) {
		int code = thread_start(&resolver->threads[i], bodies[i], resolver);

		if (code)
			return code;
		resolver->thread_count++;
	}
	return 0;
}

struct resolver *resolver_create(struct kernel_symbols *kernel, struct stack_table *stacks,
				 const struct debug_sources *sources, struct error *error)
{
	struct resolver *resolver = must_zalloc(sizeof(*resolver));

	resolver->kernel = kernel;
	resolver->stacks = stacks;
	resolver->objects = resolver->processes.objects = objects_create(sources);
	resolver->opener.objects = resolver->objects;
	resolver->processes.are_recorded = sources->recorded_at_ns;
	runtimes_init(&resolver->runtimes);
	queue_init(&resolver->to_open);
	queue_init(&resolver->to_unwind);
	queue_init(&resolver->finished);
	resolver->finished_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	int code = resolver->finished_fd < 0 ? errno : start_threads(resolver);

	if (!code)
		return resolver;
	error_set(error, "cannot start the threads that name stacks: %s. %s", strerror(code),
		  limit_remedy_for_task());
	resolver_destroy(resolver);
	return NULL;
}

bool resolver_destroy(struct resolver *resolver)
{
	if (!resolver)
		return true;
	resolver->stopping = true;
	resolver_submit(resolver);
	queue_close(&resolver->to_open);
	for (size_t i = 0; i < resolver->thread_count; i++) {
		if (!thread_join(resolver->threads[i]))
			return false;
	}
	if (watchdog_has_stalls())
		return false;
	resolver_collect(resolver);
	callchain_cache_free(&resolver->callchains);
	sample_cache_free(&resolver->samples);
	opener_clear(&resolver->opener);
	runtimes_clear(&resolver->runtimes);
	processes_clear(&resolver->processes);
	objects_destroy(resolver->objects);
	close_fd(&resolver->finished_fd);
	free(resolver);
	return true;
}

static struct job *create_job(size_t payload_size)
{
	struct job *job = must_malloc(sizeof(*job) + payload_size);

	*job = (struct job){ .size_bytes = sizeof(*job) + payload_size };
	return job;
}

/* Copies bytes to *next, which moves past them. Returns the copy, or NULL for NULL. */
static const void *copy_to_payload(uint8_t **next, const void *bytes, size_t size)
{
	const void *copy = bytes ? memcpy(*next, bytes, size) : NULL;

	*next += size;
	return copy;
}

static bool may_be_cached(const struct resolver *resolver, const struct raw_stack *raw)
{
	return raw->kernel.starts_at_sample && raw->user.registers && raw->user.is_native &&
	       !raw->user.runtime_sample && resolver->samples.complete_ns;
}

/* Returns a handle with two references: the job keeps one, and the caller gets the other. */
static struct stack *add_job(struct resolver *resolver, const struct raw_stack *raw)
{
	const struct user_context *user = &raw->user;
	size_t kernel_size = raw->kernel.count * sizeof(uint64_t);
	size_t chain_size = user->chain_length * sizeof(uint64_t);
	size_t registers_size = user->registers ? sizeof(*user->registers) : 0;
	size_t trail_size = may_be_cached(resolver, raw) ? sizeof(struct trail) : 0;
	size_t runtime_size = runtime_sample_bytes(user->runtime_sample);
	struct job *job = create_job(trail_size + kernel_size + chain_size + registers_size +
				     runtime_size + user->stack.size);
	uint8_t *next = (uint8_t *)job->payload + trail_size;

	job->raw = *raw;
	job->raw.user.trail = trail_size ? (struct trail *)job->payload : NULL;
	if (trail_size)
		trail_begin(job->raw.user.trail);
	job->raw.kernel.addresses = copy_to_payload(&next, raw->kernel.addresses, kernel_size);
	job->raw.user.chain = copy_to_payload(&next, user->chain, chain_size);
	job->raw.user.registers = copy_to_payload(&next, user->registers, registers_size);
	job->raw.user.runtime_sample = copy_to_payload(&next, user->runtime_sample, runtime_size);
	job->raw.user.stack.bytes = copy_to_payload(&next, user->stack.bytes, user->stack.size);
	job->handle = stack_handle_create();
	resolver->added_count++;
	resolver->backlog_bytes += job->size_bytes;
	batch_append(&resolver->new_stacks, &job->link);
	return stack_hold(job->handle);
}

struct stack *resolver_add_stack(struct resolver *resolver, const struct raw_stack *raw)
{
	if (raw->user.registers) {
		struct stack *known = may_be_cached(resolver, raw)
					      ? sample_cache_find(&resolver->samples, raw)
					      : NULL;

		return known ? stack_hold(known) : add_job(resolver, raw);
	}

	struct stack **cached = callchain_cache_obtain(&resolver->callchains, raw);

	if (!*cached)
		*cached = add_job(resolver, raw);
	stack_replace_handle(cached);
	return stack_hold(*cached);
}

static void queue_event(struct resolver *resolver, const struct process_event *event)
{
	size_t path_size = event->path ? strlen(event->path) + 1 : 0;
	struct job *job = create_job(path_size);
	uint8_t *next = (uint8_t *)job->payload;

	job->event = *event;
	job->event.path = copy_to_payload(&next, event->path, path_size);
	resolver->queued_events++;
	batch_append(&resolver->new_events, &job->link);
}

/* The report must be queued ahead of any stack that might have needed the dropped events. */
static void report_dropped_events(struct resolver *resolver)
{
	if (resolver->dropping_since_ns)
		queue_event(resolver, &(struct process_event){
					      .kind = PROCESS_EVENTS_LOST,
					      .lost_since_ns = resolver->dropping_since_ns });
	resolver->dropping_since_ns = 0;
}

void resolver_add_event(struct resolver *resolver, const struct process_event *event)
{
	callchain_cache_invalidate(&resolver->callchains, event);
	sample_cache_invalidate(&resolver->samples, event);
	if (resolver->queued_events >= QUEUED_EVENT_LIMIT) {
		resolver->dropping_since_ns =
			earlier_ns(resolver->dropping_since_ns, event->time_ns);
		return;
	}
	report_dropped_events(resolver);
	queue_event(resolver, event);
}

void resolver_complete_events(struct resolver *resolver, uint64_t until_ns)
{
	resolver->samples.complete_ns = until_ns;
}

void resolver_submit(struct resolver *resolver)
{
	if (resolver->new_stacks.first)
		report_dropped_events(resolver);
	queue_put(&resolver->to_open, &resolver->new_events);
	queue_put(&resolver->to_open, &resolver->new_stacks);
}

void resolver_share_layouts(struct resolver *resolver, int map_fd)
{
	if (resolver->runtimes.layouts_fd < 0)
		resolver->runtimes.layouts_fd = fcntl(map_fd, F_DUPFD_CLOEXEC, 0);
}

struct batch resolver_take_reports(struct resolver *resolver)
{
	return queue_take(&resolver->runtimes.reports);
}

void resolver_raise_priority(struct resolver *resolver)
{
	resolver->wants_priority = true;
}

int resolver_fd(const struct resolver *resolver)
{
	return resolver->finished_fd;
}

void resolver_collect(struct resolver *resolver)
{
	eventfd_t ignored;

	eventfd_read(resolver->finished_fd, &ignored);

	struct batch results = queue_take(&resolver->finished);

	for (struct job *job; (job = batch_pop(&results));) {
		stack_handle_resolve(job->handle,
				     stack_intern(resolver->stacks, &job->packed, job->truncated));
		if (job->raw.user.trail)
			sample_cache_add(&resolver->samples, &job->raw,
					 stack_resolved(job->handle));
		stack_release(job->handle);
		resolver->finished_count++;
		resolver->backlog_bytes -= job->size_bytes;
		buffer_free(&job->packed);
		free(job);
	}
}

uint64_t resolver_added(const struct resolver *resolver)
{
	return resolver->added_count;
}

uint64_t resolver_finished(const struct resolver *resolver)
{
	return resolver->finished_count;
}

bool resolver_lacks_descriptors(const struct resolver *resolver)
{
	return objects_lack_descriptors(resolver->objects);
}

size_t resolver_backlog(const struct resolver *resolver)
{
	return resolver->backlog_bytes;
}

bool resolver_wait(struct resolver *resolver, size_t backlog_bytes)
{
	struct pollfd finished = { .fd = resolver->finished_fd, .events = POLLIN };

	resolver_submit(resolver);
	while (resolver->backlog_bytes > backlog_bytes) {
		if (!poll(&finished, 1, RESOLVER_STALL_MS))
			return false;
		resolver_collect(resolver);
	}
	return true;
}

/*
 * Events are not handed back. But jobs finish in order, so an empty stack that is queued after them
 * shows when they are done.
 */
bool resolver_finish(struct resolver *resolver)
{
	stack_release(add_job(resolver, &(struct raw_stack){ 0 }));
	return resolver_wait(resolver, 0);
}
