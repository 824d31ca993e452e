/* Opens the very file that a process has mapped, whatever has happened to its name since. */
#pragma once

#include <sys/stat.h>

#include "symbols/process/process_event.h"

/*
 * Returns an O_PATH descriptor of a regular file and gives its cached status, or returns -1. Call
 * it under watchdog_run().
 */
int mapped_file_locate(const struct process_event *mapping, struct stat *status);
/* Fills in the status, and says whether its device and inode are those of the mapping. */
bool is_mapped_inode(int fd, const struct process_event *mapping, struct stat *status);
