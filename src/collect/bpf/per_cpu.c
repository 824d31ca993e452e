/* Finds in the kernel's BTF the per-CPU variables that the programs read. */
#include "collect/bpf/per_cpu.h"

#include <bpf/btf.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

#define HARD_INTERRUPT_MASK 0x00ff0000
/* Kernels that count calls of local_interrupt_disable() do so in those bits, and move these up. */
#define MOVED_HARD_INTERRUPT_MASK 0x7f000000
#define XEN_RUNSTATE_RUNNABLE 1

struct per_cpu_area {
	const struct btf *btf;
	const struct btf_type *section;
	const struct btf_var_secinfo *run_queue;
};

/* The sections of data come last, so this need not look through the other types. */
static const struct btf_type *find_section(const struct btf *btf)
{
	for (uint32_t id = btf__type_cnt(btf) - 1; id; id--) {
		const struct btf_type *type = btf__type_by_id(btf, id);

		if (btf_is_datasec(type) &&
		    !strcmp(btf__name_by_offset(btf, type->name_off), ".data..percpu"))
			return type;
	}
	return NULL;
}

static const struct btf_var_secinfo *find_variable(const struct per_cpu_area *area,
						   const char *name)
{
	for (uint16_t i = 0; area->section && i < btf_vlen(area->section); i++) {
		const struct btf_var_secinfo *variable = &btf_var_secinfos(area->section)[i];
		const struct btf_type *type = btf__type_by_id(area->btf, variable->type);

		if (!strcmp(btf__name_by_offset(area->btf, type->name_off), name))
			return variable;
	}
	return NULL;
}

/* In bytes, or -1. It looks inside unnamed members too. */
static int32_t member_offset(const struct btf *btf, int32_t id, const char *name)
{
	const struct btf_type *type = id > 0 ? btf__type_by_id(btf, (uint32_t)id) : NULL;

	for (uint16_t i = 0; type && btf_is_composite(type) && i < btf_vlen(type); i++) {
		const struct btf_member *member = &btf_members(type)[i];
		int32_t offset = (int32_t)btf_member_bit_offset(type, i) / 8;

		if (!strcmp(btf__name_by_offset(btf, member->name_off), name))
			return offset;
		if (member->name_off)
			continue;

		int32_t inner = member_offset(btf, btf__resolve_type(btf, member->type), name);

		if (inner >= 0)
			return offset + inner;
	}
	return -1;
}

static int32_t variable_member_offset(const struct btf *btf, const struct btf_var_secinfo *variable,
				      const char *name)
{
	return member_offset(btf, btf__resolve_type(btf, variable->type), name);
}

/* From the run queue to a variable, or to its member if that is not NULL; 0 if there is none. */
static int32_t offset_of(const struct per_cpu_area *area, const char *name, const char *member)
{
	const struct btf_var_secinfo *variable = find_variable(area, name);

	if (!variable)
		return 0;

	int32_t inner = member ? variable_member_offset(area->btf, variable, member) : 0;

	if (inner < 0)
		return 0;
	return (int32_t)variable->offset + inner - (int32_t)area->run_queue->offset;
}

/* Without CONFIG_FAIR_GROUP_SCHED, a task has no pointer that leads to its run queue. */
static bool leads_to_run_queue(const struct per_cpu_area *area)
{
	int32_t fair_queue = btf__find_by_name_kind(area->btf, "cfs_rq", BTF_KIND_STRUCT);

	return member_offset(area->btf, fair_queue, "rq") >= 0;
}

static int32_t find_steal_clock(const struct per_cpu_area *area)
{
	scoped_buffer struct buffer hypervisor = { 0 };

	read_file(&hypervisor, "/sys/hypervisor/type");
	if (!starts_with(buffer_text(&hypervisor), "xen"))
		return offset_of(area, "steal_time", "steal");

	int32_t times = offset_of(area, "xen_runstate", "time");

	return times ? times + XEN_RUNSTATE_RUNNABLE * (int32_t)sizeof(uint64_t) : 0;
}

struct per_cpu_layout per_cpu_layout_of(const struct btf *btf)
{
	struct per_cpu_area area = { .btf = btf, .section = btf ? find_section(btf) : NULL };
	struct per_cpu_layout layout = { .hard_interrupt_mask = HARD_INTERRUPT_MASK };

	if (find_variable(&area, "local_interrupt_disable_state"))
		layout.hard_interrupt_mask = MOVED_HARD_INTERRUPT_MASK;
	area.run_queue = find_variable(&area, "runqueues");
	if (!area.run_queue || !leads_to_run_queue(&area))
		return layout;
	layout.preempt_count = offset_of(&area, "__preempt_count", NULL);
	/* From 6.2 to 6.14. */
	if (!layout.preempt_count)
		layout.preempt_count = offset_of(&area, "pcpu_hot", "preempt_count");
	layout.steal_clock = find_steal_clock(&area);
	layout.steal_record = offset_of(&area, "stolen_time_region", "kaddr");
	return layout;
}
