/* `perf kwork top`: each task's time on a CPU, less the interrupts that landed on it. */
#include <inttypes.h>
#include <string.h>

#include "base/units.h"
#include "bpf/kwork.h"
#include "views/kwork/perf_report.h"

#define BAR_WIDTH 30

struct task_time {
	struct observed_task task;
	uint64_t runtime_ns;
};

struct cpu_time {
	/* The first task's time cannot be counted until the start of the window is known. */
	struct observed_task first, running;
	uint64_t first_switch_ns, first_interrupted_ns;
	uint64_t switched_ns;
	uint64_t interrupted_ns; /* since that switch */
	uint64_t hard_ns, soft_ns, idle_ns, busy_ns;
};

struct top {
	struct run_observer observer;
	const struct selection *selection;
	struct map tasks; /* by tid, and idle tasks by CPU */
	struct cpu_time cpus[CPU_LIMIT];
};

static bool wants_cpu(const struct top *top, uint32_t cpu)
{
	return !top->selection->cpus || cpu_list_has(top->selection->cpus, cpu);
}

static void add_slice(struct top *top, uint32_t cpu, const struct observed_task *task,
		      struct window slice, uint64_t interrupted_ns)
{
	uint64_t key = task->tid ? task->tid : (uint64_t)(cpu + 1) << 32;
	struct task_time *time = map_obtain(&top->tasks, &key, sizeof(key), sizeof(*time), NULL);
	uint64_t runtime_ns = slice.end_ns - MIN(slice.end_ns, slice.start_ns + interrupted_ns);

	time->task = *task;
	time->runtime_ns += runtime_ns;
	if (task->tid)
		top->cpus[cpu].busy_ns += runtime_ns;
	else
		top->cpus[cpu].idle_ns += runtime_ns;
}

static void see_switch(void *context, const struct observed_switch *change)
{
	struct top *top = context;
	struct cpu_time *cpu = &top->cpus[change->cpu];

	if (!wants_cpu(top, change->cpu))
		return;
	if (cpu->switched_ns) {
		add_slice(
			top, change->cpu, &change->leaving,
			(struct window){ .start_ns = cpu->switched_ns, .end_ns = change->time_ns },
			cpu->interrupted_ns);
	} else {
		cpu->first = change->leaving;
		cpu->first_switch_ns = change->time_ns;
		cpu->first_interrupted_ns = cpu->interrupted_ns;
	}
	cpu->running = change->coming;
	cpu->switched_ns = change->time_ns;
	cpu->interrupted_ns = 0;
}

static void see_run(void *context, const struct observed_run *run)
{
	struct top *top = context;
	struct cpu_time *cpu = &top->cpus[run->key.cpu];

	if (run->key.kind == KWORK_WORKQUEUE ||
	    (top->selection->kinds && !(top->selection->kinds >> run->key.kind & 1)))
		return;
	cpu->interrupted_ns += run->self_ns;
	if (run->key.kind == KWORK_SOFTIRQ)
		cpu->soft_ns += run->self_ns;
	else
		cpu->hard_ns += run->self_ns;
}

static void destroy(void *context)
{
	map_clear(&((struct top *)context)->tasks);
	free(context);
}

static struct run_observer *observe(const struct export_options *options,
				    const struct selection *selection)
{
	struct top *top = must_zalloc(sizeof(*top));

	(void)options;
	top->observer = (struct run_observer){
		.see_run = see_run, .see_switch = see_switch, .destroy = destroy, .context = top
	};
	top->selection = selection;
	return &top->observer;
}

static double percent(uint64_t part_ns, double whole_ns)
{
	return whole_ns > 0 ? 100 * (double)part_ns / whole_ns : 0;
}

/* A CPU that never switched is left out, since nothing says what it ran. */
static void write_cpus(FILE *out, struct top *top, struct window window)
{
	double span_ns = (double)window_length_ns(window);
	scoped_buffer struct buffer bars = { 0 };
	struct cpu_time sum = { 0 };
	uint32_t count = 0;

	for (uint32_t number = 0; number < CPU_LIMIT; number++) {
		struct cpu_time *cpu = &top->cpus[number];

		if (!cpu->switched_ns)
			continue;
		add_slice(top, number, &cpu->first,
			  (struct window){ .start_ns = window.start_ns,
					   .end_ns = cpu->first_switch_ns },
			  cpu->first_interrupted_ns);
		add_slice(top, number, &cpu->running,
			  (struct window){ .start_ns = cpu->switched_ns, .end_ns = window.end_ns },
			  cpu->interrupted_ns);
		count++;
		sum.idle_ns += cpu->idle_ns;
		sum.hard_ns += cpu->hard_ns;
		sum.soft_ns += cpu->soft_ns;

		double load = MIN(percent(cpu->busy_ns, span_ns), 100);
		size_t filled = (size_t)(load * BAR_WIDTH / 100);

		buffer_printf(&bars, "%%Cpu%-4" PRIu32 "[", number);
		buffer_repeat(&bars, '|', filled);
		buffer_repeat(&bars, ' ', BAR_WIDTH - filled);
		buffer_printf(&bars, " %6.2f%%]\n", load);
	}
	span_ns *= count;
	fprintf(out, "\nTotal  : %10.3f ms, %" PRIu32 " cpus\n", span_ns / NS_PER_MS, count);
	fprintf(out, "%%Cpu(s): %6.2f%% id, %6.2f%% hi, %6.2f%% si\n%s",
		percent(sum.idle_ns, span_ns), percent(sum.hard_ns, span_ns),
		percent(sum.soft_ns, span_ns), buffer_text(&bars));
}

static int compare_tids(const void *left, const void *right)
{
	const struct task_time *a = left, *b = right;

	if (a->task.tid != b->task.tid)
		return COMPARE(a->task.tid, b->task.tid);
	return strcmp(a->task.comm, b->task.comm);
}

static int compare_runtimes(const void *left, const void *right)
{
	const struct task_time *a = left, *b = right;

	if (a->runtime_ns != b->runtime_ns)
		return COMPARE(b->runtime_ns, a->runtime_ns);
	return compare_tids(a, b);
}

static void write_top(FILE *out, const struct snapshot *snapshot,
		      const struct export_options *options)
{
	struct top *top = options->observer->context;
	struct selection names = { .names = top->selection->names };
	VECTOR(struct task_time) tasks = { 0 };

	write_cpus(out, top, snapshot->window);
	map_for_each(const struct task_time, time, &top->tasks) {
		if (selection_keeps(&names, &(struct key){ .name = time->task.comm }))
			vector_push(&tasks, *time);
	}
	vector_sort(&tasks, options->sorts_by_tid ? compare_tids : compare_runtimes);
	fprintf(out, "\n  %7s  %6s  %16s  %-16s\n  %s\n", "PID", "%CPU", "RUNTIME", "COMMAND",
		"----------------------------------------------------");
	vector_for_each(time, &tasks) {
		scoped_buffer struct buffer name = { 0 };

		text_append_fitted(&name, time->task.comm,
				   MAX(text_width(time->task.comm), COMM_SIZE), ALIGN_LEFT);
		fprintf(out, "  %7" PRIu32 "  %6.2f  %13.3f ms  %s\n", time->task.tid,
			percent(time->runtime_ns, (double)window_length_ns(snapshot->window)),
			in_ms(time->runtime_ns), name.bytes);
	}
	vector_free(&tasks);
	perf_kwork_write_losses(out, &snapshot->views[0].table.losses);
	fputc('\n', out);
}

const struct format perf_top_format = {
	.name = "top", .write = write_top, .shows_losses = true, .observe = observe
};
