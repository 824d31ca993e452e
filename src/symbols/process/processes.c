/* Follows each pid through fork, exec and exit. */
#include "symbols/process/processes.h"

#include "base/units.h"
#include "base/watchdog.h"
#include "symbols/process/proc_stat.h"

/* The address spaces that one pid has had, oldest first. Only the last can be alive. */
struct process {
	VECTOR(struct address_space *) address_spaces;
};

static void destroy_process(struct processes *processes, struct process *process)
{
	vector_for_each(address_space, &process->address_spaces)
		address_space_destroy(*address_space);
	vector_free(&process->address_spaces);
	map_remove(&processes->by_pid, process);
}

void processes_clear(struct processes *processes)
{
	map_for_each(struct process, process, &processes->by_pid)
		destroy_process(processes, process);
	map_clear(&processes->by_pid);
}

static struct process *obtain_process(struct processes *processes, uint32_t pid)
{
	return map_obtain(&processes->by_pid, &pid, sizeof(pid), sizeof(struct process), NULL);
}

static struct address_space *living_address_space(const struct process *process)
{
	if (!process || !process->address_spaces.count)
		return NULL;

	struct address_space *last =
		process->address_spaces.items[process->address_spaces.count - 1];

	return last->ended_ns ? NULL : last;
}

struct address_space *processes_living(const struct processes *processes, uint32_t pid)
{
	return living_address_space(map_find(&processes->by_pid, &pid, sizeof(pid)));
}

static void end_address_space(struct address_space *address_space, uint64_t time_ns)
{
	if (address_space)
		address_space->ended_ns = time_ns;
}

/*
 * Ends the present address space. If the new one is NULL, the process is unknown until /proc is
 * read.
 */
static void begin_address_space(struct processes *processes, uint32_t pid,
				struct address_space *address_space, uint64_t time_ns)
{
	struct process *process = obtain_process(processes, pid);

	end_address_space(living_address_space(process), time_ns);

	if (address_space)
		vector_push(&process->address_spaces, address_space);
}

/* Any exec or mmap since then may be missing, and a stale address space would give wrong names. */
static void end_all_since(struct processes *processes, uint64_t since_ns)
{
	map_for_each(struct process, process, &processes->by_pid) {
		vector_for_each(address_space, &process->address_spaces) {
			if (!(*address_space)->ended_ns || (*address_space)->ended_ns > since_ns)
				end_address_space(*address_space, MAX(since_ns, 1));
		}
	}
}

static void add_mapping(struct processes *processes, const struct process_event *event,
			const struct process_files *files)
{
	struct address_space *address_space = processes_living(processes, event->pid);

	/* A recording need not say how a process began. */
	if (!address_space && event->is_recorded) {
		address_space = address_space_create(event->time_ns);
		begin_address_space(processes, event->pid, address_space, event->time_ns);
	}
	if (!address_space) {
		object_release(files->object);
		perf_map_release(files->perf_map);
		return;
	}
	/*
	 * perf reports no munmap, so a full list is mostly of mappings that have gone. Ending the
	 * address space has the next stack read the rest from /proc.
	 */
	if (!address_space_add(address_space, event, files->object))
		end_address_space(address_space, event->time_ns);
	if (watchdog_has_stalls())
		address_space->awaited_recoveries = watchdog_recoveries() + 1;
	if (address_space->perf_map)
		perf_map_release(files->perf_map);
	else
		address_space->perf_map = files->perf_map;
}

/* Frees the address spaces and mappings that only a stack from before that time could need. */
static void forget_before(struct processes *processes, uint64_t watermark_ns)
{
	map_for_each(struct process, process, &processes->by_pid) {
		size_t kept = 0;

		vector_for_each(address_space, &process->address_spaces) {
			uint64_t expiry_ns = earlier_ns((*address_space)->ended_ns,
							(*address_space)->leader_exited_ns);

			if (expiry_ns && expiry_ns < watermark_ns) {
				address_space_destroy(*address_space);
				continue;
			}
			address_space_prune(*address_space, watermark_ns);
			process->address_spaces.items[kept++] = *address_space;
		}
		process->address_spaces.count = kept;
		if (!kept)
			destroy_process(processes, process);
	}
	objects_end_tick(processes->objects);
}

