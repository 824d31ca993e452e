/* Marks the target's tasks in the kernel. */
#include "collect/bpf/target_marker.h"

#include "base/cursor.h"
#include "base/map.h"
#include "bpf/tasks.h"

#include "bpf/tasks.skel.h"

struct enrolment {
	struct tasks_bpf *skeleton;
	struct programs programs;
	struct bpf_link *iterator;
};

struct listing {
	struct map seen;
	void (*found)(void *context, uint32_t pid, uint32_t tid);
	void *context;
};

static bool list_tasks(const struct enrolment *enrolment, const id_list *numbers, bool is_thread)
{
	vector_for_each(number, numbers) {
		struct listed_task key = { .number = *number, .is_thread = is_thread };
		uint8_t present = 1;

		if (bpf_map__update_elem(enrolment->skeleton->maps.listed, &key, sizeof(key),
					 &present, sizeof(present), BPF_ANY))
			return false;
	}
	return true;
}

static void read_enrolled(void *context, const void *records, size_t size)
{
	struct listing *listing = context;
	struct cursor cursor = cursor_over(records, size);
	struct enrolled_record record;

	while (listing && cursor_read(&cursor, &record, sizeof(record))) {
		bool is_new;

		map_obtain(&listing->seen, &record.pid, sizeof(record.pid), 0, &is_new);
		if (is_new)
			listing->found(listing->context, record.pid, record.tid);
	}
}

static bool start(struct enrolment *enrolment, const struct scope *scope, shared_maps *shared,
		  struct features *features, struct error *error)
{
	struct tasks_bpf *skeleton = enrolment->skeleton =
		tasks_bpf__open_opts(core_types_options(&enrolment->programs.types));
	size_t listed = scope->pids.count + scope->tids.count;
	bool is_rt = is_realtime(features);

	if (!skeleton)
		return programs_fail(error, "open");
	if (listed)
		skeleton->rodata->enrolment = ENROL_LISTED;
	else if (scope->command)
		skeleton->rodata->enrolment = ENROL_COMMAND;
	skeleton->rodata->cgroup_id = scope->cgroup.id;
	skeleton->rodata->cgroup_hierarchy = scope->cgroup.hierarchy;
	bpf_program__set_autoload(skeleton->progs.enrol_new, !is_rt);
	bpf_program__set_autoload(skeleton->progs.enrol_new_on_rt, is_rt);
	bpf_map__set_max_entries(skeleton->maps.listed, (uint32_t)listed + 1);
	if (!programs_load(&enrolment->programs, skeleton->skeleton, features->btf, shared, error))
		return false;
	enrolment->iterator =
		programs_keep(&enrolment->programs,
			      bpf_program__attach_iter(skeleton->progs.enrol_present, NULL));
	if (!enrolment->iterator || !list_tasks(enrolment, &scope->pids, false) ||
	    !list_tasks(enrolment, &scope->tids, true) ||
	    !run_iterator(enrolment->iterator, read_enrolled, NULL))
		return programs_fail(error, "run");
	/* The second pass finds what was forked before the fork hook was in place. */
	if (!programs_attach_tracepoints(&enrolment->programs, error))
		return false;
	if (!run_iterator(enrolment->iterator, read_enrolled, NULL))
		return programs_fail(error, "run");
	skeleton->bss->complete = true;
	return true;
}

struct enrolment *enrolment_create(const struct scope *scope, shared_maps *shared,
				   struct features *features, struct error *error)
{
	struct enrolment *enrolment = must_zalloc(sizeof(*enrolment));

	if (start(enrolment, scope, shared, features, error))
		return enrolment;
	enrolment_destroy(enrolment);
	return NULL;
}

void enrolment_destroy(struct enrolment *enrolment)
{
	if (!enrolment)
		return;
	programs_close(&enrolment->programs);
	tasks_bpf__destroy(enrolment->skeleton);
	free(enrolment);
}

bool enrolment_list(struct enrolment *enrolment,
		    void (*found)(void *context, uint32_t pid, uint32_t tid), void *context)
{
	struct listing listing = { .found = found, .context = context };
	bool is_whole = run_iterator(enrolment->iterator, read_enrolled, &listing);

	map_clear(&listing.seen);
	return is_whole;
}

uint64_t enrolment_hook_time_ns(const struct enrolment *enrolment)
{
	return enrolment ? programs_hook_time_ns(&enrolment->programs) : 0;
}

uint64_t enrolment_failures(const struct enrolment *enrolment)
{
	return enrolment ? enrolment->skeleton->bss->failures : 0;
}

struct own_namespace enrolment_namespace(const struct enrolment *enrolment)
{
	return enrolment->skeleton->bss->own_namespace;
}
