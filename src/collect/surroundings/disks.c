/*
 * The kernel counts a process's bytes as it dirties pages or sends requests, and so charges it with
 * what writeback does later on its behalf. It does not count them by disk. So a process is taken
 * to use a disk if it, or a child of it, has a file open there.
 */
#include "collect/surroundings/disks.h"

#include <string.h>

#include "base/file.h"

#define SECTOR_BYTES 512
#define USERS_KEPT 8
#define NOTABLE_DIVISOR 10 /* of a device's bytes */
#define SEARCH_DUTY_DIVISOR 200
#define USER_LIFE_NS (10 * NS_PER_SECOND)
#define YOUNG_NS (3 * NS_PER_SECOND)

/* The columns of /proc/diskstats after the name. */
enum diskstats_column {
	READS = 0,
	SECTORS_READ = 2,
	WRITES = 4,
	SECTORS_WRITTEN = 6,
	BUSY_MS = 9,
	DISKSTATS_COLUMNS,
};

/* A disk or a partition. */
struct device {
	uint64_t counters[DISKSTATS_COLUMNS];
	uint64_t bytes; /* since the reading before */
};

struct disk_user {
	struct party process; /* its `comm` names a short-lived child, if those do the work */
	uint64_t bytes;
};

typedef VECTOR(struct disk_user) user_list;

static void read_device(struct disks *disks, const struct scene *scene, char *line,
			uint64_t covered_ns)
{
	uint32_t major = (uint32_t)strtoul(line, &line, 10);
	uint32_t number = kernel_device(major, (uint32_t)strtoul(line, &line, 10));
	uint64_t grown[DISKSTATS_COLUMNS];
	bool is_new;

	line += strspn(line, " ");

	const char *name = strsep(&line, " ");

	if (!line)
		return;

	struct device *device =
		map_obtain(&disks->devices, &number, sizeof(number), sizeof(*device), &is_new);

	for (size_t i = 0; i < DISKSTATS_COLUMNS; i++) {
		uint64_t counter = strtoull(line, &line, 10);

		grown[i] = is_new || !covered_ns ? 0 : growth(device->counters[i], counter);
		device->counters[i] = counter;
	}
	device->bytes = (grown[SECTORS_READ] + grown[SECTORS_WRITTEN]) * SECTOR_BYTES;
	disks->most_bytes = MAX(disks->most_bytes, device->bytes);
	if ((!device->bytes && !grown[BUSY_MS]) ||
	    strcmp(name, object_names_disk(scene->object_names, number)) != 0)
		return;
	tick_add_fact(
		scene->tick,
		&(struct fact){ .kind = FACT_DISK, .device = name_intern(scene->names, name) },
		(struct fact_sums){
			.covered_ns = covered_ns,
			.values = { [DISK_REQUESTS] = grown[READS] + grown[WRITES],
				    [DISK_BYTES_READ] = grown[SECTORS_READ] * SECTOR_BYTES,
				    [DISK_BYTES_WRITTEN] = grown[SECTORS_WRITTEN] * SECTOR_BYTES,
				    [DISK_BUSY_NS] = grown[BUSY_MS] * NS_PER_MS } });
}

static int compare_users(const void *left, const void *right)
{
	const struct disk_user *a = left, *b = right;

	return COMPARE(b->bytes, a->bytes);
}

/*
 * A parent gets the bytes of a child that ends. So one that starts a command again and again is
 * charged with the present one's too.
 */
static const struct task_totals *payer_for(const struct task_usage *usage,
					   const struct task_totals *task)
{
	const struct task_totals *process = task_usage_find(usage, task->pid);

	if (!process || process->born_ns + YOUNG_NS < usage->read_ns)
		return task;
	vector_for_each(parent, &usage->changes) {
		if (parent->tid == task->parent && parent->disk_bytes &&
		    parent->childrens_running_ns)
			return parent;
	}
	return task;
}

