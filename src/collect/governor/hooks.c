/* Attaches and detaches groups of hooks. */
#include "collect/governor/hooks.h"

#include <bpf/bpf.h>

#include "base/text.h"
#include "base/thread.h"
#include "base/units.h"

#define TRACEPOINT_SECTION "tp_btf/"

/* By the start of the tracepoint's name. */
static const struct {
	const char *prefix;
	enum hook_group group;
} tracepoint_groups[] = {
	{ "sched_process_", HOOKS_OF_LIFETIMES }, { "sched_", HOOKS_OF_SWITCHES },
	{ "posix_lock_", HOOKS_OF_FILE_LOCKS },	  { "flock_", HOOKS_OF_FILE_LOCKS },
	{ "inet_sock_", HOOKS_OF_SOCKETS },	  { "tcp_", HOOKS_OF_SOCKETS },
	{ "contention_", HOOKS_OF_CONTENTION },	  { "irq_", HOOKS_OF_IRQS },
	{ "softirq_", HOOKS_OF_SOFTIRQS },	  { "workqueue_", HOOKS_OF_WORK },
};

static enum hook_group group_of_tracepoint(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(tracepoint_groups); i++) {
		if (starts_with(name, tracepoint_groups[i].prefix))
			return tracepoint_groups[i].group;
	}
	return HOOKS_OF_LIFETIMES;
}

static bool is_kprobe(const struct hook *hook)
{
	return bpf_program__type(hook->program) == BPF_PROG_TYPE_KPROBE;
}

static void await_closer(struct hook *hook)
{
	if (hook->has_closer)
		pthread_join(hook->closer, NULL);
	hook->has_closer = false;
}

static bool attach(struct hook *hook)
{
	await_closer(hook);

	uint64_t before_ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID);

	if (!hook->place)
		hook->link = bpf_program__attach(hook->program);
	else if (is_kprobe(hook))
		hook->link = bpf_program__attach_kprobe(hook->program, false, hook->place);
	else
		hook->link = bpf_program__attach_raw_tracepoint(hook->program, hook->place);
	hook->attaching_ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
	hook->attached_ns = now_ns();
	return hook->link;
}

static void *close_link(void *link)
{
	bpf_link__destroy(link);
	return NULL;
}

/* Removing a kprobe sleeps for several grace periods of RCU, and the next sweep cannot wait. */
static void detach(struct hook *hook)
{
	if (!hook->link)
		return;
	hook->has_closer = is_kprobe(hook) && !thread_start(&hook->closer, close_link, hook->link);
	if (!hook->has_closer)
		close_link(hook->link);
	hook->link = NULL;
}

bool hooks_add(struct hooks *hooks, const void *owner, enum hook_group group,
	       const struct bpf_program *program, const char *place)
{
	struct hook hook = { .owner = owner,
			     .group = group,
			     .program = program,
			     .place = place ? must_strdup(place) : NULL };

	if (!attach(&hook)) {
		free(hook.place);
		return false;
	}
	vector_push(&hooks->all, hook);
	return true;
}

bool hooks_add_tracepoints(struct hooks *hooks, const void *owner, const struct bpf_object *object)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, object) {
		const char *section = bpf_program__section_name(program);

		if (bpf_program__autoload(program) && bpf_program__autoattach(program) &&
		    starts_with(section, TRACEPOINT_SECTION) &&
		    !hooks_add(hooks, owner,
			       group_of_tracepoint(section + strlen(TRACEPOINT_SECTION)), program,
			       NULL))
			return false;
	}
	return true;
}

void hooks_add_owner(struct hooks *hooks, struct hook_owner owner)
{
	vector_push(&hooks->owners, owner);
	hooks_publish(hooks);
}

static void remove_hook(struct hooks *hooks, size_t index)
{
	struct hook *hook = &hooks->all.items[index];

	detach(hook);
	await_closer(hook);
	free(hook->place);
	memmove(hook, hook + 1, (--hooks->all.count - index) * sizeof(*hook));
}

void hooks_remove_owner(struct hooks *hooks, const void *owner)
{
	for (size_t i = hooks->all.count; i--;) {
		if (hooks->all.items[i].owner == owner)
			remove_hook(hooks, i);
	}
	for (size_t i = hooks->owners.count; i--;) {
		if (hooks->owners.items[i].owner == owner)
			hooks->owners.items[i] = hooks->owners.items[--hooks->owners.count];
	}
}

