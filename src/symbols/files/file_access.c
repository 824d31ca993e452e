/* Opens files as a traced process would. */
#include "symbols/files/file_access.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/watchdog.h"
#include "symbols/files/lookup.h"

#define NOBODY 65534
#define FILE_CAPABILITIES (1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH)
#define FILE_SYSTEM_ID 3 /* the column of the fsuid and fsgid in /proc/PID/status */

typedef VECTOR(uint32_t) number_list;

static void read_numbers(const struct buffer *status, const char *name, number_list *numbers)
{
	numbers->count = 0;
	for (const char *next = status_field(status, name); *next >= '0' && *next <= '9';) {
		char *end;

		vector_push(numbers, (uint32_t)strtoul(next, &end, 10));
		next = end + strspn(end, " \t");
	}
}

static bool shares_with_us(uint32_t tid, const char *entry)
{
	scoped_free char *theirs = must_asprintf("/proc/%" PRIu32 "/%s", tid, entry);
	scoped_free char *ours = must_asprintf("/proc/self/%s", entry);
	struct stat a, b;

	return stat_cached(AT_FDCWD, theirs, &a) && stat_cached(AT_FDCWD, ours, &b) &&
	       a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static bool read_credentials(struct file_access *access, uint32_t tid)
{
	scoped_buffer struct buffer status = { 0 };
	number_list numbers = { 0 };

	if (!read_file(&status, "/proc/%" PRIu32 "/status", tid))
		return false;
	read_numbers(&status, "Uid", &numbers);
	if (numbers.count > FILE_SYSTEM_ID)
		access->uid = numbers.items[FILE_SYSTEM_ID];
	read_numbers(&status, "Gid", &numbers);
	if (numbers.count > FILE_SYSTEM_ID)
		access->gid = numbers.items[FILE_SYSTEM_ID];
	read_numbers(&status, "Groups", &numbers);
	vector_for_each(group, &numbers)
		vector_push(&access->groups, *group);
	/*
	 * The last number is the pid in the innermost namespace. A kernel without pid namespaces
	 * has no NStgid.
	 */
	read_numbers(&status, "Tgid", &numbers);
	vector_for_each(pid, &numbers)
		access->namespace_pid = *pid;
	read_numbers(&status, "NStgid", &numbers);
	vector_for_each(pid, &numbers)
		access->namespace_pid = *pid;
	vector_free(&numbers);
	/* Capabilities in a user namespace of its own do not reach our files. */
	if (shares_with_us(tid, "ns/user"))
		access->file_capabilities =
			(uint32_t)strtoull(status_field(&status, "CapEff"), NULL, 16) &
			FILE_CAPABILITIES;
	return true;
}

struct file_access *file_access_of_nobody(void)
{
	return must_memdup(&(struct file_access){ .root_fd = -1, .uid = NOBODY, .gid = NOBODY },
			   sizeof(struct file_access));
}

struct file_access *file_access_of_directory(const char *path)
{
	struct file_access access = { .root_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC),
				      .has_own_credentials = true };

	return access.root_fd < 0 ? NULL : must_memdup(&access, sizeof(access));
}

struct file_access *file_access_capture(uint32_t tid)
{
	if (!watchdog_enter_process(tid))
		return NULL;

	struct file_access *access = file_access_of_nobody();
	scoped_free char *root = must_asprintf("/proc/%" PRIu32 "/root", tid);
	bool found = read_credentials(access, tid);

	if (found && !(shares_with_us(tid, "ns/mnt") && shares_with_us(tid, "root"))) {
		access->root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
		found = access->root_fd >= 0;
	}
	watchdog_leave();
	if (found)
		return access;
	file_access_destroy(access);
	return NULL;
}

struct file_access *file_access_copy(const struct file_access *access)
{
	struct file_access copy = *access;

	if (access->root_fd >= 0) {
		copy.root_fd = fcntl(access->root_fd, F_DUPFD_CLOEXEC, 0);
		if (copy.root_fd < 0)
			return NULL;
	}
	memset(&copy.groups, 0, sizeof(copy.groups));
	vector_for_each(group, &access->groups)
		vector_push(&copy.groups, *group);
	return must_memdup(&copy, sizeof(copy));
}

void file_access_destroy(struct file_access *access)
{
	if (!access)
		return;
	close_fd(&access->root_fd);
	vector_free(&access->groups);
	free(access);
}

