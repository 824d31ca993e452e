/* Opens a store for writing, and takes up its clock. */
#include "recording/store/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "recording/store/format.h"
#include "recording/store/piece_reader.h"
#include "recording/store/piece_writer.h"

#define LOCK_PATIENCE_NS (2 * NS_PER_SECOND)
#define LOCK_RETRY_US 20000

/* The parents are made as mkdir -p would. */
static bool make_directory(const char *path)
{
	scoped_free char *parent = must_strdup(path);

	for (char *slash = parent; *slash && (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		if (slash[1 + strspn(slash + 1, "/")])
			mkdir(parent, 0777);
		*slash = '/';
	}
	return !mkdir(path, 0700) || errno == EEXIST;
}

/* A writer that has just been killed holds it until the kernel has detached its hooks. */
static bool lock_marker(int fd)
{
	for (uint64_t end_ns = now_ns() + LOCK_PATIENCE_NS; flock(fd, LOCK_EX | LOCK_NB);) {
		if (errno != EWOULDBLOCK || now_ns() > end_ns)
			return false;
		usleep(LOCK_RETRY_US);
	}
	return true;
}

bool store_directory_open(struct store_directory *directory, const char *path, struct error *error)
{
	const mode_t shared = S_ISGID | S_IRGRP;
	struct stat status;

	*directory = (struct store_directory){ .fd = -1, .marker_fd = -1 };
	if (!make_directory(path))
		return fail(error, "cannot make the directory %.300s: %s", path, strerror(errno));
	directory->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (directory->fd < 0 || fstat(directory->fd, &status))
		return fail(error, "cannot open the directory %.300s: %s", path, strerror(errno));
	/*
	 * Nobody sets the setgid bit by accident, as they may the others through their umask. But
	 * it is not for another user to choose who reads.
	 */
	directory->file_mode = (status.st_mode & shared) == shared &&
					       (!status.st_uid || status.st_uid == geteuid())
				       ? 0640
				       : 0600;
	/* Readers have no need of it, and one that could open it could hold the lock. */
	directory->marker_fd = openat(directory->fd, STORE_MARKER,
				      O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
	if (directory->marker_fd < 0)
		return fail(error, "cannot write to %.300s: %s", path, strerror(errno));
	if (lock_marker(directory->marker_fd))
		return true;
	if (errno != EWOULDBLOCK)
		return fail(error, "cannot lock %.300s: %s", path, strerror(errno));
	return fail(
		error,
		"another pxtop watch is already writing to %.300s. Stop it, or give another --dir",
		path);
}

void store_directory_close(struct store_directory *directory)
{
	close_fd(&directory->marker_fd);
	close_fd(&directory->fd);
}

static void tell_of_interruption(const struct piece *last, uint64_t end_ns, const char *path)
{
	scoped_buffer struct buffer boot_id = { 0 };
	uint64_t wall_ns = piece_wall_ns(last, end_ns), now = read_clock_ns(CLOCK_REALTIME);
	struct short_text time = format_wall_time(wall_ns, "%F %T");

	read_boot_id(&boot_id);
	if (strcmp(piece_run(last).boot_id, buffer_text(&boot_id)) != 0)
		complain("the machine has rebooted since %s, where %s ends. Adding to it",
			 time.text, path);
	if (now < wall_ns)
		complain("the clock has gone back: %s ends at %s. All of it is kept", path,
			 time.text);
}

/* Only the last piece of a tier can reach the end. A name alone proves nothing. */
uint64_t store_directory_resume(const struct store_directory *directory, const char *path,
				struct store_limits *limits)
{
	piece_name_list names = { 0 };
	struct piece last = { 0 };
	bool is_seen[TIERS] = { 0 };
	uint64_t end_ns = 0, last_end_ns = 0;

	piece_names_list(directory->fd, &names);
	for (size_t i = names.count; i--;) {
		struct piece piece = { .name = names.items[i] };

		if (is_seen[piece.name.tier])
			continue;
		piece_read(&piece, directory->fd);
		if (!piece.head.size && piece.state != PIECE_TOO_NEW)
			continue;
		is_seen[piece.name.tier] = true;

		uint64_t own_end_ns = piece.blocks.count ? piece_end_ns(&piece) : 0;

		end_ns = MAX(end_ns, MAX(own_end_ns, piece.name.start_ns + 1));
		if (own_end_ns <= last_end_ns) {
			piece_free(&piece);
			continue;
		}
		piece_free(&last);
		last = piece;
		last_end_ns = own_end_ns;
	}
	if (last_end_ns) {
		tell_of_interruption(&last, last_end_ns, path);
		*limits = piece_run(&last).limits;
	}
	/* A piece that a crash has left without its head may start just there. */
	vector_for_each(name, &names)
		end_ns += name->start_ns == end_ns;
	piece_free(&last);
	vector_free(&names);
	return end_ns;
}

int store_directory_create(const struct store_directory *directory, const char *name)
{
	int fd = openat(directory->fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return -1;
	fchmod(fd, directory->file_mode);
	fsync(directory->fd);
	return fd;
}