void processes_apply(struct processes *processes, const struct process_event *event,
		     const struct process_files *files)
{
	struct address_space *address_space = processes_living(processes, event->pid);
	const struct address_space *parent;

	switch (event->kind) {
	case PROCESS_FOUND:
		/* It was found through another thread, so its leader is taken to have exited. */
		if (files->from_proc && event->tid != event->pid)
			files->from_proc->leader_exited_ns = event->time_ns;
		begin_address_space(processes, event->pid, files->from_proc, event->time_ns);
		break;
	case PROCESS_FORK:
		parent = processes_living(processes, event->parent_pid);
		begin_address_space(processes, event->pid,
				    parent ? address_space_copy(parent, event->time_ns) : NULL,
				    event->time_ns);
		break;
	case PROCESS_EXEC:
		begin_address_space(processes, event->pid, address_space_create(event->time_ns),
				    event->time_ns);
		break;
	case PROCESS_MAP:
		add_mapping(processes, event, files);
		break;
	case PROCESS_EXIT:
		if (address_space)
			address_space->leader_exited_ns = event->time_ns;
		break;
	case PROCESS_EVENTS_LOST:
		end_all_since(processes, event->lost_since_ns);
		break;
	case PROCESS_WATERMARK:
		forget_before(processes, event->time_ns);
		break;
	}
}

/*
 * The newest address space that fits the time and start_stack. With ASLR, start_stack differs from
 * one exec to the next. No event gives it, so an address space learns it from its first stack.
 */
static struct address_space *matching_address_space(const struct process *process, uint64_t time_ns,
						    uint64_t start_stack)
{
	for (size_t i = process->address_spaces.count; i--;) {
		struct address_space *address_space = process->address_spaces.items[i];

		if (address_space->began_ns > time_ns ||
		    (address_space->ended_ns && address_space->ended_ns < time_ns))
			continue;
		if (!address_space->start_stack)
			address_space->start_stack = start_stack;
		if (!start_stack || address_space->start_stack == start_stack)
			return address_space;
	}
	return NULL;
}

/* The context of the watchdog work that reads an address space from /proc. */
struct proc_search {
	struct objects *objects;
	uint32_t pid, tid;
	uint64_t start_stack;
	struct address_space *found;
};

static void search_proc(void *context)
{
	struct proc_search *search = context;
	uint64_t start_stack = search->start_stack;

	/* The pid, not the tid: all threads share the mmap_lock that can stall. */
	if (!watchdog_enter_process(search->pid) ||
	    (start_stack && proc_stat_read(search->tid, STAT_START_STACK) != start_stack))
		return;

	struct address_space *address_space = address_space_read(search->objects, search->tid);

	if (!address_space || (start_stack && address_space->start_stack != start_stack)) {
		address_space_destroy(address_space);
		return;
	}
	if (!proc_stat_read(search->pid, STAT_START_STACK))
		address_space->leader_exited_ns = now_ns();
	search->found = address_space;
}

static void discard_search(void *context)
{
	struct proc_search *search = context;

	address_space_destroy(search->found);
	free(search);
}

/* Work that is abandoned runs again, and is then refused whatever stalled. */
static struct address_space *read_address_space(const struct proc_search *wanted)
{
	for (;;) {
		struct proc_search *search = must_memdup(wanted, sizeof(*wanted));

		if (watchdog_run(search_proc, discard_search, search) == WORK_ABANDONED)
			continue;

		struct address_space *address_space = search->found;

		free(search);
		return address_space;
	}
}

/* True once when a stall has ended that may have kept files from the address space. */
static bool take_recovery(struct address_space *address_space)
{
	if (address_space->ended_ns || !address_space->awaited_recoveries ||
	    watchdog_recoveries() < address_space->awaited_recoveries)
		return false;
	address_space->awaited_recoveries = 0;
	return true;
}

struct address_space *processes_find(struct processes *processes, uint32_t pid, uint32_t tid,
				     uint64_t time_ns, uint64_t start_stack)
{
	struct process *process = obtain_process(processes, pid);
	struct address_space *known = matching_address_space(process, time_ns, start_stack);

	if (processes->are_recorded || (known && !take_recovery(known)))
		return known;

	struct address_space *address_space =
		read_address_space(&(struct proc_search){ .objects = processes->objects,
							  .pid = pid,
							  .tid = tid,
							  .start_stack = start_stack });

	if (!address_space)
		return known;
	address_space->began_ns = time_ns;
	begin_address_space(processes, pid, address_space, time_ns);
	return address_space;
}
