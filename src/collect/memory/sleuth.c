/* The software engine's own thread. */
#include "collect/memory/sleuth.h"

#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/units.h"

/* A new process may not last, so for a while its samples are read at once. */
#define EAGER_NS (500 * NS_PER_MS)
#define EAGER_POLL_MS 5
#define POLL_MS 100
#define SWEEP_NS (5 * NS_PER_SECOND)

/* A round costs the target about a millisecond. These bound that, after a burst. */
#define ROUND_PERIOD_NS (250 * NS_PER_MS)
#define ROUND_BURST 32
#define ROUNDS_TO_AGREE 2

static void read_sample(struct sleuth *sleuth, const struct perf_record *sample)
{
	struct key who = { 0 };

	if (!sample->pid || sample->pid == (uint32_t)getpid())
		return;

	struct sampled_access access = code_reader_decode(&sleuth->code, sample);
	struct line_place place = { 0 };

	/* The kernel also copies to and from user addresses, and those are the user's lines. */
	if (access.state == OPERAND_KNOWN && access.address >> 63 == sample->ip >> 63)
		place = data_maps_find(&sleuth->maps, sample->pid, sample->tid, access.address);
	if (place.mapping)
		traced_tasks_identify(&sleuth->tasks, sample->pid, sample->tid, &who);

	uint32_t offset = access.address % LINE_BYTES;
	struct site_key key = { .code = access.code,
				.address = access.address,
				.pid = sample->pid,
				.tid = sample->tid,
				.cpu = sample->cpu,
				.shape = access_pack((struct access_shape){
					.offset = offset,
					.size = MIN(access.size, LINE_BYTES - offset),
					.write = access.write,
					.kernel = access.address >> 63 }) };

	pthread_mutex_lock(&sleuth->lock);

	struct suspect *suspect = place.mapping ? suspects_obtain(&sleuth->suspects, &place) : NULL;
	struct site *site = suspect ? suspect_site(suspect, &key, &who, sample->time_ns) : NULL;

	sleuth->suspects.weight++;
	sleuth->totals.samples += !site;
	sleuth->totals.undecoded += access.state == OPERAND_LOST;
	if (site) {
		site->samples++;
		suspect->samples++;
		suspect->weight++;
		suspect->seen_ns = sample->time_ns;
		/* Most lines never get a second sample, and are not worth the memory. */
		if (suspect->weight > 1)
			callers_add(&site->callers, sample, access.code);
	}
	pthread_mutex_unlock(&sleuth->lock);
}

static void read_other(struct sleuth *sleuth, const struct perf_record *record)
{
	struct process_event event;

	traced_tasks_apply(&sleuth->tasks, record);
	pthread_mutex_lock(&sleuth->lock);
	sleuth->totals.lost += perf_lost_count(record);
	if (record->type == PERF_RECORD_EXIT)
		suspects_bury(&sleuth->suspects, perf_task_change(record).tid);
	pthread_mutex_unlock(&sleuth->lock);
	if (!perf_process_event(&sleuth->evlist->events, record, &event))
		return;
	data_maps_apply(&sleuth->maps, &event);
	/* On a whole machine something starts all the time. */
	if (event.kind == PROCESS_EXEC && !target_is_machine(sleuth->target)) {
		code_reader_forget(&sleuth->code);
		sleuth->eager_until_ns = record->time_ns + EAGER_NS;
	}
}

enum pass {
	PASS_OTHERS,
	PASS_SAMPLES,
	PASS_EXITS,
	PASSES,
};

static enum pass pass_for(uint32_t type)
{
	return type == PERF_RECORD_SAMPLE ? PASS_SAMPLES
	       : type == PERF_RECORD_EXIT ? PASS_EXITS
					  : PASS_OTHERS;
}

