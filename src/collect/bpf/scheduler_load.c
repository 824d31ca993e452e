/* Configures, loads and attaches the scheduler collector's programs. */
#include "collect/bpf/scheduler_load.h"

#include <errno.h>

#include "base/units.h"
#include "bpf/kwork.h"
#include "bpf/runtime.h"
#include "bpf/task_sample.h"
#include "bpf/tasks.h"
#include "collect/bpf/kernel_bugs.h"
#include "collect/bpf/paging.h"
#include "collect/bpf/per_cpu.h"
#include "perf/refusal.h"

#include "bpf/scheduler.skel.h"

#define RING_BYTES (4U << 20)
#define EXACT_RING_BYTES (32U << 20)
#define SAMPLES_PER_RING 128

static uint32_t stack_pages(const struct context *ctx)
{
	return (ctx->options.stack_bytes + USER_PAGE - 1) / USER_PAGE;
}

static uint32_t ring_bytes_for(const struct context *ctx)
{
	uint32_t bytes = ctx->options.exact ? EXACT_RING_BYTES : RING_BYTES;

	while (bytes < SAMPLES_PER_RING * stack_pages(ctx) * USER_PAGE)
		bytes *= 2;
	return bytes;
}

static void size_maps(const struct context *ctx, struct scheduler_bpf *skeleton)
{
	uint32_t pages = stack_pages(ctx);

	skeleton->rodata->settings.user_pages = pages;
	skeleton->rodata->cpu_count = ctx->cpu_count;
	bpf_map__set_max_entries(skeleton->maps.searches, ctx->cpu_count + 1);
	bpf_map__set_max_entries(skeleton->maps.shared_kwork, ctx->cpu_count);
	bpf_map__set_max_entries(skeleton->maps.shared_works, WORK_SLOTS);
	bpf_map__set_max_entries(skeleton->maps.samples, SCRATCH_OF_ITERATOR * ctx->cpu_count + 1);
	/* A copy of a stack begins with part of one more page. */
	bpf_map__set_value_size(skeleton->maps.samples,
				(uint32_t)sizeof(struct user_sample) + (pages + 1) * USER_PAGE +
					(uint32_t)sizeof(struct runtime_walk));
}

static void avoid_kernel_bugs(struct context *ctx, struct scheduler_bpf *skeleton)
{
	if (!reading_user_memory_can_freeze(&ctx->features))
		return;
	skeleton->rodata->settings.avoids_user_memory = true;
	context_warn(ctx, "short waits and wakers will lack user stacks, so fewer locks are "
			  "recognised, and the cpu view will have no callers: "
			  "on this kernel, copying one could freeze the machine. Use Linux 6.1.36, "
			  "6.3.10 or later, which have commit d319f344561d");
}

/* On failure errno is set. */
static bool attach_resume_kprobe(struct collector *collector, struct scheduler_bpf *skeleton)
{
	scoped_buffer struct buffer function = { 0 };

	/* The compiler often renames it to finish_task_switch.isra.0. */
	if (!kernel_symbols_find_clone(collector->ctx->kernel_symbols, "finish_task_switch",
				       &function))
		buffer_puts(&function, "finish_task_switch.isra.0");
	return hooks_add(collector_hooks(collector), collector, HOOKS_OF_SWITCHES,
			 skeleton->progs.resume_kprobe, buffer_text(&function));
}

static void warn_of_no_resume_hook(struct context *ctx, bool is_denied)
{
	if (is_denied)
		context_warn(ctx, "short waits will lack user stacks: their kprobe was denied. %s",
			     perf_denial_remedy());
	else
		context_warn(ctx, "short waits will lack user stacks: they need the tracepoint "
				  "sched_exit_tp, or a kprobe on finish_task_switch "
				  "(CONFIG_KPROBE_EVENTS=y)");
}

bool scheduler_load(struct collector *collector, struct scheduler_bpf **opened,
		    struct bpf_link **iterator, struct error *error)
{
	struct context *ctx = collector->ctx;
	struct scheduler_bpf *skeleton =
		scheduler_bpf__open_opts(core_types_options(&collector->programs.types));

	if (!skeleton)
		return programs_fail(error, "open");
	*opened = skeleton;

	bool has_exit_tracepoint = has_tracepoint(&ctx->features, "sched:sched_exit_tp");
	bool has_file_locks = has_tracepoint(&ctx->features, "filelock:flock_lock_inode");
	bool has_tcp = has_tracepoint(&ctx->features, "tcp:tcp_destroy_sock");
	bool may_sweep = ctx->options.overhead.share && has_task_counters(&ctx->features);
	/* Without perf kprobes, libbpf would make a tracefs kprobe, which outlives kill -9. */
	bool uses_kprobe = !has_exit_tracepoint && has_perf_kprobes();

	size_maps(ctx, skeleton);
	avoid_kernel_bugs(ctx, skeleton);
	skeleton->rodata->paging = paging_symbols_find();
	skeleton->rodata->per_cpu = per_cpu_layout_of(ctx->features.btf);
	skeleton->rodata->jiffy_ns = jiffy_ns();
	bpf_program__set_autoload(skeleton->progs.on_posix_lock, has_file_locks);
	bpf_program__set_autoload(skeleton->progs.on_flock, has_file_locks);
	bpf_program__set_autoload(skeleton->progs.on_socket_state, has_tcp);
	bpf_program__set_autoload(skeleton->progs.on_socket_destroyed, has_tcp);
	bpf_program__set_autoload(skeleton->progs.resume_tracepoint, has_exit_tracepoint);
	bpf_program__set_autoload(skeleton->progs.resume_kprobe, uses_kprobe);
	bpf_program__set_autoload(skeleton->progs.sweep_iterator, may_sweep);
	bpf_program__set_autoload(skeleton->progs.on_exit_begun, may_sweep);
	bpf_program__set_autoload(skeleton->progs.on_task_freed, may_sweep);

	struct collector_parts parts = {
		COLLECTOR_PARTS(skeleton, cpus),
		.ring_bytes = ring_bytes_for(ctx),
		.tables = skeleton->maps.counter_tables,
		.counters = { .most_per_cpu = 4096,
			      .average_per_cpu = 512,
			      .least_pool = 16384,
			      .overflow_slots = FUTEX_KINDS,
			      .spare_slots = SPARE_SLOTS },
	};

	if (!collector_load(collector, &parts, error))
		return false;
	collector->tables.control = &skeleton->bss->control;
	*iterator = programs_keep(&collector->programs,
				  bpf_program__attach_iter(skeleton->progs.sched_iterator, NULL));
	if (!*iterator)
		return programs_fail(error, "attach");
	if (has_exit_tracepoint || (uses_kprobe && attach_resume_kprobe(collector, skeleton)))
		skeleton->bss->has_resume_hook = true;
	else
		warn_of_no_resume_hook(ctx, uses_kprobe && (errno == EACCES || errno == EPERM));
	return true;
}
