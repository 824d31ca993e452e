/* Shows how large a recording is, and how fast it grows. */
#include "session/size_meter.h"

#include <unistd.h>

#include "base/error.h"
#include "base/units.h"

#define REDRAW_NS (500 * NS_PER_MS)
#define FIRST_LINE_BYTES 16000000

double megabytes_per_second(uint64_t bytes, uint64_t duration_ns)
{
	return (double)bytes / 1e6 / ((double)MAX(duration_ns, 1) / NS_PER_SECOND);
}

/* A job in the background must not write over the shell's prompt. */
static bool is_in_foreground(void)
{
	return tcgetpgrp(STDERR_FILENO) == getpgrp();
}

void size_meter_start(struct size_meter *meter, const char *path, bool has_command)
{
	*meter = (struct size_meter){ .path = path,
				      .rewrites_line = !has_command && isatty(STDERR_FILENO),
				      .shown_ns = now_ns() };
}

static void draw(struct size_meter *meter, double megabytes, double rate)
{
	scoped_buffer struct buffer line = { 0 };

	size_meter_clear(meter);
	buffer_printf(&line, "%.1f MB, %.1f MB/s ", megabytes, rate);
	write_message(&line);
	meter->drawn_width = (int)line.size;
}

void size_meter_show(struct size_meter *meter, uint64_t bytes)
{
	uint64_t now = now_ns();
	double megabytes = (double)bytes / 1e6;
	double rate = megabytes_per_second(bytes - meter->shown_bytes, now - meter->shown_ns);

	if (meter->rewrites_line && is_in_foreground()) {
		if (now < meter->shown_ns + REDRAW_NS)
			return;
		draw(meter, megabytes, rate);
	} else {
		if (bytes < MAX(2 * meter->shown_bytes, FIRST_LINE_BYTES))
			return;
		complain("%s has %.1f MB, and grows by %.1f MB/s", meter->path, megabytes, rate);
	}
	meter->shown_ns = now;
	meter->shown_bytes = bytes;
}

void size_meter_clear(struct size_meter *meter)
{
	scoped_buffer struct buffer blanks = { 0 };

	if (!meter->drawn_width)
		return;
	buffer_printf(&blanks, "\r%*s\r", meter->drawn_width, "");
	write_message(&blanks);
	meter->drawn_width = 0;
}