static void read_rings(struct sleuth *sleuth)
{
	struct evlist *evlist = sleuth->evlist;
	scoped_buffer struct buffer records = { 0 };
	struct perf_record record;
	uint64_t start_ns = now_ns();

	for (uint32_t cpu = 0; cpu < evlist->cpu_count; cpu++)
		perf_ring_drain(&evlist->rings[cpu], &records);
	/*
	 * An exec on one CPU comes before the samples that followed it on another, and an exit
	 * after.
	 */
	for (enum pass pass = 0; pass < PASSES; pass++) {
		struct cursor cursor = cursor_over(records.bytes, records.size);

		for (const void *bytes; (bytes = perf_next_record(&cursor));) {
			if (pass_for(record_header_at(bytes, false).type) == pass &&
			    perf_parse(&evlist->events, bytes, &record))
				(pass == PASS_SAMPLES ? read_sample : read_other)(sleuth, &record);
		}
	}
	pthread_mutex_lock(&sleuth->lock);
	suspects_review(&sleuth->suspects, sleuth->share, now_ns());
	sleuth->read_ns = start_ns;
	pthread_cond_signal(&sleuth->has_read);
	pthread_mutex_unlock(&sleuth->lock);
}

struct candidate {
	struct watched_thread thread;
	uint32_t cpu;
	int rank; /* the lowest are kept */
};

struct roll_call {
	const struct sleuth *sleuth;
	const struct suspect *suspect;
	VECTOR(struct candidate) candidates;
};

static bool was_sampled(const struct suspect *suspect, uint32_t tid)
{
	map_for_each(const struct site, site, &suspect->sites) {
		if (((const struct site_key *)map_key(site))->tid == tid)
			return true;
	}
	return false;
}

/* A process may have mapped the line twice, and a thread can be watched at only one address. */
static uint64_t address_in_use(const struct suspect *suspect, uint32_t pid, uint64_t otherwise)
{
	map_for_each(const struct site, site, &suspect->sites) {
		const struct site_key *key = map_key(site);

		if (key->pid == pid)
			return key->address - key->address % LINE_BYTES;
	}
	return otherwise;
}

static void add_process(void *context, uint32_t pid, uint64_t address)
{
	struct roll_call *call = context;
	proc_task_list tasks = { 0 };

	address = address_in_use(call->suspect, pid, address);

	proc_tasks_read_process(&tasks, call->sleuth->target, pid);
	vector_for_each(task, &tasks)
		vector_push(&call->candidates,
			    (struct candidate){
				    .thread = { .pid = pid, .tid = task->tid, .address = address },
				    .cpu = task->cpu,
				    .rank = was_sampled(call->suspect, task->tid) ? 0
					    : task->state == 'R'		  ? 1
										  : 2 });
	vector_free(&tasks);
}

static int compare_ranks(const void *left, const void *right)
{
	return COMPARE(((const struct candidate *)left)->rank,
		       ((const struct candidate *)right)->rank);
}

/*
 * A thread on our own CPU cannot run until we sleep, so it is started first: the others would be
 * done.
 */
static size_t choose_threads(const struct sleuth *sleuth, const struct suspect *suspect,
			     struct watched_thread *threads)
{
	struct roll_call call = { .sleuth = sleuth, .suspect = suspect };

	data_maps_list_users(&sleuth->maps, map_key(suspect), add_process, &call);
	vector_sort(&call.candidates, compare_ranks);

	size_t count = call.candidates.count = MIN(call.candidates.count, WATCHED_THREAD_LIMIT);

	vector_for_each(candidate, &call.candidates)
		candidate->rank = candidate->rank == 2			       ? 0
				  : candidate->cpu == (uint32_t)sched_getcpu() ? 1
									       : 2;
	vector_sort(&call.candidates, compare_ranks);
	for (size_t i = 0; i < count; i++)
		threads[i] = call.candidates.items[i].thread;
	vector_free(&call.candidates);
	return count;
}

