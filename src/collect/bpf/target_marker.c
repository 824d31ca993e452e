/* Marks the target's tasks in the kernel. */
#include "collect/bpf/target_marker.h"

#include "base/cursor.h"
#include "base/map.h"
#include "bpf/tasks.h"

#include "bpf/tasks.skel.h"

struct target_marker {
	struct tasks_bpf *skeleton;
	struct programs programs;
	struct bpf_link *iterator;
};

struct listing {
	struct map seen;
	void (*found)(void *context, uint32_t pid, uint32_t tid);
	void *context;
};

static bool list_tasks(const struct target_marker *target_marker, const id_list *numbers,
		       bool is_thread)
{
	vector_for_each(number, numbers) {
		struct listed_task key = { .number = *number, .is_thread = is_thread };
		uint8_t present = 1;

		if (bpf_map__update_elem(target_marker->skeleton->maps.listed, &key, sizeof(key),
					 &present, sizeof(present), BPF_ANY))
			return false;
	}
	return true;
}

static void read_targets(void *context, const void *records, size_t size)
{
	struct listing *listing = context;
	struct cursor cursor = cursor_over(records, size);
	struct target_record record;

	while (listing && cursor_read(&cursor, &record, sizeof(record))) {
		bool is_new;

		map_obtain(&listing->seen, &record.pid, sizeof(record.pid), 0, &is_new);
		if (is_new)
			listing->found(listing->context, record.pid, record.tid);
	}
}

static bool start(struct target_marker *target_marker, const struct target *target,
		  shared_maps *shared, struct features *features, struct error *error)
{
	struct tasks_bpf *skeleton = target_marker->skeleton =
		tasks_bpf__open_opts(core_types_options(&target_marker->programs.types));
	size_t listed = target->pids.count + target->tids.count;
	bool is_rt = is_realtime(features);

	if (!skeleton)
		return programs_fail(error, "open");
	if (listed)
		skeleton->rodata->marking_rule = MARK_LISTED;
	else if (target->command)
		skeleton->rodata->marking_rule = MARK_COMMAND;
	skeleton->rodata->cgroup_id = target->cgroup.id;
	skeleton->rodata->cgroup_hierarchy = target->cgroup.hierarchy;
	bpf_program__set_autoload(skeleton->progs.mark_forked, !is_rt);
	bpf_program__set_autoload(skeleton->progs.mark_forked_rt, is_rt);
	bpf_map__set_max_entries(skeleton->maps.listed, (uint32_t)listed + 1);
	if (!programs_load(&target_marker->programs, skeleton->skeleton, features->btf, shared,
			   error))
		return false;
	target_marker->iterator =
		programs_keep(&target_marker->programs,
			      bpf_program__attach_iter(skeleton->progs.mark_existing, NULL));
	if (!target_marker->iterator || !list_tasks(target_marker, &target->pids, false) ||
	    !list_tasks(target_marker, &target->tids, true) ||
	    !run_iterator(target_marker->iterator, read_targets, NULL))
		return programs_fail(error, "run");
	/* The second pass finds what was forked before the fork hook was in place. */
	if (!programs_attach_tracepoints(&target_marker->programs, error))
		return false;
	if (!run_iterator(target_marker->iterator, read_targets, NULL))
		return programs_fail(error, "run");
	skeleton->bss->complete = true;
	return true;
}

struct target_marker *target_marker_create(const struct target *target, shared_maps *shared,
					   struct features *features, struct error *error)
{
	struct target_marker *target_marker = must_zalloc(sizeof(*target_marker));

	if (start(target_marker, target, shared, features, error))
		return target_marker;
	target_marker_destroy(target_marker);
	return NULL;
}

void target_marker_destroy(struct target_marker *target_marker)
{
	if (!target_marker)
		return;
	programs_close(&target_marker->programs);
	tasks_bpf__destroy(target_marker->skeleton);
	free(target_marker);
}

bool target_marker_list(struct target_marker *target_marker,
			void (*found)(void *context, uint32_t pid, uint32_t tid), void *context)
{
	struct listing listing = { .found = found, .context = context };
	bool is_whole = run_iterator(target_marker->iterator, read_targets, &listing);

	map_clear(&listing.seen);
	return is_whole;
}

bool target_marker_add(struct target_marker *target_marker, uint32_t pid,
		       void (*found)(void *context, uint32_t pid, uint32_t tid), void *context)
{
	struct listing listing = { .found = found, .context = context };

	target_marker->skeleton->bss->followed_pid = pid;
	run_iterator(target_marker->iterator, read_targets, &listing);
	target_marker->skeleton->bss->followed_pid = 0;

	bool is_any_new = listing.seen.count;

	map_clear(&listing.seen);
	return is_any_new;
}

int target_marker_gate_fd(const struct target_marker *target_marker)
{
	return bpf_program__fd(target_marker->skeleton->progs.gate_samples);
}

uint64_t target_marker_failures(const struct target_marker *target_marker)
{
	return target_marker ? target_marker->skeleton->bss->failures : 0;
}

struct own_namespace target_marker_namespace(const struct target_marker *target_marker)
{
	return target_marker->skeleton->bss->own_namespace;
}
