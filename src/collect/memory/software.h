/*
 * This directory finds contended cache lines for the c2c view. It has two engines.
 *
 * The hardware engine (hardware.h) reads the PMU's samples of loads and stores, as perf c2c does.
 * pmu.h finds those events in sysfs.
 *
 * The software engine needs no PMU. It runs on a sampler thread (sampler.h), in three steps:
 *
 *   1. A timer samples the target. code.h and instruction.h decode the instruction that has just
 *      run, to find the address that it accessed.
 *   2. Each line with a sample is a candidate (candidates.h). One that has enough of all the
 *      samples is *nominated*, and only those are reported by line.
 *   3. A nominated line gets a *trial* now and then, which confirms or clears it. That is up to
 *      three *rounds* under hardware watchpoints (watch.h), of which two must agree. On a
 *      confirmed line, site_check.h then weeds out accesses that step 1 got wrong.
 *
 * At each tick, software.c moves the counts to the aggregator, on the main thread. A *site* is one
 * thread's accesses to one address, from one instruction on one CPU. callers.h keeps the top of its
 * stack.
 *
 * Both engines use data_maps.h to tell which line an address is in, and access_stack.h to have the
 * access named.
 */
#pragma once

#include "collect/context.h"
#include "collect/source.h"

/* The software engine, or NULL. Its threshold is the smallest share that nominates a line. */
struct source *software_create(struct context *ctx, struct aggregator *aggregator,
			       struct error *error);
