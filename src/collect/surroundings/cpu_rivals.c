/*
 * A thread's running time is counted for the CPU on which it last ran. That is exact for threads
 * that are pinned, and for a process that may use any CPU. For the rest it is a sample.
 */
#include "collect/surroundings/cpu_rivals.h"

#include <ctype.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "base/cpus.h"
#include "base/file.h"
#include "base/text.h"

#define FULL_PERCENT 80
#define RIVALS_KEPT 4
#define ACTIVE_DIVISOR 100 /* a thread that ran for less is not counted as one of the rivals */

/* The columns of /proc/stat. */
enum stat_column {
	STAT_USER,
	STAT_NICE,
	STAT_SYSTEM,
	STAT_IDLE,
	STAT_IOWAIT,
	STAT_IRQ,
	STAT_SOFTIRQ,
	STAT_COLUMNS,
};

struct cpu_time {
	uint64_t ticks[STAT_COLUMNS];
	uint64_t idle_ns, interrupted_ns; /* since the reading before */
	uint64_t read_ns;
};

struct rival_key {
	char process[COMM_SIZE];
	uint32_t kind;
};

struct rival_time {
	uint64_t running_ns, threads, heaviest_ns;
	uint32_t pid;
};

static void read_cpu(struct cpu_time *cpu, char *columns, uint64_t time_ns)
{
	uint64_t tick_ns = NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
	uint64_t grown[STAT_COLUMNS];

	for (size_t i = 0; i < STAT_COLUMNS; i++) {
		uint64_t ticks = strtoull(columns, &columns, 10);

		grown[i] = growth(cpu->ticks[i], ticks);
		cpu->ticks[i] = ticks;
	}
	cpu->idle_ns = (grown[STAT_IDLE] + grown[STAT_IOWAIT]) * tick_ns;
	cpu->interrupted_ns = (grown[STAT_IRQ] + grown[STAT_SOFTIRQ]) * tick_ns;
	cpu->read_ns = time_ns;
}

static void read_cpus(struct cpu_rivals *rivals, uint64_t time_ns)
{
	scoped_buffer struct buffer text = { 0 };

	read_file(&text, "/proc/stat");
	for (char *rest = text.bytes, *line; (line = strsep(&rest, "\n"));) {
		if (!starts_with(line, "cpu") || !isdigit((unsigned char)line[strlen("cpu")]))
			continue;

		uint32_t number = (uint32_t)strtoul(line + strlen("cpu"), &line, 10) % CPU_LIMIT;

		read_cpu(map_obtain(&rivals->cpus, &number, sizeof(number), sizeof(struct cpu_time),
				    NULL),
			 line, time_ns);
	}
	map_for_each(struct cpu_time, cpu, &rivals->cpus) {
		if (cpu->read_ns != time_ns)
			map_remove(&rivals->cpus, cpu);
	}
	rivals->read_ns = time_ns;
}

static uint32_t number_of(const struct cpu_time *cpu)
{
	return *(const uint32_t *)map_key(cpu);
}

static void add_cpu(struct cpu_list *list, uint32_t cpu)
{
	list->bits[cpu / 64 % ARRAY_SIZE(list->bits)] |= UINT64_C(1) << cpu % 64;
	list->count++;
}

static bool read_allowed(const struct cpu_rivals *rivals, uint32_t tid, struct cpu_list *allowed)
{
	struct cpu_list mask = { 0 };

	if (sched_getaffinity((pid_t)tid, sizeof(mask.bits), (cpu_set_t *)mask.bits))
		return false;
	map_for_each(const struct cpu_time, cpu, &rivals->cpus) {
		if (cpu_list_has(&mask, number_of(cpu)))
			add_cpu(allowed, number_of(cpu));
	}
	return allowed->count;
}

static struct fact_sums sum_cpus(const struct cpu_rivals *rivals, const struct cpu_list *queued,
				 const struct cpu_list *allowed, uint64_t covered_ns)
{
	struct fact_sums sums = { .covered_ns = covered_ns };

	map_for_each(const struct cpu_time, cpu, &rivals->cpus) {
		if (!cpu_list_has(allowed, number_of(cpu)))
			sums.values[CPUS_SPARE_NS] += cpu->idle_ns;
		if (!cpu_list_has(queued, number_of(cpu)))
			continue;
		sums.values[CPUS_CAPACITY_NS] += covered_ns;
		sums.values[CPUS_BUSY_NS] += growth(cpu->idle_ns, covered_ns);
		sums.values[CPUS_INTERRUPTED_NS] += cpu->interrupted_ns;
	}
	return sums;
}

static const char *intern_list(const struct scene *scene, const struct cpu_list *cpus)
{
	scoped_buffer struct buffer text = { 0 };

	cpu_list_format(cpus, &text);
	return name_intern(scene->names, buffer_text(&text));
}

