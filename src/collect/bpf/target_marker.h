/* Marks the target's tasks in the kernel, once for all collectors. */
#pragma once

#include "bpf/collector.h"
#include "collect/bpf/features.h"
#include "collect/bpf/programs.h"
#include "collect/scope.h"

struct enrolment;

/* The features must have passed check_btf(). */
struct enrolment *enrolment_create(const struct scope *scope, shared_maps *shared,
				   struct features *features, struct error *error);
void enrolment_destroy(struct enrolment *enrolment);

/*
 * Calls back once for each user process that is in the target now, with one of its threads. Returns
 * false if they could not all be listed.
 */
bool enrolment_list(struct enrolment *enrolment,
		    void (*found)(void *context, uint32_t pid, uint32_t tid), void *context);
struct own_namespace enrolment_namespace(const struct enrolment *enrolment);
/* 0 for NULL, like the next. */
uint64_t enrolment_hook_time_ns(const struct enrolment *enrolment);
/* Tasks that the kernel had no memory to mark. */
uint64_t enrolment_failures(const struct enrolment *enrolment);
