/* Interns the objects of waits. */
#include "table/wait_object.h"

#include <string.h>

#include "base/buffer.h"

static void append_name(struct buffer *key, const char *name)
{
	buffer_puts(key, name ? name : "");
	buffer_repeat(key, '\0', 1);
}

static const char *next_name(const char *name)
{
	return name + strlen(name) + 1;
}

struct wait_object *wait_object_intern(struct wait_object_table *table,
				       const struct wait_object *like)
{
	uint8_t numbers[] = { like->type, like->use, like->flags };
	scoped_buffer struct buffer key = { 0 };
	bool is_new;

	append_name(&key, like->name);
	append_name(&key, like->client);
	append_name(&key, like->mount);
	append_name(&key, like->device);
	buffer_append(&key, numbers, sizeof(numbers));

	struct wait_object *object =
		map_obtain(&table->objects, key.bytes, key.size, sizeof(*object), &is_new);

	if (is_new) {
		*object = (struct wait_object){ .name = map_key(object),
						.type = like->type,
						.use = like->use,
						.flags = like->flags,
						.table = table };
		object->client = next_name(object->name);
		object->mount = next_name(object->client);
		object->device = next_name(object->mount);
	}
	return wait_object_hold(object);
}

struct wait_object *wait_object_hold(struct wait_object *object)
{
	if (object)
		object->references++;
	return object;
}

void wait_object_release(struct wait_object *object)
{
	if (object && !--object->references)
		map_remove(&object->table->objects, object);
}

void wait_object_assign(struct wait_object **slot, struct wait_object *object)
{
	wait_object_hold(object);
	wait_object_release(*slot);
	*slot = object;
}

uint64_t wait_object_identity(const struct wait_object *object)
{
	return object ? hash_bytes(object->name, strlen(object->name), object->use) : 0;
}

uint64_t wait_object_end_identity(const struct wait_object *object)
{
	if (object && (object->flags & OBJECT_ON_FUSE) && object->mount[0] &&
	    !wait_object_is_lock(object))
		return hash_bytes(object->mount, strlen(object->mount), 0);
	return wait_object_identity(object);
}
