/* The cgroup that --cgroup names. */
#include "collect/tasks/cgroup_target.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "base/text.h"

#define USUAL_ROOT "/sys/fs/cgroup"

/* The places of the words in a line of mountinfo. Optional ones follow, and then the last three. */
enum {
	MOUNT_DEVICE = 2,
	MOUNT_ROOT = 3,
	MOUNT_POINT = 4,
	MOUNT_LEAST_WORDS = 10,
};

struct cgroup_mount {
	dev_t device;
	char *root; /* the cgroup that is at the mount point: in a container, not the top one */
	char *point;
	bool is_v1;
	word_list options; /* with the names of a v1 hierarchy's controllers */
};

typedef VECTOR(struct cgroup_mount) mount_list;

/* mountinfo writes a blank as \040. */
static char *unescaped(const char *word)
{
	char *text = must_strdup(word), *end = text;

	for (; *word; word++) {
		if (*word == '\\' && strspn(word + 1, "01234567") >= 3) {
			*end++ = (char)((word[1] - '0') << 6 | (word[2] - '0') << 3 |
					(word[3] - '0'));
			word += 3;
		} else {
			*end++ = *word;
		}
	}
	*end = '\0';
	return text;
}

static void add_mount(mount_list *mounts, const word_list *words)
{
	if (words->count < MOUNT_LEAST_WORDS)
		return;

	const char *type = words->items[words->count - 3];
	struct cgroup_mount mount = { .is_v1 = !strcmp(type, "cgroup") };
	char *colon;

	if (!mount.is_v1 && strcmp(type, "cgroup2") != 0)
		return;

	unsigned long major_number = strtoul(words->items[MOUNT_DEVICE], &colon, 10);

	if (*colon == ':')
		colon++;
	mount.device = makedev(major_number, strtoul(colon, NULL, 10));
	mount.root = unescaped(words->items[MOUNT_ROOT]);
	mount.point = unescaped(words->items[MOUNT_POINT]);
	words_split(&mount.options, words->items[words->count - 1], ",");
	vector_push(mounts, mount);
}

static void read_mounts(mount_list *mounts)
{
	scoped_buffer struct buffer text = { 0 };
	word_list lines = { 0 };

	read_file(&text, "/proc/self/mountinfo");
	words_split(&lines, buffer_text(&text), "\n");
	vector_for_each(line, &lines) {
		word_list words = { 0 };

		words_split(&words, *line, " ");
		add_mount(mounts, &words);
		words_free(&words);
	}
	words_free(&lines);
}

static void free_mounts(mount_list *mounts)
{
	vector_for_each(mount, mounts) {
		free(mount->root);
		free(mount->point);
		words_free(&mount->options);
	}
	vector_free(mounts);
}

static bool has_option(const struct cgroup_mount *mount, const char *name)
{
	vector_for_each(option, &mount->options) {
		if (!strcmp(*option, name))
			return true;
	}
	return false;
}

/* The lines of /proc/self/cgroup are such as "4:cpu,cpuacct:/a" and "1:name=systemd:/a". */
static uint32_t v1_hierarchy_of(const struct cgroup_mount *mount)
{
	scoped_buffer struct buffer text = { 0 };
	word_list lines = { 0 };
	uint32_t hierarchy = 0;

	read_file(&text, "/proc/self/cgroup");
	words_split(&lines, buffer_text(&text), "\n");
	vector_for_each(line, &lines) {
		char *controller;
		uint32_t number = (uint32_t)strtoul(*line, &controller, 10);

		if (*controller == ':')
			controller++;
		controller[strcspn(controller, ",:")] = '\0';
		if (has_option(mount, controller))
			hierarchy = number;
	}
	words_free(&lines);
	return hierarchy;
}

/* What follows `top` in a path that is `top` or below it: "" or "/a/b". Otherwise NULL. */
static const char *part_below(const char *path, const char *top)
{
	if (!strcmp(top, "/"))
		return strcmp(path, "/") != 0 ? path : "";
	if (!starts_with(path, top))
		return NULL;
	path += strlen(top);
	return !*path || *path == '/' ? path : NULL;
}

