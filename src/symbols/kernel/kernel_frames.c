/* Tells by their names what kernel functions do. */
#include "symbols/kernel/kernel_frames.h"

#include "base/memory.h"

static const char *const tracing_patterns[] = {
	"bpf_trace_run*",     "__bpf_trace_*", "__traceiter_*",
	"trace_contention_*", "perf_trace_*",  "trace_sched_exit*",
};

static const char *const interrupt_patterns[] = {
	"handle_softirqs", "__do_softirq", "*common_interrupt", "*sysvec_*", "gic_handle_irq",
};

/* Lock functions that lie outside the kernel's own sections for them in some configuration. */
static const char *const locking_patterns[] = {
	"*queued_spin_lock_slowpath*",
	"queued_*_lock*",
	"do_raw_*_lock*",
	"_raw_*_lock*",
	"raw_spin_rq_lock*",
	"mutex_lock*",
	"__mutex_lock*",
	"__mutex_unlock_slowpath*",
	"*ww_mutex_lock*",
	"rt_mutex_lock*",
	"*rt_mutex_slowlock*",
	"rwsem_down_*",
	"*percpu_down_*",
	"percpu_rwsem_wait*",
	"down",
	"down_read*",
	"down_write*",
	"__down*",
	"rt_spin_lock*",
	"rt_read_lock*",
	"rt_write_lock*",
	"rtlock_slowlock*",
	"*rwbase_*_lock*",
};

/* The only wildcard is `*`. fnmatch() would convert both to wide characters at every call. */
static bool matches(const char *name, const char *pattern)
{
	const char *after_star = NULL, *retried = NULL;

	while (*name) {
		if (*pattern == '*' && !pattern[1])
			return true;
		if (*pattern == '*') {
			after_star = ++pattern;
			retried = name;
		} else if (*pattern == *name) {
			pattern++;
			name++;
		} else if (after_star) {
			pattern = after_star;
			name = ++retried;
		} else {
			return false;
		}
	}
	if (*pattern == '*')
		pattern++;
	return !*pattern;
}

static bool matches_any(const char *name, const char *const *patterns, size_t count)
{
	for (size_t i = 0; name && i < count; i++) {
		if (matches(name, patterns[i]))
			return true;
	}
	return false;
}

bool is_tracing_function(const char *name)
{
	return matches_any(name, tracing_patterns, ARRAY_SIZE(tracing_patterns));
}

bool is_interrupt_function(const char *name)
{
	return matches_any(name, interrupt_patterns, ARRAY_SIZE(interrupt_patterns));
}

bool is_locking_function(const char *name)
{
	return matches_any(name, locking_patterns, ARRAY_SIZE(locking_patterns));
}
