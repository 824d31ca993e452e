/*
 * Shows on standard error how large a recording is, and how fast it grows. A terminal that pxtop
 * has to itself gets one line that is kept up to date. Otherwise a line is printed whenever the
 * file has doubled.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct size_meter {
	const char *path;
	bool rewrites_line;
	int drawn_width; /* of the line on the terminal, or 0 */
	uint64_t shown_ns, shown_bytes;
};

void size_meter_start(struct size_meter *meter, const char *path, bool has_command);
void size_meter_show(struct size_meter *meter, uint64_t bytes);
/* Takes the line off the terminal, so that a message can be printed. */
void size_meter_clear(struct size_meter *meter);
double megabytes_per_second(uint64_t bytes, uint64_t duration_ns);