static void keep_evidence(struct sleuth *sleuth, struct suspect *suspect,
			  const struct watched_thread *threads, const hit_list *hits)
{
	map_for_each(struct site, site, &suspect->sites)
		site->hits = 0;
	vector_for_each(hit, hits) {
		const struct watched_thread *thread = &threads[hit->thread];
		struct site_key key = { .code = hit->code,
					.address = thread->address + hit->shape.offset,
					.pid = thread->pid,
					.tid = thread->tid,
					.cpu = hit->cpu,
					.shape = access_pack(hit->shape) };
		struct key who = { 0 };

		traced_tasks_identify(&sleuth->tasks, thread->pid, thread->tid, &who);

		struct site *site = suspect_site(suspect, &key, &who, hit->time_ns);

		if (site)
			site->hits++;
	}
}

/* Two of three rounds decide. Watching slows the threads, and one round can make turns overlap. */
static void hold_trial(struct sleuth *sleuth, struct suspect *suspect)
{
	struct watched_thread threads[WATCHED_THREAD_LIMIT];
	size_t count = choose_threads(sleuth, suspect, threads), outcomes[WATCH_GONE + 1] = { 0 };
	enum watch_result result = count ? WATCH_QUIET : WATCH_GONE;
	hit_list hits = { 0 };
	int refusal = 0;

	while (count > 1 && !outcomes[WATCH_REFUSED] && !outcomes[WATCH_GONE] &&
	       outcomes[WATCH_CONTENDED] < ROUNDS_TO_AGREE &&
	       outcomes[WATCH_QUIET] + outcomes[WATCH_APART] < ROUNDS_TO_AGREE) {
		outcomes[watch_line(&sleuth->code, threads, count, &hits, &refusal)]++;
		sleuth->paid_until_ns = MAX(sleuth->paid_until_ns, now_ns()) + ROUND_PERIOD_NS;
	}
	if (outcomes[WATCH_CONTENDED] == ROUNDS_TO_AGREE)
		result = WATCH_CONTENDED;
	else if (outcomes[WATCH_REFUSED])
		result = WATCH_REFUSED;
	else if (outcomes[WATCH_GONE])
		result = WATCH_GONE;
	else if (outcomes[WATCH_CONTENDED] || outcomes[WATCH_APART])
		result = WATCH_APART;
	if (refusal)
		sleuth->refusal = refusal;
	pthread_mutex_lock(&sleuth->lock);
	if (result == WATCH_CONTENDED)
		keep_evidence(sleuth, suspect, threads, &hits);
	suspect_judge(suspect, result, now_ns());
	pthread_mutex_unlock(&sleuth->lock);
	vector_free(&hits);
}

static struct suspect *next_suspect(struct sleuth *sleuth, uint64_t now)
{
	if (sleuth->options->never_watches ||
	    sleuth->paid_until_ns > now + ROUND_BURST * ROUND_PERIOD_NS)
		return NULL;
	return suspects_next(&sleuth->suspects, now);
}

void *sleuth_run(void *argument)
{
	struct sleuth *sleuth = argument;

	sleuth->eager_until_ns = now_ns() + EAGER_NS;
	for (bool is_last = false; !is_last;) {
		eventfd_read(sleuth->wake_fd, &(eventfd_t){ 0 });
		is_last = sleuth->is_stopping;
		read_rings(sleuth);

		uint64_t now = now_ns();
		struct suspect *suspect = is_last ? NULL : next_suspect(sleuth, now);

		if (now - sleuth->swept_ns > SWEEP_NS) {
			sleuth->swept_ns = now;
			code_reader_forget(&sleuth->code);
			traced_tasks_sweep(&sleuth->tasks);
		}
		if (suspect)
			hold_trial(sleuth, suspect);
		else if (!is_last)
			poll(&(struct pollfd){ .fd = sleuth->wake_fd, .events = POLLIN }, 1,
			     now < sleuth->eager_until_ns ? EAGER_POLL_MS : POLL_MS);
	}
	return NULL;
}
