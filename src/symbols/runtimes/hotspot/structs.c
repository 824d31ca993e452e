/* Reads gHotSpotVMStructs and gHotSpotVMTypes. */
#include "symbols/runtimes/hotspot/structs.h"

#define ENTRY_LIMIT 4096
#define NAME_LIMIT 256
#define ARRAY_ITEMS 8 /* in a GrowableArray, which begins with its length */

struct field_entry {
	uint64_t type_name, name, declared_type, is_static, offset, address;
};

struct type_entry {
	uint64_t name, parent_name, flags[2], size;
};

#define AT(member) offsetof(struct vm_structs, member)

/* A member is listed once for each name that it has had. A type's name alone gives its size. */
static const struct {
	const char *name;
	size_t member;
} wanted[] = {
	{ "CodeBlob::_name", AT(blob_name) },
	{ "CodeBlob::_size", AT(blob_size) },
	{ "CodeBlob::_frame_size", AT(blob_frame_words) },
	{ "CodeBlob::_frame_complete_offset", AT(blob_frame_complete) },
	{ "CodeBlob::_code_begin", AT(blob_code) },
	{ "CodeBlob::_code_offset", AT(blob_code_offset) },
	{ "CodeBlob::_data_offset", AT(blob_data_offset) },
	{ "CodeBlob::_mutable_data", AT(blob_mutable_data) },
	{ "CodeBlob::_mutable_data_size", AT(blob_mutable_size) },
	{ "CodeBlob::_relocation_size", AT(blob_relocation_size) },
	{ "CompiledMethod::_method", AT(nmethod_method) },
	{ "nmethod::_method", AT(nmethod_method) },
	{ "nmethod::_compile_id", AT(nmethod_compile_id) },
	{ "nmethod::_orig_pc_offset", AT(nmethod_original_pc) },
	{ "CompiledMethod::_deopt_handler_begin", AT(nmethod_deopt_handler) },
	{ "nmethod::_deopt_handler_offset", AT(nmethod_deopt_handler) },
	{ "CompiledMethod::_deopt_mh_handler_begin", AT(nmethod_deopt_mh_handler) },
	{ "nmethod::_deopt_mh_handler_offset", AT(nmethod_deopt_mh_handler) },
	{ "nmethod::_metadata_offset", AT(nmethod_metadata) },
	{ "CompiledMethod::_scopes_data_begin", AT(nmethod_scopes) },
	{ "nmethod::_scopes_data_offset", AT(nmethod_scopes) },
	{ "nmethod::_scopes_pcs_offset", AT(nmethod_pcs) },
	{ "nmethod::_dependencies_offset", AT(nmethod_dependencies) },
	{ "nmethod::_immutable_data", AT(nmethod_immutable_data) },
	{ "nmethod::_immutable_data_size", AT(nmethod_immutable_size) },
	{ "CodeHeap::_memory", AT(heap_memory) },
	{ "CodeHeap::_segmap", AT(heap_segment_map) },
	{ "CodeHeap::_log2_segment_size", AT(heap_segment_shift) },
	{ "HeapBlock::Header::_used", AT(heap_block_used) },
	{ "VirtualSpace::_low", AT(space_start) },
	{ "VirtualSpace::_high_boundary", AT(space_end) },
	{ "StubQueue::_stub_buffer", AT(stubs_start) },
	{ "StubQueue::_buffer_limit", AT(stubs_size) },
	{ "Method::_constMethod", AT(method_const) },
	{ "ConstMethod::_constants", AT(const_pool) },
	{ "ConstMethod::_constMethod_size", AT(const_size) },
	{ "ConstMethod::_flags", AT(const_flags) },
	{ "ConstMethod::_flags._flags", AT(const_flags) },
	{ "ConstMethod::_code_size", AT(const_code_size) },
	{ "ConstMethod::_name_index", AT(const_name) },
	{ "ConstantPool::_pool_holder", AT(pool_holder) },
	{ "ConstantPool::_source_file_name_index", AT(pool_source_file) },
	{ "Klass::_name", AT(class_name) },
	{ "InstanceKlass::_constants", AT(class_pool) },
	{ "InstanceKlass::_fields", AT(class_fields) },
	{ "InstanceKlass::_java_fields_count", AT(class_field_count) },
	{ "InstanceKlass::_fieldinfo_stream", AT(class_field_stream) },
	{ "Symbol::_length", AT(symbol_length) },
	{ "Symbol::_body", AT(symbol_text) },
	{ "JVMFlag::_name", AT(flag_name) },
	{ "JVMFlag::_addr", AT(flag_value) },
	{ "ThreadsList::_length", AT(list_length) },
	{ "ThreadsList::_threads", AT(list_threads) },
	{ "OSThread::_thread_id", AT(os_thread_tid) },
	{ "JavaThread::_threadObj", AT(thread_object) },
	{ "JavaThread::_osthread", AT(thread_os_thread) },
	{ "Thread::_osthread", AT(thread_os_thread) },
	{ "JavaThread::_current_pending_monitor", AT(thread_pending_monitor) },
	{ "JavaThread::_monitor_owner_id", AT(thread_owner_id) },
	{ "JavaThread::_stack_base", AT(thread_stack_base) },
	{ "JavaThread::_stack_size", AT(thread_stack_size) },
	{ "JavaThread::_lock_stack", AT(thread_lock_stack) },
	{ "LockStack::_base[0]", AT(lock_stack_objects) },
	{ "ObjectMonitor::_owner", AT(monitor_owner) },
	{ "ObjectMonitor::_object", AT(monitor_object) },
	{ "CollectedHeap::_total_collections", AT(heap_collections) },
	{ "ConstMethod", AT(const_bytes) },
	{ "ConstantPool", AT(pool_bytes) },
	{ "HeapBlock", AT(heap_block_bytes) },
	{ "JVMFlag", AT(flag_bytes) },
	{ "Abstract_VM_Version::_vm_major_version", AT(version_at) },
	{ "Universe::_collectedHeap", AT(heap_at) },
	{ "CodeCache::_heaps", AT(heaps_at) },
	{ "AbstractInterpreter::_code", AT(interpreter_at) },
	{ "StubRoutines::_call_stub_return_address", AT(call_stub_return_at) },
	{ "ThreadsSMRSupport::_java_thread_list", AT(thread_list_at) },
	{ "vmClasses::_klasses[static_cast<int>(vmClassID::Thread_klass_knum)]",
	  AT(thread_class_at) },
	{ "CompressedOops::_narrow_oop._base", AT(oop_base_at) },
	{ "CompressedOops::_base", AT(oop_base_at) },
	{ "CompressedOops::_narrow_oop._shift", AT(oop_shift_at) },
	{ "CompressedOops::_shift", AT(oop_shift_at) },
	{ "JVMFlag::flags", AT(flags_at) },
	{ "JVMFlag::numFlags", AT(flag_count_at) },
};

