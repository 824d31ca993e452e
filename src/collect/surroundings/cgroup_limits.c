/* Walks up from a process's cgroups, and reads each once in a tick. */
#include "collect/surroundings/cgroup_limits.h"

#include <inttypes.h>
#include <mntent.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "base/watchdog.h"
#include "collect/tasks/cgroups.h"

static const char *const v1_names[CONTROLLERS] = {
	[CONTROLLER_CPU] = "cpu", [CONTROLLER_MEMORY] = "memory", [CONTROLLER_IO] = "blkio"
};

struct reading {
	uint64_t read_ns;
	limit_list limits;
};

static void find_mounts(struct cgroup_limits *limits)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");

	limits->has_mounts = true;
	limits->v2_mount = cgroups_mount_point();
	if (!mounts)
		return;
	for (const struct mntent *mount; (mount = getmntent(mounts));) {
		for (size_t i = 0; i < CONTROLLERS && !strcmp(mount->mnt_type, "cgroup"); i++) {
			if (!limits->v1_mounts[i] && hasmntopt(mount, v1_names[i]))
				limits->v1_mounts[i] = must_strdup(mount->mnt_dir);
		}
	}
	endmntent(mounts);
}

/* Given /proc/PID/cgroup, appends the path in the hierarchy that has a controller; "" is v2's. */
static bool find_path(const char *memberships, const char *controller, struct buffer *path)
{
	scoped_free char *copy = must_strdup(memberships);

	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		strsep(&line, ":");

		char *controllers = strsep(&line, ":");

		for (const char *name; line && (name = strsep(&controllers, ","));) {
			if (!strcmp(name, controller)) {
				buffer_puts(path, line);
				return true;
			}
		}
	}
	return false;
}

static void find_change(struct limit *limit, const limit_list *earlier, uint64_t covered_ns)
{
	vector_for_each(before, earlier) {
		if (memcmp(&before->fact, &limit->fact, sizeof(limit->fact)) != 0)
			continue;
		limit->change.covered_ns = covered_ns;
		for (size_t i = 0; i < FACT_VALUES; i++)
			limit->change.values[i] = growth(before->counters[i], limit->counters[i]);
	}
}

static void measure_place(struct cgroup_limits *limits, const struct scene *scene,
			  const struct limit_place *place, const struct party *process)
{
	scoped_free char *key = must_asprintf("%d %s", place->controller, place->directory);
	struct reading *reading =
		map_obtain(&limits->readings, key, strlen(key), sizeof(*reading), NULL);

	if (reading->read_ns != scene->now_ns) {
		limit_list now = { 0 };

		limit_files_read(scene, place, &now);
		vector_for_each(limit, &now)
			find_change(limit, &reading->limits,
				    scene_time_since(scene, reading->read_ns));
		vector_free(&reading->limits);
		*reading = (struct reading){ .read_ns = scene->now_ns, .limits = now };
	}
	vector_for_each(limit, &reading->limits) {
		struct fact fact = limit->fact;

		fact.subject = *process;
		if (limit->change.covered_ns)
			tick_add_fact(scene->tick, &fact, limit->change);
	}
}

static void measure_controller(struct cgroup_limits *limits, const struct scene *scene,
			       enum controller controller, const char *memberships,
			       const struct party *process)
{
	bool is_v1 = limits->v1_mounts[controller];
	const char *mount = is_v1 ? limits->v1_mounts[controller] : limits->v2_mount;
	scoped_buffer struct buffer path = { 0 };

	/* One outside pxtop's cgroup namespace begins with "/..". */
	if (!mount || !find_path(memberships, is_v1 ? v1_names[controller] : "", &path) ||
	    !starts_with(buffer_text(&path), "/") || starts_with(path.bytes, "/../"))
		return;
	if (path.size == 1)
		buffer_truncate(&path, 0);
	for (;;) {
		scoped_free char *directory = must_asprintf("%s%s", mount, path.bytes);

		measure_place(limits, scene,
			      &(struct limit_place){ .controller = controller,
						     .is_v1 = is_v1,
						     .cgroup = path.size ? path.bytes : "/",
						     .directory = directory },
			      process);
		if (!path.size)
			break;
		buffer_truncate(&path, (size_t)(strrchr(path.bytes, '/') - path.bytes));
	}
}

struct memberships {
	uint32_t pid;
	struct buffer text;
};

/* The file takes cgroup_mutex, which a task that is stuck may hold. */
static void read_memberships(void *context)
{
	struct memberships *memberships = context;

	if (!watchdog_enter_file(0, 0, "/proc/PID/cgroup"))
		return;
	read_file(&memberships->text, "/proc/%" PRIu32 "/cgroup", memberships->pid);
	watchdog_leave();
}

static void free_memberships(void *context)
{
	buffer_free(&((struct memberships *)context)->text);
	free(context);
}

void cgroup_limits_measure(struct cgroup_limits *limits, const struct scene *scene,
			   const struct party *process)
{
	struct memberships *memberships = must_zalloc(sizeof(*memberships));

	if (!limits->has_mounts)
		find_mounts(limits);
	measure_place(
		limits, scene,
		&(struct limit_place){ .controller = CONTROLLER_MEMORY, .directory = "/proc" },
		process);
	memberships->pid = process->pid;
	if (watchdog_run(read_memberships, free_memberships, memberships) == WORK_ABANDONED)
		return;
	for (enum controller controller = 0; controller < CONTROLLERS; controller++)
		measure_controller(limits, scene, controller, buffer_text(&memberships->text),
				   process);
	free_memberships(memberships);
}

static void drop(struct cgroup_limits *limits, struct reading *reading)
{
	vector_free(&reading->limits);
	map_remove(&limits->readings, reading);
}

void cgroup_limits_sweep(struct cgroup_limits *limits, uint64_t time_ns)
{
	map_for_each(struct reading, reading, &limits->readings) {
		if (time_ns - reading->read_ns > STALE_NS)
			drop(limits, reading);
	}
}

void cgroup_limits_clear(struct cgroup_limits *limits)
{
	map_for_each(struct reading, reading, &limits->readings)
		drop(limits, reading);
	map_clear(&limits->readings);
	for (size_t i = 0; i < CONTROLLERS; i++)
		free(limits->v1_mounts[i]);
	free(limits->v2_mount);
}
