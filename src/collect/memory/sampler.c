/* The sampler thread: reads timer samples, and runs the trials of candidate lines. */
#include "collect/memory/sampler.h"

#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/units.h"
#include "collect/memory/site_check.h"

/* A new process may not last, so for a while its samples are read at once. */
#define EAGER_NS (500 * NS_PER_MS)
#define EAGER_POLL_MS 5
#define POLL_MS 100
#define PRUNE_PERIOD_NS (5 * NS_PER_SECOND)

/* A round costs the target about a millisecond. After a first burst there is one in each period. */
#define ROUND_PERIOD_NS (250 * NS_PER_MS)
#define ROUND_BURST 32
#define ROUNDS_TO_AGREE 2
/* A watched line is slow to use, so checks of sites pause for this many times their length. */
#define CHECK_PAUSE_FACTOR 4

static void read_sample(struct sampler *sampler, const struct perf_record *sample)
{
	struct key names = { 0 };

	if (!sample->pid || sample->pid == (uint32_t)getpid())
		return;

	struct sampled_access access = code_reader_decode(&sampler->code, sample);
	struct line_place place = { 0 };

	/* The kernel also copies to and from user addresses, and those are the user's lines. */
	if (access.state == OPERAND_KNOWN && access.address >> 63 == sample->ip >> 63)
		place = data_maps_find(&sampler->maps, sample->pid, sample->tid, access.address);
	if (place.mapping)
		traced_tasks_identify(&sampler->tasks, sample->pid, sample->tid, &names);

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

	pthread_mutex_lock(&sampler->lock);

	struct candidate *candidate =
		place.mapping ? candidates_obtain(&sampler->candidates, &place) : NULL;
	struct site *site =
		candidate ? candidate_obtain_site(candidate, &key, &names, sample->time_ns) : NULL;

	sampler->candidates.weight++;
	if (access.state == OPERAND_LOST)
		sampler->totals.undecoded++;
	if (!site) {
		sampler->totals.samples++;
	} else {
		site->samples++;
		if (access.is_skippable)
			site->check = MAX(site->check, ACCESS_UNCHECKED);
		candidate->samples++;
		candidate->weight++;
		candidate->seen_ns = sample->time_ns;
		/* Most lines never get a second sample, and are not worth the memory. */
		if (candidate->weight > 1)
			callers_add(&site->callers, sample, access.code);
	}
	pthread_mutex_unlock(&sampler->lock);
}

static void read_other(struct sampler *sampler, const struct perf_record *record)
{
	bool is_of_target = traced_tasks_apply(&sampler->tasks, record);
	struct process_event event;

	pthread_mutex_lock(&sampler->lock);
	sampler->totals.lost += perf_lost_count(record);
	if (record->type == PERF_RECORD_EXIT && is_of_target)
		candidates_mark_exited(&sampler->candidates, perf_task_change(record).tid);
	pthread_mutex_unlock(&sampler->lock);
	if (!perf_process_event(&sampler->evlist->events, record, &event))
		return;
	data_maps_apply(&sampler->maps, &event);
	/* On a whole machine something starts all the time. */
	if (event.kind == PROCESS_EXEC && is_of_target && !target_is_machine(sampler->target)) {
		code_reader_forget(&sampler->code);
		sampler->eager_until_ns = record->time_ns + EAGER_NS;
	}
}

/* An exec must be read before the samples that followed it, and an exit after those before it. */
enum pass {
	PASS_OTHERS,
	PASS_SAMPLES,
	PASS_EXITS,
};

static enum pass pass_for(uint32_t type)
{
	if (type == PERF_RECORD_SAMPLE)
		return PASS_SAMPLES;
	if (type == PERF_RECORD_EXIT)
		return PASS_EXITS;
	return PASS_OTHERS;
}

struct queued_record {
	enum pass pass;
	uint64_t time_ns;
	const void *bytes;
};

static int compare_records(const void *left, const void *right)
{
	const struct queued_record *a = left, *b = right;

	if (a->pass != b->pass)
		return COMPARE(a->pass, b->pass);
	return COMPARE(a->time_ns, b->time_ns);
}

/* In each pass they go by time, since a child may call exec on another CPU than it was forked on.
 */
