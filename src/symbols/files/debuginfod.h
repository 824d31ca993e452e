/* Downloads debug files on a thread of its own. libdebuginfod is loaded only if this is used. */
#pragma once

#include "base/error.h"
#include "symbols/elf/elf_file.h"

struct debuginfod;

/* The servers are those of DEBUGINFOD_URLS. Returns NULL if there is none, or no library. */
struct debuginfod *debuginfod_create(struct error *error);
/* Abandons the downloads that are under way, and ends any wait for them. */
void debuginfod_stop(struct debuginfod *debuginfod);
void debuginfod_destroy(struct debuginfod *debuginfod);

/*
 * Opens the debug file, or returns -1. It waits a few seconds, unless the server has already been
 * slow. `pending` is set if the download goes on.
 */
int debuginfod_open(struct debuginfod *debuginfod, const struct build_id *id, bool *pending);
/* How many downloads have ended. When this changes, a pending file may have come. */
uint64_t debuginfod_progress(struct debuginfod *debuginfod);