/* Two programs may both be called python3, so a name alone does not make a family. */
static bool is_kin(const struct task_usage *usage, const struct task_totals *victim,
		   const struct task_totals *other)
{
	const struct task_totals *parent = task_usage_find(usage, victim->parent);

	if (other->pid == victim->pid || other->parent == victim->pid)
		return true;
	if (strcmp(other->process, victim->process) != 0)
		return false;
	if (other->is_target && victim->is_target)
		return true;
	return other->pid == victim->parent || (other->parent == victim->parent && parent &&
						!strcmp(parent->process, victim->process));
}

static void sum_rivals(const struct task_usage *usage, const struct task_totals *victim,
		       const struct cpu_list *queued, struct map *sums)
{
	vector_for_each(task, &usage->changes) {
		struct rival_key key = { .kind = RIVAL_NEIGHBOUR };

		if (!task->running_ns || !cpu_list_has(queued, task->cpu))
			continue;
		if (is_kin(usage, victim, task) || task->pid == victim->parent)
			key.kind = RIVAL_OWN;
		else if (task->childrens_running_ns > task->running_ns / 2)
			key.kind = RIVAL_CHILDREN;
		memcpy(key.process, key.kind == RIVAL_OWN ? victim->process : task->process,
		       COMM_SIZE);

		struct rival_time *rival =
			map_obtain(sums, &key, sizeof(key), sizeof(*rival), NULL);

		rival->running_ns += task->running_ns;
		rival->threads += task->running_ns >= usage->covered_ns / ACTIVE_DIVISOR;
		if (task->running_ns >= rival->heaviest_ns) {
			rival->heaviest_ns = task->running_ns;
			rival->pid = task->pid;
		}
	}
}

static void add_rivals(const struct scene *scene, const struct task_usage *usage,
		       const struct party *subject, struct map *sums)
{
	for (size_t kept = 0; kept < RIVALS_KEPT && sums->count; kept++) {
		struct rival_time *largest = map_first(sums);

		map_for_each(struct rival_time, rival, sums) {
			if (rival->running_ns > largest->running_ns)
				largest = rival;
		}

		const struct rival_key *key = map_key(largest);
		struct fact fact = { .kind = FACT_RIVAL,
				     .detail = key->kind,
				     .subject = *subject,
				     .other.pid = largest->pid };

		memcpy(fact.other.process, key->process, COMM_SIZE);
		tick_add_fact(
			scene->tick, &fact,
			(struct fact_sums){ .covered_ns = usage->covered_ns,
					    .values = { [RIVAL_RUNNING_NS] = largest->running_ns,
							[RIVAL_THREAD_NS] = largest->threads *
									    usage->covered_ns } });
		map_remove(sums, largest);
	}
}

static void measure_process(const struct cpu_rivals *rivals, const struct scene *scene,
			    const struct task_usage *usage, const struct trouble *trouble)
{
	const struct task_totals *victim = task_usage_find(usage, trouble->queued_tid);
	struct cpu_list allowed = { 0 }, own = { 0 };
	const struct cpu_list *queued = &allowed;
	struct map sums = { 0 };

	if (!victim || !read_allowed(rivals, victim->tid, &allowed))
		return;

	struct fact_sums use = sum_cpus(rivals, queued, &allowed, usage->covered_ns);

	/* If others of its CPUs had time to spare, it was held up only on the one that it was on.
	 */
	if (use.values[CPUS_BUSY_NS] < use.values[CPUS_CAPACITY_NS] / 100 * FULL_PERCENT) {
		add_cpu(&own, victim->cpu);
		queued = &own;
		use = sum_cpus(rivals, queued, &allowed, usage->covered_ns);
	}
	tick_add_fact(scene->tick,
		      &(struct fact){ .kind = FACT_CPUS,
				      .subject = trouble->process,
				      .name = intern_list(scene, &allowed),
				      .device = intern_list(scene, queued),
				      .limit = allowed.count,
				      .period = rivals->cpus.count },
		      use);
	sum_rivals(usage, victim, queued, &sums);
	add_rivals(scene, usage, &trouble->process, &sums);
	map_clear(&sums);
}

void cpu_rivals_measure(struct cpu_rivals *rivals, const struct scene *scene,
			const struct task_usage *usage, const trouble_list *troubles)
{
	bool is_comparable =
		usage->covered_ns && scene_time_since(scene, rivals->read_ns) == usage->covered_ns;

	read_cpus(rivals, scene->now_ns);
	vector_for_each(trouble, troubles) {
		if (is_comparable && trouble->lacks_cpu)
			measure_process(rivals, scene, usage, trouble);
	}
}

void cpu_rivals_clear(struct cpu_rivals *rivals)
{
	map_clear(&rivals->cpus);
}
