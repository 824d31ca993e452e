/* Clocks, and numbers as people type and read them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "base/memory.h"

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

static inline uint64_t timespec_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

static inline struct timespec ns_timespec(uint64_t ns)
{
	return (struct timespec){ .tv_sec = (time_t)(ns / NS_PER_SECOND),
				  .tv_nsec = (long)(ns % NS_PER_SECOND) };
}

uint64_t read_clock_ns(clockid_t clock);
/* CLOCK_MONOTONIC, which is also the clock of every event. */
uint64_t now_ns(void);
/* The period of the kernel's timer tick. */
uint64_t jiffy_ns(void);
/* CPU time of all threads of this process. */
uint64_t own_cpu_ns(void);

/* The earlier of two times, of which 0 means never. */
static inline uint64_t earlier_ns(uint64_t a, uint64_t b)
{
	return !a || (b && b < a) ? b : a;
}

/* The parsers take the whole text, and refuse signs, blanks and overflow. */
bool parse_integer(const char *text, uint64_t *value);
/* A decimal such as "0.25", counted in `unit_ns`. The result fits in 63 bits. */
bool parse_time(const char *text, uint64_t unit_ns, uint64_t *ns);
/* A decimal and its unit: "250us", "1.5 s". Only zero needs no unit. */
bool parse_duration(const char *text, uint64_t *ns);

#define SHARE_UNIT 1000000 /* shares are in millionths */

static inline double share_percent(uint64_t share)
{
	return 100 * (double)share / SHARE_UNIT;
}

struct short_text {
	char text[32];
};

/* For a number and its unit, which need no freeing. What does not fit is cut off. */
struct short_text short_text_printf(const char *format, ...) PRINTF_LIKE(1);
/* Three significant digits and a unit: "1.25 ms". */
struct short_text format_duration(uint64_t ns);
/* The same without trailing zeroes, for values that a person chose: "2 ms". */
struct short_text format_round_duration(uint64_t ns);
/* Up to three significant digits, in powers of 1024: "48 MiB". */
struct short_text format_bytes(uint64_t bytes);
/* Seconds on the event clock, to the microsecond. */
struct short_text format_timestamp(uint64_t ns);
