/* Follows each pid through fork, exec and exit. */
#include "symbols/process/processes.h"

#include "base/units.h"
#include "base/watchdog.h"
#include "symbols/process/proc_stat.h"

/* The spaces that have borne one pid, oldest first. Only the last can be alive. */
struct process {
	VECTOR(struct space *) spaces;
};

static void destroy_process(struct processes *processes, struct process *process)
{
	vector_for_each(space, &process->spaces)
		space_destroy(*space);
	vector_free(&process->spaces);
	map_remove(&processes->by_pid, process);
}

void processes_clear(struct processes *processes)
{
	map_for_each(struct process, process, &processes->by_pid)
		destroy_process(processes, process);
	map_clear(&processes->by_pid);
}

static struct process *obtain(struct processes *processes, uint32_t pid)
{
	return map_obtain(&processes->by_pid, &pid, sizeof(pid), sizeof(struct process), NULL);
}

static struct space *living_space(const struct process *process)
{
	struct space *last = process && process->spaces.count
				     ? process->spaces.items[process->spaces.count - 1]
				     : NULL;

	return last && !last->ended_ns ? last : NULL;
}

static struct space *living_space_of(const struct processes *processes, uint32_t pid)
{
	return living_space(map_find(&processes->by_pid, &pid, sizeof(pid)));
}

static void end_space(struct space *space, uint64_t time_ns)
{
	if (space)
		space->ended_ns = time_ns;
}

/* With no space, the process is unknown from here on, until /proc is read. */
static void begin_space(struct processes *processes, uint32_t pid, struct space *space,
			uint64_t time_ns)
{
	struct process *process = obtain(processes, pid);

	end_space(living_space(process), time_ns);

	if (space)
		vector_push(&process->spaces, space);
}

/* Any exec or mapping may be missing, and a stale space would give wrong names. */
static void distrust_since(struct processes *processes, uint64_t since_ns)
{
	map_for_each(struct process, process, &processes->by_pid) {
		vector_for_each(space, &process->spaces) {
			if (!(*space)->ended_ns || (*space)->ended_ns > since_ns)
				end_space(*space, MAX(since_ns, 1));
		}
	}
}

static void add_mapping(struct processes *processes, const struct process_event *event,
			const struct process_files *files)
{
	struct space *space = living_space_of(processes, event->pid);

	/* A recording need not say how a process began. */
	if (!space && event->is_recorded) {
		space = space_create(event->time_ns);
		begin_space(processes, event->pid, space, event->time_ns);
	}
	/*
	 * Unmapping is not reported, so a full space is mostly dead
	 * wood. /proc has what is left.
	 */
	if (!space)
		object_release(files->object);
	else if (!space_add(space, event, files->object))
		end_space(space, event->time_ns);
	if (space && watchdog_has_stalls())
		space->awaited_recoveries = watchdog_recoveries() + 1;
	if (space && !space->perf_map)
		space->perf_map = files->perf_map;
	else
		perf_map_release(files->perf_map);
}

static void forget_before(struct processes *processes, uint64_t horizon_ns)
{
	map_for_each(struct process, process, &processes->by_pid) {
		size_t kept = 0;

		vector_for_each(space, &process->spaces) {
			uint64_t expiry_ns =
				earlier_ns((*space)->ended_ns, (*space)->leader_left_ns);

			if (expiry_ns && expiry_ns < horizon_ns) {
				space_destroy(*space);
				continue;
			}
			space_prune(*space, horizon_ns);
			process->spaces.items[kept++] = *space;
		}
		process->spaces.count = kept;
		if (!kept)
			destroy_process(processes, process);
	}
	objects_end_tick(processes->objects);
}

void processes_apply(struct processes *processes, const struct process_event *event,
		     const struct process_files *files)
{
	struct space *space = living_space_of(processes, event->pid);
	const struct space *parent;

	switch (event->kind) {
	case PROCESS_FOUND:
		if (files->present && event->tid != event->pid)
			files->present->leader_left_ns = event->time_ns;
		begin_space(processes, event->pid, files->present, event->time_ns);
		break;
	case PROCESS_FORK:
		parent = living_space_of(processes, event->parent_pid);
		begin_space(processes, event->pid,
			    parent ? space_copy(parent, event->time_ns) : NULL, event->time_ns);
		break;
	case PROCESS_EXEC:
		begin_space(processes, event->pid, space_create(event->time_ns), event->time_ns);
		break;
	case PROCESS_MAP:
		add_mapping(processes, event, files);
		break;
	case PROCESS_EXIT:
		if (space)
			space->leader_left_ns = event->time_ns;
		break;
	case PROCESS_EVENTS_LOST:
		distrust_since(processes, event->lost_since_ns);
		break;
	case PROCESS_HORIZON:
		forget_before(processes, event->time_ns);
		break;
	}
}

/* start_stack differs from one exec to the next. */
static struct space *matching_space(const struct process *process, uint64_t time_ns,
				    uint64_t start_stack)
{
	for (size_t i = process->spaces.count; i--;) {
		struct space *space = process->spaces.items[i];

		if (space->began_ns > time_ns || (space->ended_ns && space->ended_ns < time_ns))
			continue;
		if (!space->start_stack)
			space->start_stack = start_stack;
		if (!start_stack || space->start_stack == start_stack)
			return space;
	}
	return NULL;
}

struct space_search {
	struct objects *objects;
	uint32_t pid, tid;
	uint64_t start_stack;
	struct space *found;
};

static void search_proc(void *context)
{
	struct space_search *search = context;
	uint64_t start_stack = search->start_stack;

	/* All of its threads share the lock. */
	if (!watchdog_enter_process(search->pid) ||
	    (start_stack && proc_stat_read(search->tid, STAT_START_STACK) != start_stack))
		return;

	struct space *space = space_read(search->objects, search->tid);

	if (!space || (start_stack && space->start_stack != start_stack)) {
		space_destroy(space);
		return;
	}
	if (!proc_stat_read(search->pid, STAT_START_STACK))
		space->leader_left_ns = now_ns();
	search->found = space;
}

static void discard_search(void *context)
{
	struct space_search *search = context;

	space_destroy(search->found);
	free(search);
}

static struct space *read_space(const struct space_search *wanted)
{
	for (;;) {
		struct space_search *search = must_memdup(wanted, sizeof(*wanted));

		if (watchdog_run(search_proc, discard_search, search) == WORK_ABANDONED)
			continue;

		struct space *space = search->found;

		free(search);
		return space;
	}
}

/* True once for each stall that has ended, and had kept some of the space's files from it. */
static bool take_recovery(struct space *space)
{
	if (space->ended_ns || !space->awaited_recoveries ||
	    watchdog_recoveries() < space->awaited_recoveries)
		return false;
	space->awaited_recoveries = 0;
	return true;
}

struct space *processes_find(struct processes *processes, uint32_t pid, uint32_t tid,
			     uint64_t time_ns, uint64_t start_stack)
{
	struct process *process = obtain(processes, pid);
	struct space *known = matching_space(process, time_ns, start_stack);

	if (processes->are_recorded || (known && !take_recovery(known)))
		return known;

	struct space *space = read_space(&(struct space_search){ .objects = processes->objects,
								 .pid = pid,
								 .tid = tid,
								 .start_stack = start_stack });

	if (!space)
		return known;
	space->began_ns = time_ns;
	begin_space(processes, pid, space, time_ns);
	return space;
}
