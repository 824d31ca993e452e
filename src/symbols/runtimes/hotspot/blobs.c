/* Finds blobs, and decodes their debug information. */
#include "symbols/runtimes/hotspot/blobs.h"

#include "symbols/runtimes/hotspot/methods.h"

#define PART_LIMIT (4 << 20)
#define NAME_LIMIT 256
#define FREE_SEGMENT 0xff
#define HOP_LIMIT 4096
#define HINT_SHIFT 6 /* no segment is smaller */
#define HINT_LIMIT 65536
#define INLINE_DEPTH_LIMIT 128
#define SCOPE_ENTRY_BYTES 96 /* what the map takes for each */

struct pc_desc {
	int32_t pc_offset;
	uint32_t scope; /* an offset in the scopes; or 0 */
	uint32_t objects, flags;
};

static bool read_part(struct hotspot *hotspot, uint64_t start, uint64_t end, struct buffer *part)
{
	return remote_append(&hotspot->base.remote, start, end - start, PART_LIMIT, part);
}

/* What the blob has at that offset, as an offset from `base`. */
static uint64_t offset_from(struct hotspot *hotspot, const struct blob *blob, uint64_t base,
			    uint64_t field)
{
	return base + remote_u32(&hotspot->base.remote, blob->start + field);
}

/* Until 21, all of it is inside the blob. */
static bool read_inner_parts(struct hotspot *hotspot, struct blob *blob)
{
	const struct vm_structs *vm = &hotspot->vm;
	struct remote *remote = &hotspot->base.remote;
	uint64_t start = blob->start, scopes = remote_u64(remote, start + vm->nmethod_scopes);
	uint64_t pcs = offset_from(hotspot, blob, start, vm->nmethod_pcs);

	blob->frame_complete =
		offset_from(hotspot, blob, blob->code_start, vm->blob_frame_complete);
	blob->deopt_handlers[0] = remote_u64(remote, start + vm->nmethod_deopt_handler);
	blob->deopt_handlers[1] = remote_u64(remote, start + vm->nmethod_deopt_mh_handler);
	return read_part(hotspot, offset_from(hotspot, blob, start, vm->nmethod_metadata), scopes,
			 &blob->metadata) &&
	       read_part(hotspot, scopes, pcs, &blob->scopes) &&
	       read_part(hotspot, pcs, offset_from(hotspot, blob, start, vm->nmethod_dependencies),
			 &blob->pcs);
}

static bool read_outer_parts(struct hotspot *hotspot, struct blob *blob)
{
	const struct vm_structs *vm = &hotspot->vm;
	struct remote *remote = &hotspot->base.remote;
	uint64_t start = blob->start;
	uint64_t mutable = remote_u64(remote, start + vm->blob_mutable_data);
	uint64_t immutable = remote_u64(remote, start + vm->nmethod_immutable_data);
	uint64_t scopes = offset_from(hotspot, blob, immutable, vm->nmethod_scopes);

	blob->frame_complete =
		blob->code_start + remote_u16(remote, start + vm->blob_frame_complete);
	blob->deopt_handlers[0] = offset_from(hotspot, blob, start, vm->nmethod_deopt_handler);
	blob->deopt_handlers[1] = offset_from(hotspot, blob, start, vm->nmethod_deopt_mh_handler);
	return read_part(hotspot, offset_from(hotspot, blob, mutable, vm->blob_relocation_size),
			 offset_from(hotspot, blob, mutable, vm->blob_mutable_size),
			 &blob->metadata) &&
	       read_part(hotspot, offset_from(hotspot, blob, immutable, vm->nmethod_pcs), scopes,
			 &blob->pcs) &&
	       read_part(hotspot, scopes,
			 offset_from(hotspot, blob, immutable, vm->nmethod_immutable_size),
			 &blob->scopes);
}

