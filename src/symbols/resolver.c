/* Turns raw stacks into named ones, off the main thread. */
#include "symbols/resolver.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/limits.h"
#include "base/queue.h"
#include "base/thread.h"
#include "base/units.h"
#include "base/watchdog.h"
#include "symbols/elf/data.h"
#include "symbols/process/opener.h"
#include "symbols/process/processes.h"

#define CHAIN_CACHE_LIMIT 4096
#define GENERATION_SLOTS 1024
#define QUEUED_EVENT_LIMIT 65536
#define RESULTS_PER_WAKEUP 128
#define USUAL_PACKED_BYTES 2000

struct job {
	struct queue_link link;
	size_t size;
	struct stack *handle; /* NULL for a process event; only the main thread follows it */

	struct raw_stack raw;
	struct buffer packed;
	bool truncated;

	struct process_event event;
	struct process_files files;

	uint64_t payload[]; /* what `raw` and `event` point to */
};

struct chain_head {
	uint64_t data_address;
	uint32_t pid, generation;
	uint32_t kernel_frames;
	uint32_t flags;
};

struct resolver {
	struct kernel_symbols *kernel;
	struct objects *objects;
	struct queue to_open, to_unwind, finished;
	int finished_fd;
	atomic_bool stopping;
	atomic_size_t queued_events;
	pthread_t threads[2];
	size_t thread_count;

	/* The opening thread's. */
	struct opener opener;

	/* The unwinding thread's. */
	struct processes processes;