static void find_heaviest_users(const struct task_usage *usage, user_list *users)
{
	struct map by_pid = { 0 };

	vector_for_each(task, &usage->changes) {
		/* A journal's or a loop device's thread works for others. */
		if (!task->disk_bytes || task->is_kernel_thread)
			continue;

		const struct task_totals *payer = payer_for(usage, task);
		struct disk_user *user =
			map_obtain(&by_pid, &payer->pid, sizeof(payer->pid), sizeof(*user), NULL);

		user->process.pid = payer->pid;
		memcpy(user->process.process, payer->process, COMM_SIZE);
		if (payer != task)
			memcpy(user->process.comm, task->process, COMM_SIZE);
		user->bytes += task->disk_bytes;
	}
	map_for_each(const struct disk_user, user, &by_pid)
		vector_push(users, *user);
	map_clear(&by_pid);
	vector_sort(users, compare_users);
	users->count = MIN(users->count, USERS_KEPT);
}

/* 0 if the process did too little to matter to the device, or did it to a busier one. */
static uint64_t pair_id(const struct disks *disks, const struct device *device,
			const struct disk_user *user)
{
	if (!device->bytes || user->bytes < device->bytes / NOTABLE_DIVISOR)
		return 0;
	if (device->bytes < user->bytes / 2 && disks->most_bytes >= user->bytes / 2)
		return 0;
	return device_user_id(*(const uint32_t *)map_key(device), user->process.pid);
}

static void search_open_files(struct disks *disks, const struct scene *scene,
			      const user_list *users)
{
	uint64_t start_ns = now_ns();
	end_list wanted = { 0 };
	holder_list holders = { 0 };

	map_for_each(const struct device, device, &disks->devices) {
		vector_for_each(user, users) {
			uint64_t id = pair_id(disks, device, user);

			if (id && !map_find(&disks->users, &id, sizeof(id)))
				vector_push(&wanted, (struct other_end){ END_DEVICE_USER, id });
		}
	}
	probes_find_ends(scene->probes, &wanted, &holders);
	vector_for_each(holder, &holders)
		*(uint64_t *)map_obtain(&disks->users, &holder->end.id, sizeof(uint64_t),
					sizeof(uint64_t), NULL) = scene->now_ns;
	disks->next_search_ns = start_ns + (now_ns() - start_ns) * SEARCH_DUTY_DIVISOR;
	vector_free(&wanted);
	vector_free(&holders);
}

static void add_users(const struct disks *disks, const struct scene *scene, const user_list *users,
		      uint64_t covered_ns)
{
	map_for_each(const struct device, device, &disks->devices) {
		vector_for_each(user, users) {
			uint64_t id = pair_id(disks, device, user);

			if (!map_find(&disks->users, &id, sizeof(id)))
				continue;

			const char *disk = object_names_disk(scene->object_names,
							     *(const uint32_t *)map_key(device));

			tick_add_fact(scene->tick,
				      &(struct fact){ .kind = FACT_DISK_USER,
						      .other = user->process,
						      .device = name_intern(scene->names, disk) },
				      (struct fact_sums){ .covered_ns = covered_ns,
							  .values = { user->bytes } });
		}
	}
}

void disks_measure(struct disks *disks, const struct scene *scene, const struct task_usage *usage)
{
	uint64_t covered_ns = scene_time_since(scene, disks->read_ns);
	scoped_buffer struct buffer text = { 0 };
	user_list users = { 0 };

	disks->most_bytes = 0;
	read_file(&text, "/proc/diskstats");
	for (char *rest = text.bytes, *line; (line = strsep(&rest, "\n"));)
		read_device(disks, scene, line, covered_ns);
	disks->read_ns = scene->now_ns;
	map_for_each(uint64_t, seen_ns, &disks->users) {
		if (scene->now_ns - *seen_ns > USER_LIFE_NS)
			map_remove(&disks->users, seen_ns);
	}
	find_heaviest_users(usage, &users);
	if (scene->now_ns >= disks->next_search_ns)
		search_open_files(disks, scene, &users);
	add_users(disks, scene, &users, usage->covered_ns);
	vector_free(&users);
}

void disks_clear(struct disks *disks)
{
	map_clear(&disks->devices);
	map_clear(&disks->users);
}
