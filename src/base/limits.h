/*
 * The limits that ulimit sets. A call that runs into one fails far from its cause, and a library
 * may even report another errno. These find out whether a limit is to blame, and name it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* To be left free by each step of a run's set-up, for the files that pxtop opens as it goes. */
#define RESERVED_DESCRIPTORS 12

/* Keeps malloc() from using up a limited address space. Call it before any thread starts. */
void limits_adapt_heap(void);

/* Fails unless the reserve is free. */
bool limits_check_descriptors(struct error *error);
/* Whether so many more files can be opened. If not, errno says why. */
bool limits_allow_descriptors(size_t count);
/* Whether a limit leaves so little memory that a failure of unknown cause may be its doing. */
bool limits_leave_little_memory(void);

/* "Raise the limit on ...", or NULL unless a limit is behind this errno. Both preserve errno. */
const char *limit_remedy(int code);
/* The same for a thread or a process that could not be created; never NULL. */
const char *limit_remedy_for_task(void);
