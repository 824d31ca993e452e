/*
 * libjvm exports the offsets of its fields, the sizes of its types and the addresses of its
 * variables, for debuggers. This takes those that pxtop needs. What a version lacks stays 0.
 */
#pragma once

#include "symbols/runtimes/runtime.h"

#define CODE_HEAP_LIMIT 4

struct hotspot_file {
	struct runtime_file base;
	uint64_t structs, types; /* the addresses of the pointers to the two tables */
};

struct code_heap {
	uint64_t start, end;
	uint64_t segment_map; /* a byte for each segment, which leads back to its block's first */
	uint32_t segment_shift;
};

struct vm_structs {
	/* Offsets. */
	uint64_t blob_name, blob_size, blob_frame_words, blob_frame_complete;
	uint64_t blob_code, blob_code_offset, blob_data_offset;
	uint64_t blob_mutable_data, blob_mutable_size, blob_relocation_size;
	uint64_t nmethod_method, nmethod_compile_id, nmethod_original_pc;
	uint64_t nmethod_deopt_handler, nmethod_deopt_mh_handler;
	uint64_t nmethod_metadata, nmethod_scopes, nmethod_pcs, nmethod_dependencies;
	uint64_t nmethod_immutable_data, nmethod_immutable_size;
	uint64_t heap_memory, heap_segment_map, heap_segment_shift, heap_block_used;
	uint64_t space_start, space_end, stubs_start, stubs_size;
	uint64_t method_const, const_pool, const_size, const_flags, const_code_size, const_name;
	uint64_t pool_holder, pool_source_file, class_name, class_pool;
	uint64_t class_fields, class_field_count, class_field_stream;
	uint64_t symbol_length, symbol_text, flag_name, flag_value;
	uint64_t list_length, list_threads, os_thread_tid;
	uint64_t thread_object, thread_os_thread, thread_pending_monitor, thread_owner_id;
	uint64_t thread_stack_base, thread_stack_size, thread_lock_stack;
	uint64_t heap_collections, lock_stack_objects, monitor_owner, monitor_object;

	/* Sizes. */
	uint64_t const_bytes, pool_bytes, heap_block_bytes, flag_bytes;

	/* Addresses of variables. */
	uint64_t version_at, heaps_at, interpreter_at, call_stub_return_at, thread_list_at;
	uint64_t heap_at, thread_class_at, oop_base_at, oop_shift_at, flags_at, flag_count_at;

	/* What some of those held once the JVM had started. */
	uint32_t version;
	struct code_heap heaps[CODE_HEAP_LIMIT];
	uint64_t interpreter_start, interpreter_end;
	uint64_t full_collections_at; /* only those, and concurrent cycles, unload classes */
	uint64_t call_stub_return;    /* where Java returns to the native code that called it */
};

struct runtime_file *hotspot_load(const struct elf_contents *file);
/* Returns false if the JVM has not got far enough. Its version may be known even so. */
bool vm_structs_read(struct vm_structs *vm, struct runtime *runtime);
/* The value of an option such as UseCompressedOops. False if there is none of that name. */
bool vm_flag_is_set(const struct vm_structs *vm, struct remote *remote, const char *name);
/* A number of HotSpot's compressed streams: one to five bytes, of which from 21 none is 0. */
uint32_t vm_read_number(const struct vm_structs *vm, struct cursor *stream);
