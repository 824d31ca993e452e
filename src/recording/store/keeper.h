/*
 * Does all that a store's writer needs of the disk, on a thread of its own: a disk that hangs is
 * just what a store is there to record.
 */
#pragma once

#include "base/buffer.h"
#include "recording/store/inventory.h"

struct keeper;

/*
 * Makes the directory if it is missing, and fails if another process is writing to it. It says so
 * if the machine has rebooted since the last piece, or its clock has gone back.
 */
struct keeper *keeper_open(const char *path, struct store_limits limits, struct error *error);
/* Waits briefly for what is queued. Returns false if not all of that was written. */
bool keeper_close(struct keeper *keeper);

/* Those that it was given, or else the store's last, or else the defaults. */
struct store_limits keeper_limits(const struct keeper *keeper);
/* Where the store's clock stood when it was opened. */
uint64_t keeper_opening_time_ns(const struct keeper *keeper);

/* Takes over the bytes, which hold one block, and may begin the piece. */
void keeper_append(struct keeper *keeper, const struct piece_name *piece, struct window block,
		   struct buffer bytes);
/* Whether a write to that piece has failed, or it has been evicted, so that another must begin. */
bool keeper_has_dropped(struct keeper *keeper, const struct piece_name *piece);
void keeper_want_detail(struct keeper *keeper, struct window window);
