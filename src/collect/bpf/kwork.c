/* The kwork collector: loads and attaches bpf/kwork.bpf.c. kwork_counters.c reads it. */
#include <errno.h>

#include "collect/bpf/collector.h"
#include "collect/bpf/kwork_counters.h"
#include "collect/bpf/per_cpu.h"

#include "bpf/kwork.skel.h"

#define RING_BYTES (512 << 10)

struct kwork_collector {
	struct collector collector;
	struct kwork_bpf *skeleton;
	struct kwork_reader reader;
};

static struct bpf_program *vector_entry(const struct kwork_bpf *skeleton, enum kwork_vector vector)
{
	scoped_free char *name = must_asprintf("%s_entry", kwork_vector_name(vector));

	return bpf_object__find_program_by_name(skeleton->obj, name);
}

/* Loads the entry programs of only those vectors whose tracepoints this kernel has. */
static void choose_vectors(struct kwork_collector *kwork)
{
	for (enum kwork_vector vector = 0; vector < VECTOR_COUNT; vector++) {
		scoped_free char *name =
			must_asprintf("irq_vectors:%s_entry", kwork_vector_name(vector));

		bpf_program__set_autoload(vector_entry(kwork->skeleton, vector),
					  has_tracepoint(&kwork->collector.ctx->features, name));
	}
}

static bool attach_vector(struct kwork_collector *kwork, enum kwork_vector vector)
{
	const struct bpf_program *entry = vector_entry(kwork->skeleton, vector);
	struct hooks *hooks = collector_hooks(&kwork->collector);
	enum hook_group group = HOOKS_OF_VECTORS + vector;
	scoped_free char *exit_name = must_asprintf("%s_exit", kwork_vector_name(vector));

	if (!bpf_program__autoload(entry))
		return true;
	return hooks_add(hooks, kwork, group, entry, bpf_program__name(entry)) &&
	       hooks_add(hooks, kwork, group, kwork->skeleton->progs.vector_exit, exit_name);
}

static bool load(struct collector *collector, struct error *error)
{
	struct kwork_collector *kwork = (void *)collector;
	struct kwork_bpf *skeleton = kwork->skeleton =
		kwork_bpf__open_opts(core_types_options(&collector->programs.types));
	struct context *ctx = collector->ctx;

	if (!skeleton)
		return programs_fail(error, "open");

	struct collector_parts parts = { COLLECTOR_PARTS(skeleton, shared_kwork),
					 .ring_bytes = RING_BYTES,
					 .tables = skeleton->maps.counter_tables,
					 .counters = { .most_per_cpu = 512,
						       .average_per_cpu = 64,
						       .least_pool = 4096,
						       .overflow_slots = KWORK_CLASSES } };

	choose_vectors(kwork);
	skeleton->rodata->per_cpu = per_cpu_layout_of(ctx->features.btf);
	bpf_map__set_max_entries(skeleton->maps.shared_works, WORK_SLOTS);
	/* The scheduler collector's sched_switch does this program's work, while it runs. */
	bpf_program__set_autoload(skeleton->progs.work_switch, !ctx->sees_switches);
	if (!collector_load(collector, &parts, error))
		return false;
	collector->tables.control = &skeleton->bss->control;
	kwork->reader.aggregator = collector->aggregator;
	kwork->reader.names = &ctx->names;
	kwork->reader.kernel_symbols = ctx->kernel_symbols;
	kwork->reader.tables = &collector->tables;
	kwork->reader.works = programs_map(&collector->programs, skeleton->maps.shared_works);
	if (!kwork->reader.works)
		return programs_fail(error, "share memory with");
	for (enum kwork_vector vector = 0; vector < VECTOR_COUNT; vector++) {
		if (!attach_vector(kwork, vector))
			return programs_fail(error, "attach");
	}
	return true;
}

static void read_record(struct collector *collector, const void *record, size_t size)
{
	struct kwork_collector *kwork = (void *)collector;

	if (size >= sizeof(struct kwork_record))
		kwork_read_record(&kwork->reader, record);
}

static void flush(struct collector *collector, enum flush_mode mode)
{
	struct kwork_collector *kwork = (void *)collector;

	kwork->reader.misses_switches =
		governor_scales(&collector->ctx->governor, HOOKS_OF_SWITCHES);
	kwork_read_counters(&kwork->reader, mode, collector->aggregator->tick.end_ns);
}

static enum hook_group group_of(const struct key *key)
{
	static const enum hook_group groups[] = { [KWORK_IRQ] = HOOKS_OF_IRQS,
						  [KWORK_VECTOR] = HOOKS_OF_VECTORS,
						  [KWORK_SOFTIRQ] = HOOKS_OF_SOFTIRQS,
						  [KWORK_WORKQUEUE] = HOOKS_OF_WORK };

	for (enum kwork_vector vector = 0; key->kind == KWORK_VECTOR && vector < VECTOR_COUNT;
	     vector++) {
		if (key->name && !strcmp(key->name, kwork_vector_name(vector)))
			return HOOKS_OF_VECTORS + vector;
	}
	return groups[key->kind % KWORK_CLASSES];
}

static void forget(void *collector, enum hook_group group)
{
	kwork_forget_runs(&((struct kwork_collector *)collector)->reader, group);
}

static void unload(struct collector *collector)
{
	kwork_bpf__destroy(((struct kwork_collector *)collector)->skeleton);
}

const struct collector_type kwork_collector = {
	.size = sizeof(struct kwork_collector),
	.tracepoints = (const char *const[]){ "irq:irq_handler_entry", "irq:softirq_entry",
					      "workqueue:workqueue_execute_start",
					      "sched:sched_switch", NULL },
	.load = load,
	.read_record = read_record,
	.flush = flush,
	.group_of = group_of,
	.forget = forget,
	.unload = unload,
};