struct runtime_file *hotspot_load(const struct elf_contents *file)
{
	uint64_t structs = elf_find_export(file, "gHotSpotVMStructs").address;

	if (!structs)
		return NULL;

	struct hotspot_file *hotspot = must_zalloc(sizeof(*hotspot));

	hotspot->structs = structs;
	hotspot->types = elf_find_export(file, "gHotSpotVMTypes").address;
	return &hotspot->base;
}

static void keep_if_wanted(struct vm_structs *vm, const char *name, uint64_t value)
{
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
		if (!strcmp(name, wanted[i].name))
			memcpy((uint8_t *)vm + wanted[i].member, &value, sizeof(value));
	}
}

static void read_fields(struct vm_structs *vm, struct remote *remote, uint64_t table)
{
	scoped_buffer struct buffer name = { 0 };
	struct field_entry entry;

	for (size_t i = 0; i < ENTRY_LIMIT; i++) {
		buffer_truncate(&name, 0);
		if (!remote_read(remote, table + i * sizeof(entry), &entry, sizeof(entry)) ||
		    !remote_append_text(remote, entry.type_name, NAME_LIMIT, &name))
			return;
		buffer_puts(&name, "::");
		remote_append_text(remote, entry.name, NAME_LIMIT, &name);
		keep_if_wanted(vm, name.bytes,
			       (uint32_t)entry.is_static ? entry.address : entry.offset);
	}
}

