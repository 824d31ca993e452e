/*
 * The code cache holds *blobs*. A compiled method is one, and so is each stub. A method has a
 * *PcDesc* for each of its calls and safepoints, which leads to the calls that are inlined there.
 */
#pragma once

#include "symbols/runtimes/hotspot/hotspot.h"

struct blob {
	struct cached_object cached;
	uint64_t start, end;
	uint64_t code_start;
	uint64_t frame_bytes; /* with the return address; 0 for a stub that has no fixed frame */
	struct buffer name;

	/* Of a compiled method, or of the wrapper of a native one. */
	uint64_t method;
	struct reading reading;
	uint64_t frame_complete; /* the address by which its prologue has made the frame */
	/* A frame that is to be deoptimised returns to one of these, and keeps its real address. */
	uint64_t deopt_handlers[2];
	uint32_t original_pc_offset;
	struct buffer code, pcs, scopes, metadata;
	/* From a scope to its packed frames. They hold while the blob does, which keeps its methods
	 * alive. */
	struct map named_scopes;
};

extern const struct object_type blob_type;

bool hotspot_has_code_at(const struct hotspot *hotspot, uint64_t address);
/* NULL if there is none. It lasts until the next call. */
struct blob *hotspot_blob_at(struct hotspot *hotspot, uint64_t address);
/* Whether Java code, or the JVM at a safepoint, can return to this address of a method. */
bool blob_has_call_site(const struct blob *blob, uint64_t address);
/*
 * Packs a method's frames. Between two PcDescs, the inlined calls are those of the next. Returns
 * false if a name is missing.
 */
bool blob_pack(struct hotspot *hotspot, struct blob *blob, uint64_t address, struct buffer *packed);