void hooks_remove_others(struct hooks *hooks, const void *owner, enum hook_group group)
{
	for (size_t i = hooks->all.count; i--;) {
		if (hooks->all.items[i].owner != owner && hooks->all.items[i].group == group)
			remove_hook(hooks, i);
	}
}

void hooks_free(struct hooks *hooks)
{
	vector_free(&hooks->all);
	vector_free(&hooks->owners);
}

/* Word by word, since the programs read them meanwhile. */
void hooks_publish(const struct hooks *hooks)
{
	vector_for_each(owner, &hooks->owners) {
		struct burst_control *copy = owner->control;

		for (size_t group = 0; group < PAUSABLE_GROUPS; group++) {
			copy->unseen_runs[group] = hooks->control.unseen_runs[group];
			__atomic_store_n(&copy->attached_ns[group],
					 hooks->control.attached_ns[group], __ATOMIC_RELAXED);
		}
		__atomic_store_n(&copy->is_in_bursts, hooks->control.is_in_bursts,
				 __ATOMIC_SEQ_CST);
	}
}

static void set_attached(struct hooks *hooks, uint32_t groups, uint64_t time_ns)
{
	for (uint32_t group = 0; group < PAUSABLE_GROUPS; group++) {
		if (groups >> group & 1)
			hooks->control.attached_ns[group] = time_ns;
	}
	hooks_publish(hooks);
}

/* An object declares an entry before its exit, so in this order no entry is left without one. */
void hooks_attach(struct hooks *hooks, uint32_t groups)
{
	set_attached(hooks, groups, now_ns());
	for (size_t i = hooks->all.count; i--;) {
		struct hook *hook = &hooks->all.items[i];

		if ((groups >> hook->group & 1) && !hook->link)
			hooks->failures += !attach(hook);
	}
}

void hooks_detach(struct hooks *hooks, uint32_t groups, struct exposure exposures[HOOK_GROUPS])
{
	uint64_t sums_ns[HOOK_GROUPS] = { 0 }, counts[HOOK_GROUPS] = { 0 };

	vector_for_each(hook, &hooks->all) {
		if (!(groups >> hook->group & 1) || !hook->link)
			continue;
		/* The kernel patches its code late in attaching, and early in detaching. */
		sums_ns[hook->group] += now_ns() - hook->attached_ns;
		counts[hook->group]++;
		detach(hook);
	}
	for (uint32_t group = 0; exposures && group < HOOK_GROUPS; group++) {
		exposures[group].total_ns += sums_ns[group] / MAX(counts[group], 1);
		exposures[group].bursts += counts[group] > 0;
	}
	set_attached(hooks, groups, UINT64_MAX);
	vector_for_each(owner, &hooks->owners) {
		for (uint32_t group = 0; owner->forget && group < PAUSABLE_GROUPS; group++) {
			if (groups >> group & 1)
				owner->forget(owner->owner, group);
		}
	}
}

bool hooks_are_closing(struct hooks *hooks)
{
	vector_for_each(hook, &hooks->all) {
		if (hook->has_closer && pthread_tryjoin_np(hook->closer, NULL))
			return true;
		hook->has_closer = false;
	}
	return false;
}

uint32_t hooks_detached_groups(const struct hooks *hooks)
{
	uint32_t groups = 0;

	vector_for_each(hook, &hooks->all)
		groups |= hook->link ? 0 : 1U << hook->group;
	return groups;
}

/* Detaching takes as long again, and other CPUs lose half as much to the kernel's patching. */
uint64_t hooks_toggling_ns(const struct hooks *hooks, enum hook_group group)
{
	uint64_t attaching_ns = 0;

	vector_for_each(hook, &hooks->all)
		attaching_ns += hook->group == group ? hook->attaching_ns : 0;
	return 3 * attaching_ns;
}

struct hook_meters hook_meters_read(int map_fd)
{
	size_t cpu_count = (size_t)MAX(libbpf_num_possible_cpus(), 1);
	scoped_free struct hook_meters *by_cpu = must_malloc(cpu_count * sizeof(*by_cpu));
	struct hook_meters sum = { 0 };
	uint32_t only = 0;

	if (bpf_map_lookup_elem(map_fd, &only, by_cpu))
		return sum;
	for (size_t cpu = 0; cpu < cpu_count; cpu++) {
		for (size_t group = 0; group < HOOK_GROUPS; group++) {
			sum.of[group].runs += by_cpu[cpu].of[group].runs;
			sum.of[group].timed_runs += by_cpu[cpu].of[group].timed_runs;
			sum.of[group].timed_ns += by_cpu[cpu].of[group].timed_ns;
		}
	}
	return sum;
}