	/* The main thread's. */
	struct stack_table *stacks;
	struct batch new_events, new_stacks;
	struct map chain_cache; /* from a struct chain_head and return addresses to a handle */
	struct buffer chain_key;
	uint32_t generations[GENERATION_SLOTS]; /* by pid: they change with its address space */
	uint64_t added_count, finished_count;
	size_t backlog;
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

static void resolve(struct resolver *resolver, struct job *job)
{
	const struct raw_stack *raw = &job->raw;
	bool has_user_frames = raw->user.registers || raw->user.chain_length;
	struct space *space =
		has_user_frames || (raw->data_address && !(raw->data_address >> 63))
			? processes_find(&resolver->processes, raw->user.pid, raw->user.tid,
					 raw->user.time_ns, raw->user.start_stack)
			: NULL;

	/* At once, and not by doubling. */
	buffer_extend(&job->packed, raw->user.registers ? USUAL_PACKED_BYTES : 0);
	buffer_truncate(&job->packed, 0);
	if (raw->data_address)
		data_pack(resolver->kernel, space, raw->data_address, raw->user.time_ns,
			  &job->packed);
	kernel_symbols_pack(resolver->kernel, &raw->kernel, &job->packed);
	job->truncated = raw->truncated;
	if (has_user_frames && !unwind(resolver->objects, space, &raw->user, &job->packed))
		job->truncated = true;
}

static void hand_back(struct resolver *resolver, struct batch *results)
{
	if (!results->first)
		return;
	queue_put(&resolver->finished, results);
	eventfd_write(resolver->finished_fd, 1);
}

static void *run_unwinder(void *argument)
{
	struct resolver *resolver = argument;

	/* kallsyms loads here while the main thread loads BPF programs. */
	kernel_symbols_problem(resolver->kernel);
	for (struct batch jobs; (jobs = queue_wait(&resolver->to_unwind)).first;) {
		struct batch results = { 0 };
		size_t count = 0;

		for (struct job *job; (job = batch_pop(&jobs));) {
			if (!job->handle) {
				processes_apply(&resolver->processes, &job->event, &job->files);
				resolver->queued_events--;
				free(job);
				continue;
			}
			if (!resolver->stopping)
				resolve(resolver, job);
			batch_append(&results, &job->link);
			if (++count % RESULTS_PER_WAKEUP == 0)
				hand_back(resolver, &results);
		}
		hand_back(resolver, &results);
	}
	return NULL;
}

static int start_threads(struct resolver *resolver)
{
	void *(*const bodies[])(void *) = { run_opener, run_unwinder };
	int code = 0;

	for (size_t i = 0; i < ARRAY_SIZE(bodies) && !code; i++) {
		code = thread_start(&resolver->threads[i], bodies[i], resolver);
		resolver->thread_count += !code;
	}

	return code;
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

static void clear_chain_cache(struct resolver *resolver)
{
	map_for_each(struct stack *, handle, &resolver->chain_cache)
		stack_release(*handle);
	map_clear(&resolver->chain_cache);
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
	clear_chain_cache(resolver);
	buffer_free(&resolver->chain_key);
	opener_clear(&resolver->opener);
	processes_clear(&resolver->processes);
	objects_destroy(resolver->objects);
	close_fd(&resolver->finished_fd);
	free(resolver);
	return true;
}

static struct job *create_job(size_t payload_size)
{
	struct job *job = must_malloc(sizeof(*job) + payload_size);

	*job = (struct job){ .size = sizeof(*job) + payload_size };
	return job;
}

static const void *stow(uint8_t **next, const void *bytes, size_t size)
{
	const void *copy = bytes ? memcpy(*next, bytes, size) : NULL;

	*next += size;
	return copy;
}

static struct stack *add_job(struct resolver *resolver, const struct raw_stack *raw)
{
	const struct user_context *user = &raw->user;
	size_t kernel_size = raw->kernel.count * sizeof(uint64_t);
	size_t chain_size = user->chain_length * sizeof(uint64_t);
	size_t registers_size = user->registers ? sizeof(*user->registers) : 0;
	struct job *job = create_job(kernel_size + chain_size + registers_size + user->stack.size);
	uint8_t *next = (uint8_t *)job->payload;

	job->raw = *raw;
	job->raw.kernel.addresses = stow(&next, raw->kernel.addresses, kernel_size);
	job->raw.user.chain = stow(&next, user->chain, chain_size);
	job->raw.user.registers = stow(&next, user->registers, registers_size);
	job->raw.user.stack.bytes = stow(&next, user->stack.bytes, user->stack.size);
	job->handle = stack_handle_create();
	resolver->added_count++;
	resolver->backlog += job->size;
	batch_append(&resolver->new_stacks, &job->link);
	return stack_hold(job->handle);
}

struct stack *resolver_add_stack(struct resolver *resolver, const struct raw_stack *raw)
{
	struct buffer *key = &resolver->chain_key;
	struct chain_head head = { .data_address = raw->data_address,
				   .kernel_frames = raw->kernel.count,
				   .flags = (uint32_t)raw->kernel.ends_at_interrupt << 2 |
					    (uint32_t)raw->truncated << 1 |
					    raw->kernel.drops_scheduler };

	if (raw->user.registers)
		return add_job(resolver, raw);
	if (raw->user.chain_length || (raw->data_address && !(raw->data_address >> 63))) {
		head.pid = raw->user.pid;
		head.generation = resolver->generations[head.pid % GENERATION_SLOTS];
	}
	buffer_truncate(key, 0);
	buffer_append(key, &head, sizeof(head));
	buffer_append(key, raw->kernel.addresses, raw->kernel.count * sizeof(uint64_t));
	buffer_append(key, raw->user.chain, raw->user.chain_length * sizeof(uint64_t));
	if (resolver->chain_cache.count >= CHAIN_CACHE_LIMIT)
		clear_chain_cache(resolver);

	struct stack **cached = map_obtain(&resolver->chain_cache, key->bytes, key->size,
					   sizeof(struct stack *), NULL);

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
	job->event.path = stow(&next, event->path, path_size);
	resolver->queued_events++;
	batch_append(&resolver->new_events, &job->link);
}

/* This goes ahead of any stack that might have needed the dropped events. */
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
	resolver->generations[event->pid % GENERATION_SLOTS]++;
	/* Other code may come to have the addresses of a module or BPF program. */
	if (event->kind == PROCESS_HORIZON)
		clear_chain_cache(resolver);
	if (resolver->queued_events >= QUEUED_EVENT_LIMIT) {
		resolver->dropping_since_ns =
			earlier_ns(resolver->dropping_since_ns, event->time_ns);
		return;
	}
	report_dropped_events(resolver);
	queue_event(resolver, event);
}

void resolver_submit(struct resolver *resolver)
{
	if (resolver->new_stacks.first)
		report_dropped_events(resolver);
	queue_put(&resolver->to_open, &resolver->new_events);
	queue_put(&resolver->to_open, &resolver->new_stacks);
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
		stack_release(job->handle);
		resolver->finished_count++;
		resolver->backlog -= job->size;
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
	return resolver->backlog;
}

bool resolver_wait(struct resolver *resolver, size_t backlog)
{
	struct pollfd finished = { .fd = resolver->finished_fd, .events = POLLIN };

	resolver_submit(resolver);
	while (resolver->backlog > backlog) {
		if (!poll(&finished, 1, RESOLVER_STALL_MS))
			return false;
		resolver_collect(resolver);
	}
	return true;
}

/* Jobs finish in order, and an empty stack is one that says when it has. */
bool resolver_finish(struct resolver *resolver)
{
	stack_release(add_job(resolver, &(struct raw_stack){ 0 }));
	return resolver_wait(resolver, 0);
}
