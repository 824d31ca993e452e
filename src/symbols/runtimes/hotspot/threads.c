/*
 * Finds who holds what each Java thread waits for. A thread names the monitor that it is entering,
 * and that names its owner. One that is parked names a *blocker*, and if that is a lock of
 * java.util.concurrent, its first field is the owner's java.lang.Thread.
 */
#include "symbols/runtimes/hotspot/methods.h"

#define THREAD_LIMIT 32768
#define MONITOR_LIMIT 256 /* whose owners are sought in one inspection */
#define ANONYMOUS_OWNER 1 /* it locked the object before that had a monitor */
#define LOCK_STACK_DEPTH 8
#define ARRAY_DATA 4
#define FIELDS_LIMIT 65536
#define FIELD_SLOTS 6

enum field_flag {
	FIELD_HAS_VALUE = 1 << 0,
	FIELD_IS_GENERIC = 1 << 2,
	FIELD_IS_CONTENDED = 1 << 4,
};

/* Each array has a word for each thread. */
struct threads {
	struct hotspot *hotspot;
	size_t count;
	uint64_t *addresses, *objects;
	uint64_t *owner_ids, *stack_bases, *stack_sizes; /* NULL until a monitor is awaited */
};

static bool is_named(struct hotspot *hotspot, uint64_t pool, uint32_t index, const char *name)
{
	scoped_buffer struct buffer text = { 0 };

	return hotspot_read_constant(hotspot, pool, index, &text) && !strcmp(text.bytes, name);
}

/* In 17, each field has six slots of two bytes. The last two have its offset, above two flags. */
static uint32_t find_in_slots(struct hotspot *hotspot, uint64_t class, uint64_t pool,
			      const char *name)
{
	struct remote *remote = &hotspot->base.remote;
	uint64_t fields = remote_u64(remote, class + hotspot->vm.class_fields) + ARRAY_DATA;
	uint16_t count = remote_u16(remote, class + hotspot->vm.class_field_count),
		 slots[FIELD_SLOTS];

	for (uint64_t i = 0; i < count; i++) {
		remote_read(remote, fields + i * sizeof(slots), slots, sizeof(slots));
		if (is_named(hotspot, pool, slots[1], name))
			return ((uint32_t)slots[5] << 16 | slots[4]) >> 2;
	}
	return 0;
}

static uint32_t find_in_stream(struct hotspot *hotspot, uint64_t class, uint64_t pool,
			       const char *name)
{
	const struct vm_structs *vm = &hotspot->vm;
	struct remote *remote = &hotspot->base.remote;
	uint64_t array = remote_u64(remote, class + vm->class_field_stream);
	scoped_buffer struct buffer bytes = { 0 };

	remote_append(remote, array + ARRAY_DATA, remote_u32(remote, array), FIELDS_LIMIT, &bytes);

	struct cursor stream = cursor_over(bytes.bytes, bytes.size);
	uint32_t count = vm_read_number(vm, &stream);

	vm_read_number(vm, &stream); /* how many fields the JVM has added */
	for (uint32_t i = 0; i < count && !stream.overrun; i++) {
		enum {
			NAME,
			SIGNATURE,
			OFFSET,
			ACCESS,
			FLAGS,
			PARTS
		};
		uint32_t field[PARTS];

		for (size_t part = 0; part < PARTS; part++)
			field[part] = vm_read_number(vm, &stream);
		if (is_named(hotspot, pool, field[NAME], name))
			return field[OFFSET];
		for (uint32_t extras = field[FLAGS] &
				       (FIELD_HAS_VALUE | FIELD_IS_GENERIC | FIELD_IS_CONTENDED);
		     extras; extras &= extras - 1)
			vm_read_number(vm, &stream);
	}
	return 0;
}

static struct object_layout read_object_layout(struct hotspot *hotspot)
{
	const struct vm_structs *vm = &hotspot->vm;
	struct remote *remote = &hotspot->base.remote;
	uint64_t class = remote_u64(remote, vm->thread_class_at);
	uint64_t pool = remote_u64(remote, class + vm->class_pool);
	struct object_layout layout = { .is_compressed =
						vm_flag_is_set(vm, remote, "UseCompressedOops"),
					.base = remote_u64(remote, vm->oop_base_at),
					.shift = remote_u32(remote, vm->oop_shift_at) % 32,
					.first_field = 16 };

