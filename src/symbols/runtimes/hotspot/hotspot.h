/*
 * A JVM's frames are on the thread's own stack, in code that it has generated: its interpreter,
 * compiled methods and stubs. Its code cache leads from an address to the size of the frame there,
 * so no frame pointer is needed.
 *
 *   structs.h  reads the tables in which libjvm describes its own structures
 *   methods.h  names a method, and finds the line of a bytecode
 *   blobs.h    finds the code at an address, and the calls that are inlined there
 *   hotspot.c  steps from frame to frame
 *   threads.c  finds the owners of the monitors and locks that threads wait for
 */
#pragma once

#include "symbols/runtimes/hotspot/structs.h"
#include "symbols/runtimes/object_cache.h"

/* How Java's objects are laid out. It is all zeroes until an inspection needs it. */
struct object_layout {
	uint32_t park_blocker; /* the offset of that field in a java.lang.Thread */
	uint32_t first_field;  /* of a reference that is an object's only field */
	bool is_compressed;
	uint32_t shift;
	uint64_t base;
};

/*
 * When a method or a blob was read. A sample from before then may be of another that had its
 * address, if the JVM has unloaded classes in between.
 */
struct reading {
	uint64_t time_ns;
	uint32_t collections;
};

struct hotspot {
	struct runtime base;
	bool is_ready; /* the JVM has started, and `vm` has been read */
	uint64_t tried_ns;
	uint32_t attempts;
	struct vm_structs vm;
	struct object_cache methods, blobs;
	struct map blob_hints; /* from a short range of code to the blob that it was last in */
	struct object_layout objects;
	const struct runtime_sample *sample; /* during a step; may be NULL */
};

/* Reads `vm` if need be. Returns false while the JVM is still starting, or is of no known version.
 */
bool hotspot_is_ready(struct hotspot *hotspot);
struct reading hotspot_end_reading(struct hotspot *hotspot);
/* Whether what was read then was already there at the present sample. */
bool hotspot_trusts(const struct hotspot *hotspot, struct reading reading);
bool hotspot_inspect(struct runtime *runtime);