static int64_t read_blob(void *context, const uint64_t *key, void *entry)
{
	struct hotspot *hotspot = context;
	const struct vm_structs *vm = &hotspot->vm;
	struct remote *remote = &hotspot->base.remote;
	struct blob *blob = entry;
	uint64_t start = blob->start = key[0];

	uint64_t block = start - vm->heap_block_bytes;

	if (!(uint8_t)read_witness(&blob->cached, remote, block + vm->heap_block_used) ||
	    !remote_append_text(remote, read_witness(&blob->cached, remote, start + vm->blob_name),
				NAME_LIMIT, &blob->name))
		return -1;
	blob->end = offset_from(hotspot, blob, start, vm->blob_size);
	blob->code_start = vm->blob_code_offset
				   ? offset_from(hotspot, blob, start, vm->blob_code_offset)
				   : remote_u64(remote, start + vm->blob_code);

	int32_t frame_words = (int32_t)remote_u32(remote, start + vm->blob_frame_words);

	blob->frame_bytes = (uint64_t)MAX(frame_words, 0) * sizeof(uint64_t);
	if (!ends_with(buffer_text(&blob->name), "nmethod"))
		return (int64_t)blob->name.capacity;

	/* No two compilations have one id. The four bytes before it never change. */
	read_witness(&blob->cached, remote, start + vm->nmethod_compile_id - sizeof(uint32_t));
	blob->method = remote_u64(remote, start + vm->nmethod_method);
	blob->original_pc_offset = remote_u32(remote, start + vm->nmethod_original_pc);
	if (!blob->method ||
	    !read_part(hotspot, blob->code_start,
		       offset_from(hotspot, blob, start, vm->blob_data_offset), &blob->code) ||
	    !(vm->nmethod_immutable_data ? read_outer_parts(hotspot, blob)
					 : read_inner_parts(hotspot, blob)))
		return -1;
	blob->reading = hotspot_end_reading(hotspot);
	return (int64_t)(blob->code.capacity + blob->pcs.capacity + blob->scopes.capacity +
			 blob->metadata.capacity);
}

static void free_blob(void *entry)
{
	struct blob *blob = entry;

	buffer_free(&blob->name);
	buffer_free(&blob->code);
	buffer_free(&blob->pcs);
	buffer_free(&blob->scopes);
	buffer_free(&blob->metadata);
	map_for_each(struct buffer, frames, &blob->named_scopes)
		buffer_free(frames);
	map_clear(&blob->named_scopes);
}

const struct object_type blob_type = { .size = sizeof(struct blob),
				       .read = read_blob,
				       .free = free_blob };

static const struct code_heap *heap_at(const struct hotspot *hotspot, uint64_t address)
{
	for (const struct code_heap *heap = hotspot->vm.heaps;
	     heap < hotspot->vm.heaps + CODE_HEAP_LIMIT; heap++) {
		if (heap->start <= address && address < heap->end)
			return heap;
	}
	return NULL;
}

bool hotspot_has_code_at(const struct hotspot *hotspot, uint64_t address)
{
	return heap_at(hotspot, address);
}

/* 0 if the address is in none. */
static uint64_t find_blob_start(struct hotspot *hotspot, const struct code_heap *heap,
				uint64_t address)
{
	uint64_t segment = (address - heap->start) >> heap->segment_shift;

	for (size_t hops = 0; hops < HOP_LIMIT; hops++) {
		uint8_t back = FREE_SEGMENT;

		if (!remote_read(&hotspot->base.remote, heap->segment_map + segment, &back, 1) ||
		    back == FREE_SEGMENT || back > segment)
			return 0;
		if (!back)
			return heap->start + (segment << heap->segment_shift) +
			       hotspot->vm.heap_block_bytes;
		segment -= back;
	}
	return 0;
}

static struct blob *blob_if_it_holds(struct hotspot *hotspot, uint64_t start, uint64_t address)
{
	struct blob *blob =
		start ? object_cache_get(&hotspot->blobs, &blob_type, &hotspot->base.remote,
					 hotspot, (uint64_t[]){ start, 0 })
		      : NULL;

	return blob && blob->code_start <= address && address < blob->end ? blob : NULL;
}

struct blob *hotspot_blob_at(struct hotspot *hotspot, uint64_t address)
{
	const struct code_heap *heap = heap_at(hotspot, address);
	uint64_t range = address >> HINT_SHIFT;

	if (!heap)
		return NULL;
	if (hotspot->blob_hints.count == HINT_LIMIT)
		map_clear(&hotspot->blob_hints);