	if (vm_flag_is_set(vm, remote, "UseCompactObjectHeaders"))
		layout.first_field = 8;
	else if (layout.is_compressed && vm_flag_is_set(vm, remote, "UseCompressedClassPointers"))
		layout.first_field = 12;
	layout.park_blocker = vm->class_field_stream
				      ? find_in_stream(hotspot, class, pool, "parkBlocker")
				      : find_in_slots(hotspot, class, pool, "parkBlocker");
	return layout;
}

/* The word at an offset from each pointer, or 0 for a null one. The caller frees them. */
static uint64_t *follow_all(const struct threads *threads, const uint64_t *pointers,
			    uint64_t offset)
{
	uint64_t *words = must_zalloc(threads->count * sizeof(*words));
	scoped_free uint64_t *addresses = must_zalloc(threads->count * sizeof(*addresses));
	scoped_free uint64_t *found = must_zalloc(threads->count * sizeof(*found));
	size_t count = 0;

	for (size_t i = 0; i < threads->count; i++) {
		if (pointers[i])
			addresses[count++] = pointers[i] + offset;
	}
	remote_gather(&threads->hotspot->base.remote, addresses, count, sizeof(*found), found);
	for (size_t i = threads->count; i--;) {
		if (pointers[i])
			words[i] = found[--count];
	}
	return words;
}

/* The same for a field of Java objects. */
static uint64_t *follow_references(const struct threads *threads, const uint64_t *objects,
				   uint64_t offset)
{
	const struct object_layout *layout = &threads->hotspot->objects;
	uint64_t *words = follow_all(threads, objects, offset);

	for (size_t i = 0; layout->is_compressed && i < threads->count; i++) {
		uint64_t narrow = (uint32_t)words[i];

		words[i] = narrow ? layout->base + (narrow << layout->shift) : 0;
	}
	return words;
}

static bool has_on_lock_stack(const struct threads *threads, size_t index, uint64_t object)
{
	const struct vm_structs *vm = &threads->hotspot->vm;
	struct remote *remote = &threads->hotspot->base.remote;
	uint64_t thread = threads->addresses[index];
	uint64_t first = vm->thread_lock_stack + vm->lock_stack_objects;
	/* Its top is an offset in the thread. */
	uint64_t top = remote_u32(remote, thread + vm->thread_lock_stack);

	for (uint64_t at = first; at < MIN(top, first + LOCK_STACK_DEPTH * sizeof(uint64_t));
	     at += sizeof(uint64_t)) {
		if (remote_u64(remote, thread + at) == object)
			return true;
	}
	return false;
}

/* Before 25 a monitor has its owner's address, or one in its stack. From 25 it has a number. */
static bool owns_monitor(const struct threads *threads, size_t index, uint64_t monitor,
			 uint64_t owner)
{
	const struct vm_structs *vm = &threads->hotspot->vm;
	struct remote *remote = &threads->hotspot->base.remote;

	if (owner == ANONYMOUS_OWNER && vm->thread_lock_stack)
		return has_on_lock_stack(
			threads, index,
			remote_u64(remote, remote_u64(remote, monitor + vm->monitor_object)));
	if (vm->thread_owner_id)
		return owner == threads->owner_ids[index];
	return owner == threads->addresses[index] ||
	       threads->stack_bases[index] - owner < threads->stack_sizes[index];
}

static uint32_t tid_of(const struct threads *threads, size_t index)
{
	const struct vm_structs *vm = &threads->hotspot->vm;
	struct remote *remote = &threads->hotspot->base.remote;
	uint64_t os_thread = remote_u64(remote, threads->addresses[index] + vm->thread_os_thread);

	return remote_u32(remote, os_thread + vm->os_thread_tid);
}