static void read_records(struct sampler *sampler, const struct buffer *records)
{
	struct perf_events *events = &sampler->evlist->events;
	struct cursor cursor = cursor_over(records->bytes, records->size);
	VECTOR(struct queued_record) queue = { 0 };
	struct perf_event *event;
	struct perf_record record;

	for (const void *bytes; (bytes = perf_next_record(&cursor));)
		vector_push(&queue, (struct queued_record){
					    .pass = pass_for(record_header_at(bytes, false).type),
					    .time_ns = perf_peek(events, bytes, &event),
					    .bytes = bytes });
	vector_sort(&queue, compare_records);
	vector_for_each(queued, &queue) {
		if (!perf_parse(events, queued->bytes, &record))
			continue;
		if (queued->pass == PASS_SAMPLES)
			read_sample(sampler, &record);
		else
			read_other(sampler, &record);
	}
	vector_free(&queue);
}

static void read_rings(struct sampler *sampler)
{
	struct evlist *evlist = sampler->evlist;
	scoped_buffer struct buffer records = { 0 };
	uint64_t start_ns = now_ns();

	for (uint32_t cpu = 0; cpu < evlist->cpu_count; cpu++)
		perf_ring_drain(&evlist->rings[cpu], &records);
	read_records(sampler, &records);
	pthread_mutex_lock(&sampler->lock);
	candidates_nominate(&sampler->candidates, sampler->share, now_ns());
	sampler->read_ns = start_ns;
	pthread_cond_signal(&sampler->has_read);
	pthread_mutex_unlock(&sampler->lock);
}

/* If a line has too many threads to watch, the first of these are kept. */
enum relevance {
	THREAD_SAMPLED, /* at this line */
	THREAD_RUNNABLE,
	THREAD_ASLEEP,
};

/* The order in which threads' watchpoints are enabled. */
enum start_order {
	START_ASLEEP,
	START_ON_OWN_CPU, /* it cannot run until the sampler thread sleeps */
	START_ELSEWHERE,  /* it may use up its hits at once, before the others have begun */
};

/* A thread that could be watched. */
struct thread_choice {
	struct watched_thread thread;
	uint32_t cpu;
	enum relevance relevance;
	enum start_order start_order;
};

struct thread_choices {
	const struct sampler *sampler;
	const struct candidate *candidate;
	VECTOR(struct thread_choice) choices;
};

static bool was_sampled(const struct candidate *candidate, uint32_t tid)
{
	map_for_each(const struct site, site, &candidate->sites) {
		if (((const struct site_key *)map_key(site))->tid == tid)
			return true;
	}
	return false;
}

/* A process may have mapped the line twice, and a thread can be watched at only one address. */
static uint64_t address_in_use(const struct candidate *candidate, uint32_t pid, uint64_t otherwise)
{
	map_for_each(const struct site, site, &candidate->sites) {
		const struct site_key *key = map_key(site);

		if (key->pid == pid)
			return key->address - key->address % LINE_BYTES;
	}
	return otherwise;
}

static void add_process(void *context, uint32_t pid, uint64_t address)
{
	struct thread_choices *list = context;
	proc_task_list tasks = { 0 };

	address = address_in_use(list->candidate, pid, address);
	proc_tasks_read_process(&tasks, list->sampler->target, pid);
	vector_for_each(task, &tasks) {
		struct thread_choice choice = {
			.thread = { .pid = pid, .tid = task->tid, .address = address },
			.cpu = task->cpu,
			.relevance = THREAD_ASLEEP
		};

		if (was_sampled(list->candidate, task->tid))
			choice.relevance = THREAD_SAMPLED;
		else if (task->state == 'R')
			choice.relevance = THREAD_RUNNABLE;
		vector_push(&list->choices, choice);
	}
	vector_free(&tasks);
}

static int compare_relevance(const void *left, const void *right)
{
	const struct thread_choice *a = left, *b = right;

	return COMPARE(a->relevance, b->relevance);
}

static int compare_start_order(const void *left, const void *right)
{
	const struct thread_choice *a = left, *b = right;

	return COMPARE(a->start_order, b->start_order);
}

/* Fills in the threads to watch, in the order in which to start them, and returns how many. */
static size_t choose_threads(const struct sampler *sampler, const struct candidate *candidate,
			     struct watched_thread *threads)
{
	struct thread_choices list = { .sampler = sampler, .candidate = candidate };

	data_maps_list_users(&sampler->maps, map_key(candidate), add_process, &list);
	vector_sort(&list.choices, compare_relevance);

	size_t count = MIN(list.choices.count, WATCHED_THREAD_LIMIT);

	list.choices.count = count;
	vector_for_each(choice, &list.choices) {
		if (choice->relevance == THREAD_ASLEEP)
			choice->start_order = START_ASLEEP;
		else if (choice->cpu == (uint32_t)sched_getcpu())
			choice->start_order = START_ON_OWN_CPU;
		else
			choice->start_order = START_ELSEWHERE;
	}
	vector_sort(&list.choices, compare_start_order);
	for (size_t i = 0; i < count; i++)
		threads[i] = list.choices.items[i].thread;
	vector_free(&list.choices);
	return count;
}

