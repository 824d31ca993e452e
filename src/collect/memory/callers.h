/*
 * The top of the stack at a site's latest samples. An access may be in a function that is not the
 * program's own: std::atomic's in an unoptimised build, or pthread_mutex_lock(). Only unwinding
 * finds the line that called it. That costs too much for every sample, so a few stand for the rest.
 */
#pragma once

#include "base/vector.h"
#include "perf/record.h"
#include "symbols/unwind/arch.h"

/* Enough for the frames of a wrapper or two. */
#define CALLER_STACK_BYTES 512
#define CALLER_COPIES 4

struct caller_copy {
	struct registers registers;
	uint32_t size;
	uint8_t bytes[CALLER_STACK_BYTES];
};

/* All zeroes is empty. */
struct callers {
	VECTOR(struct caller_copy) copies; /* the latest CALLER_COPIES */
	uint64_t added;			   /* since callers_renew() */
};

/* `code` is the start of the access. A sample of the kernel, or with no stack, adds nothing. */
void callers_add(struct callers *callers, const struct perf_record *sample, uint64_t code);
/* The next copy that is added replaces all that there are. */
void callers_renew(struct callers *callers);
void callers_free(struct callers *callers);