static bool report_owner(const struct threads *threads, size_t waiter, size_t owner)
{
	if (owner == threads->count || owner == waiter)
		return false;
	runtime_report(&threads->hotspot->base,
		       (struct runtime_report){ .kind = REPORT_LOCK_OWNER,
						.tid = tid_of(threads, waiter),
						.owner = tid_of(threads, owner) });
	return true;
}

static bool report_monitors(struct threads *threads)
{
	const struct vm_structs *vm = &threads->hotspot->vm;
	scoped_free uint64_t *monitors =
		follow_all(threads, threads->addresses, vm->thread_pending_monitor);
	scoped_free uint64_t *owners = follow_all(threads, monitors, vm->monitor_owner);
	struct map known = { 0 }; /* from a monitor to its owner's index */
	bool has_waiter = false;

	for (size_t i = 0; i < threads->count; i++) {
		bool is_new;

		if (!owners[i] || known.count > MONITOR_LIMIT)
			continue;
		if (!threads->stack_bases) {
			threads->owner_ids =
				follow_all(threads, threads->addresses, vm->thread_owner_id);
			threads->stack_bases =
				follow_all(threads, threads->addresses, vm->thread_stack_base);
			threads->stack_sizes =
				follow_all(threads, threads->addresses, vm->thread_stack_size);
		}

		size_t *owner = map_obtain(&known, &monitors[i], sizeof(*monitors), sizeof(*owner),
					   &is_new);

		while (is_new && *owner < threads->count &&
		       !owns_monitor(threads, *owner, monitors[i], owners[i]))
			++*owner;
		has_waiter |= report_owner(threads, i, *owner);
	}
	map_clear(&known);
	return has_waiter;
}

/* If the collector moves the objects meanwhile, no owner matches. */
static bool report_blockers(struct threads *threads)
{
	struct hotspot *hotspot = threads->hotspot;
	scoped_free uint64_t *handles =
		follow_all(threads, threads->addresses, hotspot->vm.thread_object);
	struct map indexes = { 0 }; /* by java.lang.Thread */
	bool has_waiter = false;

	threads->objects = follow_all(threads, handles, 0);

	scoped_free uint64_t *blockers =
		follow_references(threads, threads->objects, hotspot->objects.park_blocker);
	scoped_free uint64_t *owners =
		follow_references(threads, blockers, hotspot->objects.first_field);

	for (size_t i = 0; i < threads->count; i++)
		*(size_t *)map_obtain(&indexes, &threads->objects[i], sizeof(uint64_t),
				      sizeof(size_t), NULL) = i;
	for (size_t i = 0; i < threads->count; i++) {
		const size_t *owner =
			owners[i] ? map_find(&indexes, &owners[i], sizeof(*owners)) : NULL;

		has_waiter |= owner && report_owner(threads, i, *owner);
	}
	map_clear(&indexes);
	return has_waiter;
}

bool hotspot_inspect(struct runtime *runtime)
{
	struct hotspot *hotspot = (struct hotspot *)runtime;
	const struct vm_structs *vm = &hotspot->vm;
	struct remote *remote = &runtime->remote;
	scoped_buffer struct buffer addresses = { 0 };

	if (!hotspot_is_ready(hotspot))
		return false;
	if (!hotspot->objects.first_field)
		hotspot->objects = read_object_layout(hotspot);

	uint64_t list = remote_u64(remote, vm->thread_list_at);

	remote_append(remote, remote_u64(remote, list + vm->list_threads),
		      remote_u32(remote, list + vm->list_length) * sizeof(uint64_t),
		      THREAD_LIMIT * sizeof(uint64_t), &addresses);

	struct threads threads = { .hotspot = hotspot,
				   .count = addresses.size / sizeof(uint64_t),
				   .addresses = (void *)addresses.bytes };
	bool has_waiter = report_monitors(&threads);

	has_waiter |= hotspot->objects.park_blocker && report_blockers(&threads);
	free(threads.objects);
	free(threads.owner_ids);
	free(threads.stack_bases);
	free(threads.stack_sizes);
	return has_waiter;
}