static void keep_hits(struct sampler *sampler, struct candidate *candidate,
		      const struct watched_thread *threads, const hit_list *hits)
{
	map_for_each(struct site, site, &candidate->sites)
		site->hits = 0;
	vector_for_each(hit, hits) {
		const struct watched_thread *thread = &threads[hit->thread];
		struct site_key key = { .code = hit->code,
					.address = thread->address + hit->shape.offset,
					.pid = thread->pid,
					.tid = thread->tid,
					.cpu = hit->cpu,
					.shape = access_pack(hit->shape) };
		struct key names = { 0 };

		traced_tasks_identify(&sampler->tasks, thread->pid, thread->tid, &names);

		struct site *site = candidate_obtain_site(candidate, &key, &names, hit->time_ns);

		if (site) {
			site->hits++;
			site->check = ACCESS_SEEN;
		}
	}
}

/* Two of three rounds decide. Watching slows the threads, and one round can make turns overlap. */
static void run_trial(struct sampler *sampler, struct candidate *candidate)
{
	struct watched_thread threads[WATCHED_THREAD_LIMIT];
	size_t count = choose_threads(sampler, candidate, threads);
	size_t outcomes[WATCH_GONE + 1] = { 0 }; /* how many rounds had each result */
	enum watch_result result = count ? WATCH_QUIET : WATCH_GONE;
	hit_list hits = { 0 };
	int refusal = 0;

	while (count > 1 && !outcomes[WATCH_REFUSED] && !outcomes[WATCH_GONE] &&
	       outcomes[WATCH_CONTENDED] < ROUNDS_TO_AGREE &&
	       outcomes[WATCH_QUIET] + outcomes[WATCH_APART] < ROUNDS_TO_AGREE) {
		outcomes[watch_line(&sampler->code, threads, count, &hits, &refusal)]++;
		sampler->charged_until_ns =
			MAX(sampler->charged_until_ns, now_ns()) + ROUND_PERIOD_NS;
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
		sampler->refusal = refusal;
	pthread_mutex_lock(&sampler->lock);
	if (result == WATCH_CONTENDED)
		keep_hits(sampler, candidate, threads, &hits);
	candidate_end_trial(candidate, result, now_ns());
	pthread_mutex_unlock(&sampler->lock);
	vector_free(&hits);
}

static void check_sites(struct sampler *sampler, uint64_t start_ns)
{
	site_check_list checks = { 0 };

	if (start_ns < sampler->checks_due_ns)
		return;
	site_checks_list(&sampler->candidates, start_ns, &checks);
	site_checks_run(&checks);

	uint64_t end_ns = now_ns();

	pthread_mutex_lock(&sampler->lock);
	site_checks_apply(&checks, end_ns);
	pthread_mutex_unlock(&sampler->lock);
	sampler->checks_due_ns = end_ns + CHECK_PAUSE_FACTOR * (end_ns - start_ns);
	vector_free(&checks);
}

static struct candidate *next_candidate(struct sampler *sampler, uint64_t now)
{
	if (sampler->options->never_watches ||
	    sampler->charged_until_ns > now + ROUND_BURST * ROUND_PERIOD_NS)
		return NULL;
	return candidates_next(&sampler->candidates, now);
}

void *sampler_run(void *argument)
{
	struct sampler *sampler = argument;

	sampler->eager_until_ns = now_ns() + EAGER_NS;
	for (bool is_last = false; !is_last;) {
		eventfd_read(sampler->wake_fd, &(eventfd_t){ 0 });
		is_last = sampler->is_stopping;
		read_rings(sampler);

		uint64_t now = now_ns();
		struct candidate *candidate = is_last ? NULL : next_candidate(sampler, now);

		if (now - sampler->pruned_ns > PRUNE_PERIOD_NS) {
			sampler->pruned_ns = now;
			code_reader_forget(&sampler->code);
			traced_tasks_prune(&sampler->tasks);
		}
		if (candidate)
			run_trial(sampler, candidate);
		if (!is_last)
			check_sites(sampler, now_ns());
		if (!candidate && !is_last)
			poll(&(struct pollfd){ .fd = sampler->wake_fd, .events = POLLIN }, 1,
			     now < sampler->eager_until_ns ? EAGER_POLL_MS : POLL_MS);
	}
	return NULL;
}
