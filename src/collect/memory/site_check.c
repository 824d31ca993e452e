/* Checks that threads really make the accesses that their samples suggest. */
#include "collect/memory/site_check.h"

#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"

#define CHECK_LIMIT 64
#define STEP_NS NS_PER_MS
/* An access that stalls often enough to be sampled is made many times in this much running. */
#define ENOUGH_RUNNING_NS (3 * NS_PER_MS)
/* Threads that share a CPU need several time slices for each to have had its turn. */
#define LONGEST_WAIT_NS (48 * NS_PER_MS)
/* A thread may begin to take the other branch. */
#define RECHECK_PAUSE_NS (500 * NS_PER_MS)

static bool is_due(const struct site *site, uint64_t now)
{
	if (site->has_exited || site->seen_ns < site->checked_ns)
		return false;
	if (site->check == ACCESS_SKIPPED)
		return now - site->checked_ns >= RECHECK_PAUSE_NS;
	return site->check == ACCESS_UNCHECKED;
}

void site_checks_list(const struct candidates *candidates, uint64_t now, site_check_list *checks)
{
	map_for_each(struct candidate, candidate, &candidates->by_line) {
		if (candidate->state != CANDIDATE_CONFIRMED)
			continue;
		map_for_each(struct site, site, &candidate->sites) {
			if (is_due(site, now) && checks->count < CHECK_LIMIT)
				vector_push(checks, (struct site_check){ .site = site, .fd = -1 });
		}
	}
}

/* It covers the access's first byte, and the kernel disables it after one hit. */
static int set_watchpoint(const struct site_key *key)
{
	struct perf_event_attr attributes = { .size = PERF_ATTR_SIZE_VER7,
					      .type = PERF_TYPE_BREAKPOINT,
					      .bp_type = access_unpack(key->shape).write
								 ? HW_BREAKPOINT_W
								 : HW_BREAKPOINT_RW,
					      .bp_addr = key->address,
					      .bp_len = HW_BREAKPOINT_LEN_1,
					      .sample_period = 1,
					      .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
					      .disabled = 1,
					      .exclude_kernel = 1,
					      .exclude_hv = 1 };
	int fd = (int)syscall(SYS_perf_event_open, &attributes, key->tid, -1, -1,
			      PERF_FLAG_FD_CLOEXEC);

	if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_REFRESH, 1))
		close_fd(&fd);
	return fd;
}

/* A thread's event counts as running only while the thread is on a CPU. */
static enum access_check read_result(int fd)
{
	struct {
		uint64_t hits, running_ns;
	} counts;

	if (read(fd, &counts, sizeof(counts)) != sizeof(counts))
		return ACCESS_UNCHECKED;
	if (counts.hits)
		return ACCESS_SEEN;
	return counts.running_ns >= ENOUGH_RUNNING_NS ? ACCESS_SKIPPED : ACCESS_UNCHECKED;
}

/* A thread has four debug registers. Its other sites stay due, and get them next time. */
void site_checks_run(site_check_list *checks)
{
	struct timespec step = ns_timespec(STEP_NS);
	size_t open_count = 0;

	vector_for_each(check, checks) {
		check->fd = set_watchpoint(map_key(check->site));
		check->was_watched = check->fd >= 0;
		if (check->was_watched)
			open_count++;
	}
	for (uint64_t end_ns = now_ns() + LONGEST_WAIT_NS; open_count && now_ns() < end_ns;) {
		nanosleep(&step, NULL);
		vector_for_each(check, checks) {
			if (check->fd < 0)
				continue;
			check->result = read_result(check->fd);
			if (check->result != ACCESS_UNCHECKED) {
				close_fd(&check->fd);
				open_count--;
			}
		}
	}
	vector_for_each(check, checks)
		close_fd(&check->fd);
}

void site_checks_apply(const site_check_list *checks, uint64_t now)
{
	vector_for_each(check, checks) {
		check->site->check = MAX(check->site->check, check->result);
		if (check->was_watched)
			check->site->checked_ns = now;
	}
}
