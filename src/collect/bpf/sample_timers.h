/*
 * The timers that drive bpf/run_sample.bpf.h: a cpu-clock event on each CPU.
 *
 * Such a timer also wakes an idle CPU, to no purpose. So each is set anew at every tick, by how
 * much the target runs there: slow on a quiet CPU, and on a busy one as fast as the budget allows.
 * A sample is weighted by the period at which it was taken, so the changes add no bias.
 */
#pragma once

#include "collect/bpf/collector.h"

struct sample_timer {
	int fd;			       /* -1 if the CPU is offline, or outside the target */
	uint64_t fires, hits, dropped; /* as at the last tick */
	double busy_share;	       /* of the last tick, in which the target ran there */
};

struct sample_timers {
	const struct collector *scheduler;
	int program_fd;
	struct sample_timer *by_cpu;
	uint32_t cpu_count;
	uint64_t shortest_period_ns; /* that the kernel allows */
	double most_hz;		     /* that the budget allows a busy CPU */
	double most_interrupts;	 /* in a second on all CPUs, if the governor limits them; or 0 */
	uint64_t fires, dropped; /* over all CPUs, in the tick before they were last adjusted */
};

/* Opens them stopped. Call sample_timers_close() even after a failure. */
bool sample_timers_open(struct sample_timers *timers, const struct collector *scheduler,
			int program_fd, struct error *error);
/* The rate is over all CPUs, or 0 if it has no limit yet. */
void sample_timers_start(struct sample_timers *timers, double samples_per_second);
/*
 * Sets them after a tick of this length, to take so many samples a second in all. `running_ns` is
 * how long the target's threads ran in it, or 0 if that is not known.
 */
void sample_timers_adjust(struct sample_timers *timers, uint64_t tick_ns, uint64_t running_ns,
			  double samples_per_second);
/* For a CPU that has turned busy since the last tick. */
void sample_timers_hasten(struct sample_timers *timers, uint32_t cpu);
/* It does not touch the collector, which may have gone. */
void sample_timers_close(struct sample_timers *timers);
