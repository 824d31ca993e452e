/* What each option does with its value. options.c says which is whose. */
#pragma once

#include "cli/options.h"

/* Defines the handler of an option, or of an item of its list, from its statements. */
#define HANDLER(function)                                                                          \
	bool function(struct arguments *arguments, const char *value __attribute__((unused)),      \
		      struct error *error __attribute__((unused)))

/* Defines the handler of an option that only stores something. */
#define SETTER(function, field, stored)                                                            \
	HANDLER(function)                                                                          \
	{                                                                                          \
		arguments->field = (stored);                                                       \
		return true;                                                                       \
	}

option_handler add_cpus, add_fields, add_kinds, add_locks, add_names, add_perf_classes, add_pids,
	add_stack_filter, add_tids, add_verbosity, do_nothing, set_batch, set_by_cgroup,
	set_by_lock, set_by_owner, set_idle, set_weight, set_reasons, set_by_thread, set_cgroup,
	set_chains, set_count, set_data, set_debuginfod, set_plumbing, set_duration, set_entries,
	set_exact, set_follow, set_format, set_frequency, set_group_by, set_help, set_input,
	set_interval, set_kallsyms, set_live, set_max_stack, set_off_cpu, set_off_cpu_threshold,
	set_output, set_pages, set_quiet, set_separator, set_sort, set_source, set_stack_size,
	set_summary, set_symfs, set_threshold, set_time, set_version, set_vmlinux,
	set_whole_machine;

/* The screen's. */
option_handler set_configuration, set_demo, set_history, set_max_memory, set_no_mouse, set_overhead,
	set_theme, set_window;

/* Of a time of day, of watch and of diff. */
option_handler set_directory, set_fail_above, set_keep, set_max_size, set_since, set_until;

bool read_duration(const char *text, uint64_t *ns, struct error *error);

/* The c2c view's. */
option_handler add_events, set_engine, set_latency, set_least_share, set_never_watches,
	set_omits_source, set_only_kernel, set_only_statistics, set_only_user;
