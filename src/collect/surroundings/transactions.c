/* Reads the titles of PostgreSQL's sessions. */
#include "collect/surroundings/transactions.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/watchdog.h"
#include "entries/offcpu.h"

#define SESSION_LIMIT 512
#define TITLE_SIZE 256
#define LONG_WAIT_NS (100 * NS_PER_MS)

enum session_state {
	SESSION_OTHER, /* idle, waiting for a lock, or no session at all */
	SESSION_WORKING,
	SESSION_IDLE_IN_TRANSACTION,
};

struct session {
	struct party process;
	enum session_state state;
};

typedef VECTOR(struct session) session_list;

static bool is_postgres(const char *process)
{
	return !strcmp(process, "postgres") || !strcmp(process, "postmaster");
}

/* The pid of a session's postmaster, or 0. */
static uint32_t cluster_of(uint32_t pid)
{
	scoped_buffer struct buffer status = { 0 };

	read_file(&status, "/proc/%" PRIu32 "/status", pid);
	return (uint32_t)strtoul(status_field(&status, "PPid"), NULL, 10);
}

/* That of the session which has waited longest for a lock; or 0. */
static uint32_t find_blocked_cluster(const struct aggregator *aggregator)
{
	const struct open_wait *longest = NULL;

	map_for_each(const struct open_wait, wait, &aggregator->history.open_waits) {
		if (!wait->end_ns && wait->start_ns + LONG_WAIT_NS < aggregator->tick.end_ns &&
		    is_postgres(wait->key.process) &&
		    offcpu_cause(&wait->key).reason == REASON_LOCK &&
		    (!longest || wait->start_ns < longest->start_ns))
			longest = wait;
	}
	return longest ? cluster_of(longest->key.pid) : 0;
}

/* "postgres: USER DATABASE CLIENT STATE", where the client is "[local]" or "HOST(PORT)". */
static enum session_state state_in(const char *title)
{
	const char *local = strstr(title, " [local] "), *remote = strstr(title, ") ");

	if ((!local && !remote) || strstr(title, "walsender") || strstr(title, " waiting"))
		return SESSION_OTHER;

	const char *state = local ? local + strlen(" [local] ") : remote + strlen(") ");

	if (starts_with(state, "idle in transaction"))
		return SESSION_IDLE_IN_TRANSACTION;
	return starts_with(state, "idle") ? SESSION_OTHER : SESSION_WORKING;
}

static void read_titles(void *context)
{
	vector_for_each(session, (session_list *)context) {
		scoped_free char *path =
			must_asprintf("/proc/%" PRIu32 "/cmdline", session->process.pid);
		char title[TITLE_SIZE] = { 0 };

		if (!watchdog_enter_memory(session->process.pid))
			continue;

		scoped_fd int fd = open(path, O_RDONLY | O_CLOEXEC);

		if (fd >= 0 && read(fd, title, sizeof(title) - 1) > 0)
			session->state = state_in(title);
		watchdog_leave();
	}
}

static void free_sessions(void *sessions)
{
	vector_free((session_list *)sessions);
	free(sessions);
}

void transactions_find(const struct scene *scene, const struct aggregator *aggregator,
		       const struct troubles *troubles)
{
	uint32_t cluster = find_blocked_cluster(aggregator);

	if (!cluster)
		return;

	session_list *sessions = must_zalloc(sizeof(*sessions));

	map_for_each(const struct trouble, known, &troubles->last_tick) {
		if (known->is_target && is_postgres(known->process.process) &&
		    sessions->count < SESSION_LIMIT)
			vector_push(sessions, (struct session){ .process = known->process });
	}
	if (watchdog_run(read_titles, free_sessions, sessions) == WORK_ABANDONED)
		return;
	vector_for_each(session, sessions) {
		if (session->state != SESSION_OTHER && cluster_of(session->process.pid) == cluster)
			tick_add_fact(
				scene->tick,
				&(struct fact){ .kind = FACT_TRANSACTION,
						.detail = session->state ==
							  SESSION_IDLE_IN_TRANSACTION,
						.subject = session->process },
				(struct fact_sums){ .covered_ns = window_length_ns(
							    tick_window(&aggregator->tick)) });
	}
	free_sessions(sessions);
}
