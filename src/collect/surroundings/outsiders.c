/* Samples the threads of processes outside the target. */
#include "collect/surroundings/outsiders.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"

#define OUTSIDER_LIMIT 16
#define CHILD_LIMIT 8
/* A prime, so as not to keep step with a program's own timers. */
#define SHORTEST_PERIOD_NS (23 * NS_PER_MS)
#define LONGEST_PERIOD_NS NS_PER_SECOND
#define DUTY_DIVISOR 200
#define INTEREST_NS (3 * NS_PER_SECOND)

struct outsider {
	uint32_t pid;
	bool forks;
	struct bpf_link *link;
	uint64_t watched_ns, awaited_ns, looked_ns;
	struct map running; /* from a tid to its running time at the last look */
};

struct look {
	const struct scene *scene;
	struct peers *peers;
	struct troubles *troubles;
	uint64_t elapsed_ns; /* since the last one at this process */
};

size_t youngest_children(uint32_t pid, uint32_t *children, size_t limit)
{
	scoped_buffer struct buffer list = { 0 };
	size_t count = 0;

	read_file(&list, "/proc/%" PRIu32 "/task/%" PRIu32 "/children", pid, pid);
	for (char *rest = list.bytes; rest && *rest;) {
		uint32_t child = (uint32_t)strtoul(rest, &rest, 10);

		if (!child)
			break;
		children[count++ % limit] = child;
	}
	return MIN(count, limit);
}

void outsiders_watch(struct outsiders *outsiders, struct probes *probes, uint32_t pid, bool forks)
{
	struct outsider *outsider = map_find(&outsiders->processes, &pid, sizeof(pid));

	if (!outsider) {
		struct bpf_link *link = outsiders->processes.count < OUTSIDER_LIMIT
						? probes_open_process(probes, pid)
						: NULL;

		if (!link)
			return;
		outsider = map_obtain(&outsiders->processes, &pid, sizeof(pid), sizeof(*outsider),
				      NULL);
		*outsider = (struct outsider){ .pid = pid, .link = link, .watched_ns = now_ns() };
		outsiders->period_ns = SHORTEST_PERIOD_NS;
		outsiders->due_ns = now_ns();
	}
	outsider->forks |= forks;
	outsider->awaited_ns = now_ns();
}

uint64_t outsiders_due_ns(const struct outsiders *outsiders)
{
	return outsiders->processes.count && outsiders->period_ns < LONGEST_PERIOD_NS
		       ? outsiders->due_ns
		       : 0;
}

static void drop(struct outsiders *outsiders, struct outsider *outsider)
{
	bpf_link__destroy(outsider->link);
	map_clear(&outsider->running);
	map_remove(&outsiders->processes, outsider);
}

static enum activity activity_of(const struct task_state *thread)
{
	if (thread->state == STATE_PREEMPTED)
		return ACTIVITY_READY;
	if (thread->state == STATE_STOPPED)
		return thread->is_frozen ? ACTIVITY_FROZEN : ACTIVITY_STOPPED;
	if (thread->state == STATE_UNINTERRUPTIBLE)
		return thread->awaits_io || thread->object.use == USE_SYNC
			       ? ACTIVITY_DISK
			       : ACTIVITY_UNINTERRUPTIBLE;
	switch (thread->object.call) {
	case IN_SLEEP:
		return ACTIVITY_SLEEP;
	case IN_FUTEX:
		return ACTIVITY_FUTEX;
	case IN_CHILD_WAIT:
		return ACTIVITY_CHILD;
	default:
		return ACTIVITY_OTHER;
	}
}

static void add_fact(const struct look *look, const struct fact *fact, uint64_t covered_ns)
{
	const struct scene *scene = look->scene;
	struct fact_sums sums = { .covered_ns = covered_ns };

	tick_add_fact(scene->tick, fact, sums);
	event_log_add_fact(scene->log, fact, sums,
			   (struct window){ scene->now_ns - look->elapsed_ns, scene->now_ns });
}

static void add_object(const struct look *look, const struct task_state *thread, struct fact *fact)
{
	struct wait_object *object =
		object_names_intern(look->scene->object_names, &thread->object);
	struct wait_object server = *object;

	peers_see_wait(look->peers, look->scene,
		       &(struct peer_wait){ .waiter = fact->subject,
					    .object = object,
					    .record = &thread->object,
					    .weight_ns = look->elapsed_ns });
	server.client = NULL;
	fact->object = wait_object_intern(object->table, &server);
	wait_object_release(object);
}