static void read_types(struct vm_structs *vm, struct remote *remote, uint64_t table)
{
	scoped_buffer struct buffer name = { 0 };
	struct type_entry entry;

	for (size_t i = 0; i < ENTRY_LIMIT; i++) {
		buffer_truncate(&name, 0);
		if (!remote_read(remote, table + i * sizeof(entry), &entry, sizeof(entry)) ||
		    !remote_append_text(remote, entry.name, NAME_LIMIT, &name))
			return;
		keep_if_wanted(vm, buffer_text(&name), entry.size);
	}
}

static void read_code_heaps(struct vm_structs *vm, struct remote *remote)
{
	uint64_t array = remote_u64(remote, vm->heaps_at);
	uint64_t items = remote_u64(remote, array + ARRAY_ITEMS);
	uint32_t count = remote_u32(remote, array);

	for (uint32_t i = 0; i < MIN(count, CODE_HEAP_LIMIT); i++) {
		uint64_t heap = remote_u64(remote, items + i * sizeof(uint64_t));

		vm->heaps[i] = (struct code_heap){
			.start = remote_u64(remote, heap + vm->heap_memory + vm->space_start),
			.end = remote_u64(remote, heap + vm->heap_memory + vm->space_end),
			.segment_map =
				remote_u64(remote, heap + vm->heap_segment_map + vm->space_start),
			.segment_shift = remote_u32(remote, heap + vm->heap_segment_shift) % 32
		};
	}
}

bool vm_structs_read(struct vm_structs *vm, struct runtime *runtime)
{
	const struct hotspot_file *file = (const struct hotspot_file *)runtime->file;
	struct remote *remote = &runtime->remote;

	*vm = (struct vm_structs){ 0 };
	read_fields(vm, remote, remote_u64(remote, runtime->bias + file->structs));
	vm->version = remote_u32(remote, vm->version_at);

	/* The interpreter is made after the code cache, and has its final size before a class is
	 * loaded. */
	uint64_t stubs = remote_u64(remote, vm->interpreter_at);

	vm->interpreter_start = remote_u64(remote, stubs + vm->stubs_start);
	vm->interpreter_end = vm->interpreter_start + remote_u32(remote, stubs + vm->stubs_size);
	vm->call_stub_return = remote_u64(remote, vm->call_stub_return_at);
	if (!vm->interpreter_start || !vm->call_stub_return ||
	    !remote_u64(remote, vm->thread_class_at))
		return false;
	read_types(vm, remote, remote_u64(remote, runtime->bias + file->types));
	read_code_heaps(vm, remote);
	/* It is not exported, but follows the count of all collections. */
	vm->full_collections_at =
		remote_u64(remote, vm->heap_at) + vm->heap_collections + sizeof(uint32_t);
	return vm->heaps[0].start && vm->const_bytes;
}

bool vm_flag_is_set(const struct vm_structs *vm, struct remote *remote, const char *name)
{
	uint64_t flags = remote_u64(remote, vm->flags_at);
	uint64_t count = remote_u64(remote, vm->flag_count_at);
	scoped_buffer struct buffer text = { 0 };

	for (uint64_t i = 0; i < MIN(count, ENTRY_LIMIT); i++) {
		uint64_t flag = flags + i * vm->flag_bytes;

		buffer_truncate(&text, 0);
		if (remote_append_text(remote, remote_u64(remote, flag + vm->flag_name), NAME_LIMIT,
				       &text) &&
		    !strcmp(buffer_text(&text), name))
			return remote_u8(remote, remote_u64(remote, flag + vm->flag_value));
	}
	return false;
}

uint32_t vm_read_number(const struct vm_structs *vm, struct cursor *stream)
{
	uint32_t excluded = vm->version >= 21, number = 0;

	for (uint32_t shift = 0; shift <= 24; shift += 6) {
		uint32_t byte = cursor_u8(stream);

		number += (byte - excluded) << shift;
		if (byte < 192)
			break;
	}
	return number;
}
