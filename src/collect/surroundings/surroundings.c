/* Decides when each part of this directory works. */
#include "collect/surroundings/surroundings.h"

#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/units.h"
#include "collect/context.h"
#include "collect/surroundings/cgroup_limits.h"
#include "collect/surroundings/cpu_rivals.h"
#include "collect/surroundings/disks.h"
#include "collect/surroundings/outsiders.h"
#include "collect/surroundings/transactions.h"

/* While the timer runs, peers are also sought between ticks, so that a long chain is soon found. */
#define REVIEW_NS (250 * NS_PER_MS)
#define WRAPPER_LIMIT 3
#define EAGER_NS NS_PER_SECOND /* after the start, it runs even with nobody to look at */

struct surroundings {
	struct context *ctx;
	struct aggregator *aggregator;
	struct probes probes;
	bool has_begun;
	int timer;
	uint64_t due_ns, reviewed_ns, began_ns;
	/* From a tid to the struct object_record that awaits its wait. A transfer has two. */
	struct map pending, pending_sources;
	struct object_names names;
	struct peers peers;
	struct outsiders outsiders;
	struct troubles troubles;
	struct task_usage usage;
	struct cgroup_limits limits;
	struct cpu_rivals rivals;
	struct disks disks;
};

struct surroundings *surroundings_create(struct context *ctx, struct aggregator *aggregator)
{
	struct surroundings *surroundings = must_zalloc(sizeof(*surroundings));
	struct error error;

	surroundings->ctx = ctx;
	surroundings->aggregator = aggregator;
	surroundings->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	surroundings->names.objects = &ctx->objects;
	if (!probes_load(&surroundings->probes, ctx, &error))
		context_warn(ctx, "findings will name few processes outside the target: %.400s",
			     error.message);
	return surroundings;
}

void surroundings_destroy(struct surroundings *surroundings)
{
	if (!surroundings)
		return;
	outsiders_clear(&surroundings->outsiders);
	peers_clear(&surroundings->peers);
	troubles_clear(&surroundings->troubles);
	task_usage_clear(&surroundings->usage);
	cgroup_limits_clear(&surroundings->limits);
	cpu_rivals_clear(&surroundings->rivals);
	disks_clear(&surroundings->disks);
	object_names_clear(&surroundings->names);
	map_clear(&surroundings->pending);
	map_clear(&surroundings->pending_sources);
	probes_close(&surroundings->probes);
	close_fd(&surroundings->timer);
	free(surroundings);
}

static struct scene scene_of(struct surroundings *surroundings)
{
	return (struct scene){ .probes = &surroundings->probes,
			       .names = &surroundings->ctx->names,
			       .object_names = &surroundings->names,
			       .tick = &surroundings->aggregator->tick,
			       .log = &surroundings->aggregator->log,
			       .now_ns = now_ns() };
}

static void set_timer(struct surroundings *surroundings, uint64_t now)
{
	uint64_t due_ns = outsiders_due_ns(&surroundings->outsiders);

	if (now + REVIEW_NS < surroundings->began_ns + EAGER_NS)
		due_ns = earlier_ns(due_ns, now + REVIEW_NS);
	if (due_ns || surroundings->due_ns)
		timerfd_settime(surroundings->timer, TFD_TIMER_ABSTIME,
				&(struct itimerspec){ .it_value = ns_timespec(due_ns) }, NULL);
	surroundings->due_ns = due_ns;
}

/* The peer may be only a wrapper, such as a shell, so its child is watched too. */
static void watch_peer(void *context, const struct party *peer, bool forks)
{
	struct surroundings *surroundings = context;
	uint32_t pid = peer->pid;

	for (size_t depth = 0; pid && pid != (uint32_t)getpid() && depth < WRAPPER_LIMIT; depth++) {
		uint32_t children[2];
		uint32_t child =
			!forks && youngest_children(pid, children, 2) == 1 ? children[0] : 0;

		if (!target_is_machine(&surroundings->ctx->target) &&
		    !troubles_know_target(&surroundings->troubles, pid))
			outsiders_watch(&surroundings->outsiders, &surroundings->probes, pid,
					forks);
		if (child)
			tick_add_fact(&surroundings->aggregator->tick,
				      &(struct fact){ .kind = FACT_CHILD,
						      .subject.pid = pid,
						      .other.pid = child },
				      (struct fact_sums){
					      .covered_ns = now_ns() - surroundings->reviewed_ns });
		pid = child;
	}
}

static void review_peers(struct surroundings *surroundings, const struct scene *scene)
{
	peers_review(&surroundings->peers, scene, &surroundings->aggregator->history, watch_peer,
		     surroundings);
	surroundings->reviewed_ns = scene->now_ns;
}