	uint64_t *start =
		map_obtain(&hotspot->blob_hints, &range, sizeof(range), sizeof(*start), NULL);

	/* Freed blocks are joined, and the header of one may live on inside a later blob. */
	if (*start && object_cache_has(&hotspot->blobs, &blob_type, &hotspot->base.remote,
				       (uint64_t[]){ *start, 0 })) {
		struct blob *blob = blob_if_it_holds(hotspot, *start, address);

		if (blob)
			return blob;
	}
	*start = find_blob_start(hotspot, heap, address);
	return blob_if_it_holds(hotspot, *start, address);
}

/* The first at or after the address. They are in order, and the last is at no address. */
static struct pc_desc find_pc_desc(const struct blob *blob, uint64_t address)
{
	const struct pc_desc *descs = (const void *)blob->pcs.bytes;
	size_t count = blob->pcs.size / sizeof(*descs), low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (descs[middle].pc_offset < (int64_t)(address - blob->code_start))
			low = middle + 1;
		else
			high = middle;
	}
	return low < count ? descs[low] : (struct pc_desc){ .pc_offset = -1 };
}

bool blob_has_call_site(const struct blob *blob, uint64_t address)
{
	if (!blob->method)
		return false;
	/* The wrapper of a native method has no PcDesc. */
	return !blob->scopes.size || address == blob->deopt_handlers[0] ||
	       address == blob->deopt_handlers[1] ||
	       find_pc_desc(blob, address).pc_offset == (int64_t)(address - blob->code_start);
}

/* The method is read even so, for the samples to come. */
static bool pack_method(struct hotspot *hotspot, const struct blob *blob, uint64_t address,
			int32_t index, bool is_inlined, struct buffer *packed)
{
	const struct method *method = hotspot_method(hotspot, address);

	return method_pack(hotspot, hotspot_trusts(hotspot, blob->reading) ? method : NULL, index,
			   is_inlined, packed);
}

static bool pack_scope(struct hotspot *hotspot, const struct blob *blob, uint32_t scope,
		       struct buffer *packed)
{
	struct cursor metadata = cursor_over(blob->metadata.bytes, blob->metadata.size);
	bool has_names = true;

	if (!scope)
		return pack_method(hotspot, blob, blob->method, NO_BYTECODE, false, packed);
	for (int depth = 0; scope && depth < INLINE_DEPTH_LIMIT; depth++) {
		struct cursor stream = cursor_over(blob->scopes.bytes, blob->scopes.size);

		cursor_take(&stream, scope);

		/* A caller's scope is written before those that are inlined in it. */
		uint32_t callee = scope;

		scope = vm_read_number(&hotspot->vm, &stream);

		/* Both are stored with 1 added. */
		uint64_t method = vm_read_number(&hotspot->vm, &stream) - 1;
		int32_t index = (int32_t)(vm_read_number(&hotspot->vm, &stream) - 1);

		if (stream.overrun || scope >= callee)
			return false;
		has_names &= pack_method(
			hotspot, blob,
			cursor_peek(&metadata, method * sizeof(uint64_t), sizeof(uint64_t)), index,
			scope, packed);
	}
	return has_names && !scope;
}

bool blob_pack(struct hotspot *hotspot, struct blob *blob, uint64_t address, struct buffer *packed)
{
	uint32_t scope = address < blob->frame_complete ? 0 : find_pc_desc(blob, address).scope;
	struct buffer *frames = map_find(&blob->named_scopes, &scope, sizeof(scope));
	size_t from = packed->size;

	if (frames && hotspot_trusts(hotspot, blob->reading)) {
		buffer_append(packed, frames->bytes, frames->size);
		return true;
	}
	if (!pack_scope(hotspot, blob, scope, packed))
		return false;
	if (object_cache_is_full(&hotspot->blobs))
		return true;
	frames = map_obtain(&blob->named_scopes, &scope, sizeof(scope), sizeof(*frames), NULL);
	buffer_append(frames, packed->bytes + from, packed->size - from);
	object_cache_charge(&hotspot->blobs, &blob->cached, SCOPE_ENTRY_BYTES + frames->capacity);
	return true;
}
