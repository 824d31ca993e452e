/* Checks a target against this machine. */
#include "collect/tasks/target.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>

#include "base/file.h"

static bool check_task(uint32_t number, bool is_thread, struct error *error)
{
	const char *noun = is_thread ? "thread" : "process";
	scoped_buffer struct buffer status = { 0 };

	if (kill((pid_t)number, 0) && errno == ESRCH)
		return fail(error, "there is no %s %" PRIu32 ". Look it up with ps%s", noun, number,
			    is_thread ? " -eL" : " or pgrep");
	if (is_thread || !read_file(&status, "/proc/%" PRIu32 "/status", number))
		return true;

	uint64_t leader = strtoull(status_field(&status, "Tgid"), NULL, 10);

	if (leader != number)
		return fail(error,
			    "%" PRIu32 " is a thread. Use --tid %" PRIu32 ", or -p %" PRIu64
			    " for its whole process",
			    number, number, leader);
	return true;
}

static bool check_cpus(const struct cpu_list *cpus, struct error *error)
{
	struct cpu_list possible;

	if (!cpus->count || !cpu_list_read(&possible, "possible"))
		return true;
	for (uint32_t cpu = 0; cpu < CPU_LIMIT; cpu++) {
		if (cpu_list_has(cpus, cpu) && !cpu_list_has(&possible, cpu))
			return fail(error,
				    "there is no CPU %" PRIu32 ". This machine has 0-%" PRIu32, cpu,
				    cpu_list_end(&possible) - 1);
	}
	return true;
}

bool target_check(const struct target *target, struct error *error)
{
	vector_for_each(pid, &target->pids) {
		if (!check_task(*pid, false, error))
			return false;
	}
	vector_for_each(tid, &target->tids) {
		if (!check_task(*tid, true, error))
			return false;
	}
	return check_cpus(&target->cpus, error);
}

void target_add_named(struct target *target, struct target_name *name, const id_list *pids)
{
	name->processes = pids->count;
	name->first_pid = pids->count ? pids->items[0] : 0;
	vector_for_each(pid, pids) {
		if (id_list_has(&target->pids, *pid))
			continue;
		vector_push(&target->pids, *pid);
		target->named_pids++;
	}
}

void target_free(struct target *target)
{
	vector_for_each(name, &target->names)
		free(name->text);
	vector_free(&target->names);
	cgroup_target_free(&target->cgroup);
	vector_free(&target->pids);
	vector_free(&target->tids);
}