/*
 * The calling thread's credentials, saved while it has a process's. They are changed by raw system
 * calls, since glibc's setgroups() would change those of every thread.
 */
struct own_credentials {
	struct __user_cap_header_struct header;
	struct __user_cap_data_struct capabilities[_LINUX_CAPABILITY_U32S_3];
	gid_t *groups;
	int group_count;
	/* The kernel resets these two at every change of credentials. */
	int dumpable, death_signal;
};

static void save_credentials(struct own_credentials *own)
{
	*own = (struct own_credentials){ .header.version = _LINUX_CAPABILITY_VERSION_3,
					 .group_count = getgroups(0, NULL),
					 .dumpable = prctl(PR_GET_DUMPABLE) };
	prctl(PR_GET_PDEATHSIG, &own->death_signal);
	syscall(SYS_capget, &own->header, own->capabilities);
	own->groups = must_malloc((size_t)MAX(own->group_count, 1) * sizeof(gid_t));
	own->group_count = getgroups(own->group_count, own->groups);
}

/* Call restore_credentials() afterwards, even if this fails. */
static bool assume_credentials(const struct file_access *access, struct own_credentials *own)
{
	struct __user_cap_data_struct reduced[_LINUX_CAPABILITY_U32S_3];
	bool has_groups = !syscall(SYS_setgroups, access->groups.count, access->groups.items);

	setfsgid(access->gid);
	setfsuid(access->uid);
	prctl(PR_SET_PDEATHSIG, own->death_signal);
	memcpy(reduced, own->capabilities, sizeof(reduced));
	reduced[0].effective &= access->file_capabilities;
	reduced[1].effective = 0;
	if (syscall(SYS_capset, &own->header, reduced))
		return false;
	/* setfsuid() reports no failure. Given -1, it only returns the present fsuid. */
	if ((uint32_t)setfsuid((uid_t)-1) != access->uid)
		return false;
	/* An ordinary user cannot set groups, but has the rights of their own processes anyway. */
	return has_groups || access->uid == geteuid();
}

static void restore_credentials(struct own_credentials *own)
{
	setfsuid(geteuid());
	setfsgid(getegid());
	syscall(SYS_capset, &own->header, own->capabilities);
	syscall(SYS_setgroups, own->group_count, own->groups);
	prctl(PR_SET_DUMPABLE, own->dumpable);
	prctl(PR_SET_PDEATHSIG, own->death_signal);
	free(own->groups);
}

int reopen_for_reading(int path_fd)
{
	scoped_free char *link = must_asprintf("/proc/self/fd/%d", path_fd);

	/* O_NONBLOCK, or the holder of a lease on the file could make this wait. */
	return open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

static int locate_regular(int root_fd, const char *path, enum link_policy links,
			  struct stat *status)
{
	scoped_fd int fd = lookup_path(root_fd, path, links == REFUSE_LINKS ? O_NOFOLLOW : 0);

	if (fd < 0 || !stat_cached(fd, "", status) || !S_ISREG(status->st_mode))
		return -1;
	return take_fd(&fd);
}

int file_access_locate(const struct file_access *access, const char *path, enum link_policy links,
		       struct stat *status)
{
	struct own_credentials own;
	int fd = -1;

	if (access->has_own_credentials)
		return locate_regular(access->root_fd, path, links, status);
	save_credentials(&own);
	if (assume_credentials(access, &own))
		fd = locate_regular(access->root_fd, path, links, status);
	restore_credentials(&own);
	return fd;
}

int file_access_reopen(const struct file_access *access, int path_fd)
{
	struct own_credentials own;
	int fd = -1;

	/* Only root has rights that must be given up first. */
	if (geteuid() || access->has_own_credentials)
		return reopen_for_reading(path_fd);
	save_credentials(&own);
	if (assume_credentials(access, &own))
		fd = reopen_for_reading(path_fd);
	restore_credentials(&own);
	return fd;
}

bool file_access_chroot(struct file_access *access, const char *directory)
{
	struct own_credentials own;
	int fd = -1;

	save_credentials(&own);
	if (assume_credentials(access, &own))
		fd = lookup_path(access->root_fd, directory, O_DIRECTORY);
	restore_credentials(&own);
	if (fd < 0)
		return false;
	close_fd(&access->root_fd);
	access->root_fd = fd;
	return true;
}
