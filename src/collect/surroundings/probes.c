/* Loads and runs the programs of bpf/surroundings.bpf.c. */
#include "collect/surroundings/probes.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>

#include "base/units.h"
#include "collect/context.h"

#include "bpf/surroundings.skel.h"

#define HOLDER_LIMIT 16384

bool probes_load(struct probes *probes, struct context *ctx, struct error *error)
{
	struct surroundings_bpf *skeleton = probes->skeleton =
		surroundings_bpf__open_opts(core_types_options(&probes->programs.types));

	if (!skeleton)
		return programs_fail(error, "open");
	skeleton->rodata->own_namespace = target_marker_namespace(ctx->target_marker);
	skeleton->rodata->cgroup_id = ctx->target.cgroup.id;
	skeleton->rodata->cgroup_hierarchy = ctx->target.cgroup.hierarchy;
	skeleton->rodata->jiffy_ns = jiffy_ns();
	bpf_program__set_autoload(skeleton->progs.look_at_task, !target_is_machine(&ctx->target));
	bpf_program__set_autoload(
		skeleton->progs.name_slab,
		btf__find_by_name_kind(ctx->features.btf, "bpf_get_kmem_cache", BTF_KIND_FUNC) > 0);
	if (!programs_load(&probes->programs, skeleton->skeleton, ctx->features.btf,
			   &ctx->shared_maps, error))
		return false;
	probes->tasks = programs_keep(&probes->programs,
				      bpf_program__attach_iter(skeleton->progs.sum_task, NULL));
	probes->files = programs_keep(&probes->programs,
				      bpf_program__attach_iter(skeleton->progs.find_ends, NULL));
	return (probes->tasks && probes->files) || programs_fail(error, "attach");
}

void probes_close(struct probes *probes)
{
	programs_close(&probes->programs);
	surroundings_bpf__destroy(probes->skeleton);
}

static void read_totals(void *context, const void *records, size_t size)
{
	for (size_t i = 0; i < size / sizeof(struct task_totals); i++)
		vector_push((totals_list *)context, ((const struct task_totals *)records)[i]);
}

void probes_sum_tasks(struct probes *probes, totals_list *totals)
{
	if (probes->tasks)
		run_iterator(probes->tasks, read_totals, totals);
}

static void read_holders(void *context, const void *records, size_t size)
{
	holder_list *holders = context;

	for (size_t i = 0; i < size / sizeof(struct end_holder) && holders->count < HOLDER_LIMIT;
	     i++)
		vector_push(holders, ((const struct end_holder *)records)[i]);
}

void probes_find_ends(struct probes *probes, const end_list *wanted, holder_list *holders)
{
	if (!probes->files || !wanted->count)
		return;

	int set = bpf_map__fd(probes->skeleton->maps.wanted_ends);
	uint8_t present = 1;

	vector_for_each(end, wanted)
		bpf_map_update_elem(set, end, &present, BPF_ANY);
	run_iterator(probes->files, read_holders, holders);
	vector_for_each(end, wanted)
		bpf_map_delete_elem(set, end);
}

struct bpf_link *probes_open_process(struct probes *probes, uint32_t pid)
{
	union bpf_iter_link_info process = { .task.pid = pid };
	LIBBPF_OPTS(bpf_iter_attach_opts, options, .link_info = &process,
		    .link_info_len = sizeof(process));

	if (!probes->tasks)
		return NULL;
	struct bpf_program *program = probes->skeleton->progs.look_at_task;
	struct bpf_link *link = bpf_program__attach_iter(program, &options);

	/* Before Linux 6.1, an iterator cannot be narrowed to one process. */
	return !link && errno == E2BIG ? bpf_program__attach_iter(program, NULL) : link;
}

static void read_states(void *context, const void *records, size_t size)
{
	for (size_t i = 0; i < size / sizeof(struct task_state); i++)
		vector_push((state_list *)context, ((const struct task_state *)records)[i]);
}

void probes_look(const struct bpf_link *process, state_list *states)
{
	run_iterator(process, read_states, states);
}

bool probes_name_slab(struct probes *probes, uint64_t address, struct buffer *name)
{
	struct slab_query query = { .address = address };
	LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = &query, .ctx_size_in = sizeof(query));

	if (!probes->tasks || !bpf_program__autoload(probes->skeleton->progs.name_slab) ||
	    bpf_prog_test_run_opts(bpf_program__fd(probes->skeleton->progs.name_slab), &options))
		return false;
	/* The general caches hold anything of a size. */
	if (!query.cache[0] || starts_with(query.cache, "kmalloc-"))
		return false;
	buffer_printf(name, "&%.*s", (int)sizeof(query.cache), query.cache);
	return true;
}