static void add_thread(const struct look *look, const struct task_state *thread, uint64_t ran_ns)
{
	struct fact fact = { .kind = FACT_ACTIVITY,
			     .subject = { .pid = thread->pid, .tid = thread->tid } };
	enum activity activity = activity_of(thread);

	copy_name(fact.subject.comm, thread->comm, COMM_SIZE);
	copy_name(fact.subject.process, thread->process, COMM_SIZE);
	if (ran_ns)
		add_fact(look, &fact, ran_ns);
	/* A pool may have hundreds that are parked. */
	if (activity == ACTIVITY_FUTEX && !ran_ns && thread->tid != thread->pid)
		return;
	fact.detail = activity;
	if (thread->object.type != OBJECT_NONE)
		add_object(look, thread, &fact);
	add_fact(look, &fact, look->elapsed_ns);
	wait_object_release(fact.object);
	troubles_add(look->troubles, &fact.subject,
		     (struct hardship){ .running_ns = ran_ns,
					.runnable_ns = activity == ACTIVITY_READY
							       ? growth(ran_ns, look->elapsed_ns)
							       : 0,
					.uninterruptible_ns = thread->state == STATE_UNINTERRUPTIBLE
								      ? look->elapsed_ns
								      : 0 });
}

/* Returns whether any of its threads has run, or could. */
static bool add_process(struct outsider *outsider, const struct look *look, state_list *threads)
{
	struct fact fact = { .kind = FACT_OUTSIDER, .subject.pid = outsider->pid };
	struct map running = { 0 };
	bool is_active = !look->elapsed_ns;

	vector_for_each(thread, threads) {
		/* Before Linux 6.1, the iterator gives every process. */
		if (thread->pid != outsider->pid)
			continue;

		const uint64_t *before =
			map_find(&outsider->running, &thread->tid, sizeof(uint32_t));
		uint64_t ran_ns = growth(before ? *before : 0, thread->running_ns);

		*(uint64_t *)map_obtain(&running, &thread->tid, sizeof(uint32_t), sizeof(uint64_t),
					NULL) = thread->running_ns;
		if (!fact.subject.process[0])
			copy_name(fact.subject.process, thread->process, COMM_SIZE);
		/* Its children are too many to keep apart. */
		if (outsider->forks) {
			thread->tid = outsider->pid;
			memcpy(thread->comm, fact.subject.process, COMM_SIZE);
			memcpy(thread->process, fact.subject.process, COMM_SIZE);
		}
		is_active |= ran_ns || thread->state == STATE_PREEMPTED;
		if (look->elapsed_ns)
			add_thread(look, thread, before ? ran_ns : MIN(ran_ns, look->elapsed_ns));
	}
	if (look->elapsed_ns && running.count)
		add_fact(look, &fact, look->elapsed_ns);
	map_clear(&outsider->running);
	outsider->running = running;
	return is_active;
}

/* Older children are programs of their own, and so are those that are watched themselves. */
static void look_at_children(const struct outsiders *outsiders, const struct outsider *parent,
			     struct probes *probes, state_list *threads)
{
	uint32_t children[CHILD_LIMIT];

	for (size_t count = youngest_children(parent->pid, children, CHILD_LIMIT); count--;) {
		uint32_t child = children[count];
		size_t first = threads->count;

		if (map_find(&outsiders->processes, &child, sizeof(child)))
			continue;

		struct bpf_link *link = probes_open_process(probes, child);

		if (link)
			probes_look(link, threads);
		bpf_link__destroy(link);
		for (size_t i = first; i < threads->count; i++) {
			struct task_state *thread = &threads->items[i];
			bool is_new = thread->pid == child && thread->born_ns > parent->watched_ns;

			thread->pid = is_new ? parent->pid : 0;
		}
	}
}

void outsiders_look(struct outsiders *outsiders, const struct scene *scene, struct peers *peers,
		    struct troubles *troubles)
{
	struct look look = { .scene = scene, .peers = peers, .troubles = troubles };
	uint64_t cpu_ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	state_list threads = { 0 };
	bool is_any_active = false;

	map_for_each(struct outsider, outsider, &outsiders->processes) {
		threads.count = 0;
		probes_look(outsider->link, &threads);
		if (outsider->forks)
			look_at_children(outsiders, outsider, scene->probes, &threads);
		look.elapsed_ns = scene_time_since(scene, outsider->looked_ns);
		outsider->looked_ns = scene->now_ns;
		is_any_active |= add_process(outsider, &look, &threads);
		if (!outsider->running.count ||
		    scene->now_ns > outsider->awaited_ns + INTEREST_NS ||
		    troubles_know_target(troubles, outsider->pid))
			drop(outsiders, outsider);
	}
	vector_free(&threads);
	cpu_ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	/* One that has not run at all is still where it was, so it needs fewer looks. */
	if (is_any_active)
		outsiders->period_ns = MAX(SHORTEST_PERIOD_NS, cpu_ns * DUTY_DIVISOR);
	else
		outsiders->period_ns = MIN(outsiders->period_ns * 5 / 4, LONGEST_PERIOD_NS);
	outsiders->due_ns = scene->now_ns + outsiders->period_ns;
}

void outsiders_clear(struct outsiders *outsiders)
{
	map_for_each(struct outsider, outsider, &outsiders->processes)
		drop(outsiders, outsider);
	map_clear(&outsiders->processes);
}