/* False unless the path is a directory of one of the mounts. */
static bool try_directory(struct cgroup_target *cgroup, const mount_list *mounts, const char *path)
{
	scoped_free char *directory = realpath(path, NULL);
	const struct cgroup_mount *found = NULL;
	struct stat status;

	if (!directory || stat(directory, &status) || !S_ISDIR(status.st_mode))
		return false;
	/* A later mount covers an earlier one. */
	vector_for_each(mount, mounts) {
		if (mount->device == status.st_dev && part_below(directory, mount->point))
			found = mount;
	}

	uint32_t hierarchy = found && found->is_v1 ? v1_hierarchy_of(found) : 0;

	if (!found || (found->is_v1 && !hierarchy))
		return false;

	const char *below = part_below(directory, found->point);
	bool omits_root = *below && !strcmp(found->root, "/");

	*cgroup = (struct cgroup_target){
		.id = status.st_ino,
		.hierarchy = hierarchy,
		.has_perf_controller = has_option(found, "perf_event"),
		.directory = must_strdup(directory),
		.name = must_asprintf("%s%s", omits_root ? "" : found->root, below),
	};
	return true;
}

static bool try_below(struct cgroup_target *cgroup, const mount_list *mounts, const char *top,
		      const char *path)
{
	scoped_free char *joined = must_asprintf("%s/%s", top, path);

	return try_directory(cgroup, mounts, joined);
}

/* Cgroups of one name in two v1 hierarchies need not hold the same tasks. */
static bool find_in_v1(struct cgroup_target *cgroup, const mount_list *mounts, const char *path,
		       struct error *error)
{
	vector_for_each(mount, mounts) {
		struct cgroup_target other = { 0 };

		if (!mount->is_v1 || !try_below(&other, mounts, mount->point, path))
			continue;
		if (!cgroup->id) {
			*cgroup = other;
			continue;
		}

		bool is_same = other.hierarchy == cgroup->hierarchy && other.id == cgroup->id;

		if (!is_same)
			error_set(error,
				  "several hierarchies have a cgroup '%.100s'. Give its directory, "
				  "such as %.150s or %.150s",
				  path, cgroup->directory, other.directory);
		cgroup_target_free(&other);
		if (!is_same)
			return false;
	}
	if (!cgroup->id)
		return fail(error,
			    "there is no cgroup '%.300s'. Give a directory under " USUAL_ROOT,
			    path);
	return true;
}

static bool find(struct cgroup_target *cgroup, const mount_list *mounts, const char *path,
		 struct error *error)
{
	if (!mounts->count)
		return fail(error, "--cgroup needs a cgroup hierarchy, and none is mounted. Try: "
				   "mount -t cgroup2 none " USUAL_ROOT);
	if (try_directory(cgroup, mounts, path))
		return true;
	vector_for_each(mount, mounts) {
		if (!mount->is_v1 && try_below(cgroup, mounts, mount->point, path))
			return true;
	}
	return try_below(cgroup, mounts, USUAL_ROOT, path) ||
	       find_in_v1(cgroup, mounts, path, error);
}

bool cgroup_target_find(struct cgroup_target *cgroup, const char *path, struct error *error)
{
	mount_list mounts = { 0 };

	read_mounts(&mounts);

	bool is_found = find(cgroup, &mounts, path, error);

	free_mounts(&mounts);
	return is_found;
}

void cgroup_target_free(struct cgroup_target *cgroup)
{
	free(cgroup->directory);
	free(cgroup->name);
	*cgroup = (struct cgroup_target){ 0 };
}

bool cgroup_has_thread(const struct cgroup_target *cgroup, uint32_t pid, uint32_t tid)
{
	if (!cgroup->id)
		return true;

	scoped_buffer struct buffer text = { 0 };
	scoped_free char *number = must_asprintf("%" PRIu32, cgroup->hierarchy);

	read_file(&text, "/proc/%" PRIu32 "/task/%" PRIu32 "/cgroup", pid, tid);

	const char *colon = strchr(status_field(&text, number), ':');

	if (!colon)
		return false;

	scoped_free char *name = must_asprintf("%.*s", (int)strcspn(colon + 1, "\n"), colon + 1);

	return part_below(name, cgroup->name);
}

bool cgroup_is_removed(const struct cgroup_target *cgroup)
{
	struct stat status;

	if (stat(cgroup->directory, &status))
		return errno == ENOENT;
	return status.st_ino != cgroup->id;
}
