/* Turns object records into objects. */
#include "collect/surroundings/object_names.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

#define DISK_NAME_SIZE 32
#define DISK_LIMIT 4096
#define UNIX_NAME_SIZE 108

const char *object_names_disk(struct object_names *names, uint32_t device)
{
	bool is_new;

	if (names->disks.count >= DISK_LIMIT)
		map_clear(&names->disks);

	char *name = map_obtain(&names->disks, &device, sizeof(device), DISK_NAME_SIZE, &is_new);

	if (!is_new)
		return name;

	scoped_free char *link = must_asprintf("/sys/dev/block/%" PRIu32 ":%" PRIu32,
					       device >> MINOR_BITS, minor_of(device));
	scoped_free char *partition = must_asprintf("%s/partition", link);
	scoped_free char *disk = must_asprintf("%s%s", link, access(partition, F_OK) ? "" : "/..");
	scoped_free char *directory = realpath(disk, NULL);

	if (directory)
		copy_name(name, base_name(directory), DISK_NAME_SIZE);
	return name;
}

void object_names_clear(struct object_names *names)
{
	map_clear(&names->disks);
}

/* Appends the components that come at or after `first`, which are the outer ones. */
static void append_path(struct buffer *out, const struct object_record *record, size_t first)
{
	size_t end = MIN(record->path_size, sizeof(record->path));

	if (!record->path_is_whole)
		buffer_puts(out, "...");
	if (end <= first)
		buffer_puts(out, "/");
	while (end > first) {
		const char *before = memrchr(record->path + first, '\0', end - 1 - first);
		size_t start = before ? (size_t)(before + 1 - record->path) : first;

		buffer_printf(out, "/%.*s", (int)(end - 1 - start), record->path + start);
		end = start;
	}
}

static void append_address(struct buffer *out, const struct socket_address *address, bool is_ipv6)
{
	struct in6_addr bytes;
	char text[INET6_ADDRSTRLEN];

	memcpy(&bytes, address->bytes, sizeof(bytes));
	if (!is_ipv6)
		buffer_puts(out, inet_ntop(AF_INET, &bytes, text, sizeof(text)));
	else if (IN6_IS_ADDR_V4MAPPED(&bytes))
		buffer_puts(out, inet_ntop(AF_INET, &bytes.s6_addr[12], text, sizeof(text)));
	else
		buffer_printf(out, "[%s]", inet_ntop(AF_INET6, &bytes, text, sizeof(text)));
	buffer_printf(out, ":%" PRIu16, address->port);
}

static void name_connection(const struct object_record *record, struct buffer *name,
			    struct buffer *client)
{
	bool serves = record->is_accepted || !record->remote.port;

	buffer_puts(name, record->type == OBJECT_TCP ? "tcp " : "udp ");
	append_address(name, serves ? &record->local : &record->remote, record->is_ipv6);
	if (record->remote.port && record->local.port)
		append_address(client, serves ? &record->remote : &record->local, record->is_ipv6);
}

/* An abstract name begins with a NUL, which ss and others show as @. */
static void name_unix_socket(const struct object_record *record, struct buffer *name)
{
	int size = MIN(record->path_size, UNIX_NAME_SIZE);

	if (!size)
		buffer_printf(name, "socket:[%" PRIu64 "]", record->inode);
	else if (record->path[0])
		buffer_printf(name, "unix %.*s", size, record->path);
	else
		buffer_printf(name, "unix @%.*s", size - 1, record->path + 1);
}

struct wait_object *object_names_intern(struct object_names *names,
					const struct object_record *record)
{
	struct wait_object object = { .type = record->type,
				      .use = record->use,
				      .flags = record->flags };
	scoped_buffer struct buffer name = { 0 };
	scoped_buffer struct buffer client = { 0 };
	scoped_buffer struct buffer mount = { 0 };

	if (record->type == OBJECT_TCP || record->type == OBJECT_UDP)
		name_connection(record, &name, &client);
	else if (record->type == OBJECT_UNIX)
		name_unix_socket(record, &name);
	else if (record->type == OBJECT_ANONYMOUS_MEMORY)
		buffer_puts(&name, "[anon]");
	else if (record->type == OBJECT_SEMAPHORE)
		buffer_printf(&name, "semaphore %" PRIu64, record->inode);
	else if (record->type == OBJECT_PIPE && record->path_size <= 1)
		buffer_printf(&name, "pipe:[%" PRIu64 "]", record->inode);
	else
		append_path(&name, record, 0);
	if (record->type == OBJECT_FILE) {
		if (record->path_is_whole)
			append_path(&mount, record, record->below_mount);
		object.device = object_names_disk(names, record->device);
	}
	object.name = buffer_text(&name);
	object.client = buffer_text(&client);
	object.mount = buffer_text(&mount);
	return wait_object_intern(names->objects, &object);
}