/* Each part gives the change since its last reading, so its first gives nothing. */
static void measure_resources(struct surroundings *surroundings, const struct scene *scene,
			      const trouble_list *worst)
{
	bool lacks_cpu = false, awaits_disk = false;

	vector_for_each(trouble, worst) {
		cgroup_limits_measure(&surroundings->limits, scene, &trouble->process);
		lacks_cpu |= trouble->lacks_cpu;
		awaits_disk |= trouble->awaits_disk;
	}
	cgroup_limits_sweep(&surroundings->limits, scene->now_ns);
	if (!lacks_cpu && !awaits_disk) {
		task_usage_sweep(&surroundings->usage, scene->now_ns);
		return;
	}
	task_usage_measure(&surroundings->usage, scene);
	if (lacks_cpu)
		cpu_rivals_measure(&surroundings->rivals, scene, &surroundings->usage, worst);
	if (awaits_disk)
		disks_measure(&surroundings->disks, scene, &surroundings->usage);
}

void surroundings_begin(struct surroundings *surroundings)
{
	struct scene scene = scene_of(surroundings);
	trouble_list first = { 0 };

	surroundings->has_begun = true;
	surroundings->began_ns = surroundings->reviewed_ns = scene.now_ns;
	task_usage_measure(&surroundings->usage, &scene);
	task_usage_list_targets(&surroundings->usage, &first);
	vector_for_each(trouble, &first)
		cgroup_limits_measure(&surroundings->limits, &scene, &trouble->process);
	vector_free(&first);
	cpu_rivals_measure(&surroundings->rivals, &scene, &surroundings->usage, &first);
	disks_measure(&surroundings->disks, &scene, &surroundings->usage);
	set_timer(surroundings, scene.now_ns);
}

int surroundings_fd(const struct surroundings *surroundings)
{
	return surroundings->timer;
}

void surroundings_look(struct surroundings *surroundings)
{
	struct scene scene = scene_of(surroundings);

	if (!surroundings->due_ns || scene.now_ns < surroundings->due_ns)
		return;
	outsiders_look(&surroundings->outsiders, &scene, &surroundings->peers,
		       &surroundings->troubles);
	if (scene.now_ns - surroundings->reviewed_ns >= REVIEW_NS)
		review_peers(surroundings, &scene);
	set_timer(surroundings, scene.now_ns);
}

void surroundings_end_tick(struct surroundings *surroundings)
{
	const struct aggregator *aggregator = surroundings->aggregator;
	struct scene scene = scene_of(surroundings);
	trouble_list worst = { 0 };

	map_clear(&surroundings->pending);
	map_clear(&surroundings->pending_sources);
	if (!surroundings->has_begun)
		return;
	outsiders_look(&surroundings->outsiders, &scene, &surroundings->peers,
		       &surroundings->troubles);
	troubles_end_tick(&surroundings->troubles, aggregator, &worst);
	review_peers(surroundings, &scene);
	measure_resources(surroundings, &scene, &worst);
	transactions_find(&scene, aggregator, &surroundings->troubles);
	vector_free(&worst);
	set_timer(surroundings, scene.now_ns);
}

void surroundings_see_object(struct surroundings *surroundings, const struct object_record *record)
{
	struct map *pending =
		record->is_source ? &surroundings->pending_sources : &surroundings->pending;

	*(struct object_record *)map_obtain(pending, &record->tid, sizeof(record->tid),
					    sizeof(*record), NULL) = *record;
}

/* The kernel's frames follow the record. */
static bool transfer_awaited_source(struct context *ctx, const struct wait_record *record)
{
	const uint64_t *frames = (const uint64_t *)(record + 1);
	scoped_buffer struct buffer names = { 0 };

	for (uint32_t i = 0; i < record->kernel_frames; i++)
		kernel_symbols_describe(ctx->kernel_symbols, frames[i], &names);
	return strstr(buffer_text(&names), "splice_read") ||
	       strstr(buffer_text(&names), "pipe_wait_readable");
}

static struct object_record *find_pending(const struct map *pending,
					  const struct wait_record *record)
{
	struct object_record *found =
		map_find(pending, &record->task.tid, sizeof(record->task.tid));

	return found && found->start_ns == record->start_ns ? found : NULL;
}

struct wait_object *surroundings_see_wait(struct surroundings *surroundings,
					  const struct wait_record *record, const struct wait *wait,
					  bool is_open, uint64_t weight_ns)
{
	struct map *pending = &surroundings->pending;

	if (find_pending(&surroundings->pending_sources, record) &&
	    transfer_awaited_source(surroundings->ctx, record))
		pending = &surroundings->pending_sources;

	struct object_record *found = find_pending(pending, record);

	if (!found)
		return NULL;

	struct wait_object *object = object_names_intern(&surroundings->names, found);

	if (surroundings->has_begun) {
		struct scene scene = scene_of(surroundings);

		peers_see_wait(&surroundings->peers, &scene,
			       &(struct peer_wait){ .waiter = key_party(&wait->key),
						    .object = object,
						    .record = found,
						    .waker = &wait->key.culprit,
						    .is_open = is_open,
						    .weight_ns = weight_ns });
	}
	map_remove(pending, found);
	return object;
}

bool surroundings_name_slab(struct surroundings *surroundings, uint64_t address,
			    struct buffer *name)
{
	return surroundings && probes_name_slab(&surroundings->probes, address, name);
}
