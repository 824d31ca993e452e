/* Picks what matters most in a window, and says it. */
#include "insight/findings.h"

#include <inttypes.h>
#include <string.h>

#include "base/units.h"
#include "insight/threads.h"
#include "insight/words.h"
#include "symbols/callers.h"
#include "table/cause.h"
#include "table/current_names.h"
#include "table/retries.h"
#include "views/c2c/words.h"
#include "views/lock/locks.h"

#define FINDING_LIMIT 10
/* A finding comes to a twentieth of the window, as if of one thread, and to more than a hiccup. */
#define LEAST_PART 20
#define LEAST_NS (20 * NS_PER_MS)

enum topic {
	TOPIC_LOCK,
	TOPIC_STALL,
	TOPIC_RUN_QUEUE,
	TOPIC_STEAL,
	TOPIC_KWORK,
};

/* Processes that share a name are one here, as those of a server that forks should be. */
struct group_key {
	uint64_t identity;
	char process[COMM_SIZE];
	uint32_t topic, reason;
};

struct group {
	struct key heaviest; /* borrowed */
	const char *name;
	uint64_t place; /* of the lock that has that name */
	uint64_t total_ns, heaviest_ns, threads;
	struct culprit culprit;
	uint64_t culprit_ns;
	bool has_culprit_inside; /* it is one of the threads that wait */
	bool is_deadlocked;
	bool is_estimated;
};

static struct group *add_to_group(struct survey *survey, struct group_key topic,
				  const struct key *key, uint64_t total_ns)
{
	struct group *group =
		map_obtain(&survey->groups, &topic, sizeof(topic), sizeof(*group), NULL);
	uint64_t member[] = { (uintptr_t)group, key->tid };
	bool has_stack = key->stack, had_stack = group->heaviest.stack, is_new;

	map_obtain(&survey->members, member, sizeof(member), 0, &is_new);
	group->threads += is_new && (key->tid || !group->threads);
	group->total_ns += total_ns;
	if (has_stack == had_stack ? total_ns >= group->heaviest_ns : has_stack) {
		group->heaviest = *key;
		group->heaviest_ns = total_ns;
	}
	if (key->name) {
		group->name = key->name;
		group->place = key->place;
	}
	culprit_poll_add(&survey->culprits, group, &key->culprit, total_ns);
	return group;
}

/* A term may match a frame or, as in the threads view, the thread's name. */
static bool passes_filter(const struct evidence *evidence, const struct key *key)
{
	struct key both[] = { *key, *key };

	both[1].stack = NULL;
	return stack_filter_keeps_together(evidence->stack_filter, both, ARRAY_SIZE(both));
}

static bool is_chosen_lock(const struct evidence *evidence, const struct key *wait)
{
	return passes_filter(evidence, wait) && selection_keeps(evidence->chosen_locks, wait);
}

static void see_lock(void *context, const struct key *wait, const struct stats *stats)
{
	struct survey *survey = context;
	struct group_key key = { .topic = TOPIC_LOCK, .identity = wait->address };

	if (wait->address && lock_is_contended(wait) && is_chosen_lock(survey->evidence, wait))
		add_to_group(survey, key, wait, stats->total_ns)->is_estimated |= stats->sampled;
}

/* The locks of a deadlock are in its own finding. */
static void mark_deadlocked_locks(struct survey *survey)
{
	map_for_each(const struct link, link, &survey->evidence->chains->links) {
		struct group_key key = { .topic = TOPIC_LOCK, .identity = link->wait.address };
		struct group *group =
			link->cycle ? map_find(&survey->groups, &key, sizeof(key)) : NULL;

		if (group)
			group->is_deadlocked = true;
	}
}

static bool is_in_lock_view(const struct evidence *evidence, const struct key *wait)
{
	if (wait->number == HINT_KERNEL_LOCK)
		return evidence->has_kernel_locks;
	return evidence->has_futexes && hint_is_futex(wait->number) &&
	       wait->number != HINT_PARKED && cause_of_wait(wait).reason == REASON_LOCK;
}

static void see_stall(struct survey *survey, struct key wait, uint64_t blocked_ns, bool is_sampled)
{
	struct group_key key = { .topic = TOPIC_STALL, .reason = cause_of_wait(&wait).reason };
	scoped_buffer struct buffer place = { 0 };

	memcpy(key.process, wait.process, sizeof(key.process));
	stack_describe_place(stack_resolved(wait.stack), PLACE_IN_PROGRAM, &place);
	key.identity = hash_bytes(buffer_text(&place), place.size, 0);
	forget_timeout(&wait);
	add_to_group(survey, key, &wait, blocked_ns)->is_estimated |= is_sampled;
}

/* No time is in two findings. The lock view's has the whole wait, with its end on a run queue. */
static void see_wait(void *context, const struct key *wait, const struct stats *stats)
{
	struct survey *survey = context;
	const struct evidence *evidence = survey->evidence;
	uint64_t runnable_ns = wait->kind == STATE_PREEMPTED
				       ? stats->total_ns
				       : MIN(stats->runnable_ns, stats->total_ns);
	struct group_key key = { .topic = wait->kind == KIND_ON_CPU ? TOPIC_STEAL
								    : TOPIC_RUN_QUEUE };

	if (wait->overflow || !passes_filter(evidence, wait) || is_in_lock_view(evidence, wait))
		return;
	memcpy(key.process, wait->process, sizeof(key.process));
	if (runnable_ns) {
		struct key thread = *wait;

		thread.culprit = (struct culprit){ 0 };
		add_to_group(survey, key, &thread, runnable_ns)->is_estimated |=
			stats->sampled && evidence->stack_filter->terms.count;
	}
	if (wait->kind != KIND_ON_CPU && is_stall(wait))
		see_stall(survey, *wait, stats->total_ns - runnable_ns, stats->sampled);
}

static void see_kwork(void *context, const struct key *source, const struct stats *stats)
{
	struct survey *survey = context;

	if (source->name && selection_keeps(survey->evidence->interrupts, source) &&
	    passes_filter(survey->evidence, source))
		add_to_group(survey,
			     (struct group_key){ .topic = TOPIC_KWORK,
						 .identity = (uintptr_t)source->name,
						 .reason = source->kind },
			     source, stats->self_ns);
}

static void choose_culprit(void *context, const struct culprit *culprit, uint64_t total_ns)
{
	struct group *group = context;

	if (total_ns < group->culprit_ns)
		return;
	group->culprit = *culprit;
	group->culprit_ns = total_ns;
}

/* The user will look for a thread by the name that it has now. */
static void use_current_names(const struct current_names *current_names, struct group *group)
{
	const struct task_names *waiter = current_names_find(current_names, group->heaviest.tid);
	const struct task_names *culprit = current_names_find(current_names, group->culprit.tid);

	if (waiter)
		memcpy(group->heaviest.comm, waiter->comm, sizeof(waiter->comm));
	if (culprit)
		copy_name(group->culprit.name, culprit->comm, sizeof(culprit->comm));
}

/* "1.20 s" or "~1.20 s" */
static void say_time(const struct group *group, struct buffer *text)
{
	buffer_printf(text, "%s%s", group->is_estimated ? "~" : "",
		      format_duration(group->total_ns).text);
}

static void say_who(const struct group *group, bool names_process, struct buffer *text)
{
	const struct key *key = &group->heaviest;

	if (group->threads == 1)
		buffer_printf(text, "%s (tid %" PRIu32 ")", key->comm, key->tid);
	else
		buffer_printf(text, "%" PRIu64 " threads%s%s", group->threads,
			      names_process ? " of " : "", names_process ? key->process : "");
}

static void say_lock(const struct evidence *evidence, const struct group *group,
		     struct buffer *text)
{
	struct link link = { .wait = group->heaviest,
			     .total_ns = group->total_ns,
			     .owner_ns = group->culprit_ns };
	const struct link *present = chains_find(evidence->chains, link.wait.tid);

	link.wait.culprit = group->culprit;
	link.is_open = present && present->is_open && present->wait.address == link.wait.address &&
		       present->wait.culprit.tid == group->culprit.tid &&
		       stack_resolved(present->wait.culprit.stack) == group->culprit.stack;
	if (group->name) {
		link.wait.name = group->name;
		link.wait.place = group->place;
	}
	say_who(group, false, text);
	buffer_puts(text, " waited ");
	say_time(group, text);
	buffer_puts(text, " for ");
	chains_describe(evidence->chains, &link, text);
}

static void say_stall(const struct group *group, enum reason reason, struct buffer *text)
{
	scoped_buffer struct buffer place = { 0 };
	const char *phrase = reason_phrase(reason, false), *object = strstr(phrase, " for ");

	say_who(group, true, text);
	buffer_puts(text, " waited ");
	say_time(group, text);
	buffer_puts(text, object ? object : " uninterruptibly");
	if (stack_describe_place(stack_resolved(group->heaviest.stack), PLACE_IN_PROGRAM, &place))
		buffer_printf(text, " in %s", buffer_text(&place));
	if (group->culprit.context != CONTEXT_TASK || reason != REASON_LOCK)
		return;
	/* Time-outs ended most of them, or too many threads for one to matter. */
	if (group->culprit_ns < group->total_ns / LEAST_PART && !group->has_culprit_inside)
		return;
	if (group->culprit_ns < group->total_ns / 2 && group->has_culprit_inside) {
		buffer_puts(text, ", woken by each other");
	} else {
		buffer_puts(text, group->culprit_ns >= group->total_ns / 2 ? ", woken by "
									   : ", woken most by ");
		culprit_describe(&group->culprit, text);
	}
	buffer_truncate(&place, 0);
	if (stack_describe_place(group->culprit.stack, PLACE_OF_RELEASE, &place))
		buffer_printf(text, " in %s", buffer_text(&place));
}

static void add_finding(finding_list *findings, struct finding finding, struct buffer *text)
{
	key_hold(&finding.key);
	finding.text = text->bytes;
	vector_push(findings, finding);
}

static void add_group(finding_list *findings, const struct evidence *evidence,
		      const struct group *group)
{
	const struct group_key *key = map_key(group);
	struct finding finding = { .view = &offcpu_view,
				   .grouping = "stack",
				   .key = group->heaviest,
				   .total_ns = group->total_ns,
				   .is_estimated = group->is_estimated };
	struct buffer text = { 0 };

	if (key->topic == TOPIC_LOCK) {
		finding.view = &lock_view;
		finding.grouping = "lock";
		say_lock(evidence, group, &text);
	} else if (key->topic == TOPIC_STALL) {
		say_stall(group, key->reason, &text);
	} else if (key->topic == TOPIC_RUN_QUEUE) {
		say_who(group, true, &text);
		buffer_puts(&text, " waited ");
		say_time(group, &text);
		buffer_puts(&text, " for a CPU");
	} else if (key->topic == TOPIC_STEAL) {
		finding.view = &threads_view;
		finding.grouping = "thread";
		buffer_printf(&text, "The hypervisor stole %s of CPU time from ",
			      format_duration(group->total_ns).text);
		say_who(group, true, &text);
	} else {
		finding.view = &kwork_view;
		finding.grouping = "name";
		buffer_printf(&text, "The %s %s took %s, or %.0f%% of one CPU",
			      kind_name(kwork_view.kinds, key->reason), group->heaviest.name,
			      format_duration(group->total_ns).text,
			      100 * (double)group->total_ns /
				      (double)window_length_ns(evidence->window));
	}
	add_finding(findings, finding, &text);
}

static void add_deadlock(finding_list *findings, const struct evidence *evidence,
			 const struct link *first)
{
	const struct chains *chains = evidence->chains;
	struct finding finding = {
		.view = &lock_view, .grouping = "lock", .key = first->wait, .is_deadlock = true
	};
	const struct link *link = first;
	struct buffer text = { 0 };
	bool is_chosen = false;

	/* A file may claim a cycle that does not close. */
	for (size_t left = chains->links.count; left && link; left--) {
		finding.total_ns += link->total_ns;
		is_chosen |= is_chosen_lock(evidence, &link->wait);
		link = chains_follow(chains, link);
		if (link == first)
			break;
	}
	if (!is_chosen)
		return;
	buffer_printf(&text, "Deadlock: %s (tid %" PRIu32 ") %s for ", first->wait.comm,
		      first->wait.tid, first->is_open ? "waits" : "waited");
	chains_describe(chains, first, &text);
	findings->deadlocks++;
	add_finding(findings, finding, &text);
}

static void add_line(finding_list *findings, const struct row *row)
{
	const struct cache_line *line = line_of(row);
	struct buffer text = { 0 };

	if (line->sharing == SHARING_UNCONFIRMED)
		return;
	buffer_printf(&text, "%zu threads of %s fight over the cache line of ", line->threads.count,
		      row->heaviest.process);
	line_describe_fields(line, UINT64_MAX, &text);
	buffer_printf(&text, " at 0x%" PRIx64 ": %s sharing", row->heaviest.address,
		      sharing_name(line->sharing));
	add_finding(findings,
		    (struct finding){ .view = &c2c_view,
				      .grouping = "line",
				      .key = row->heaviest,
				      .total_ns = row->stats.total_ns },
		    &text);
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	if (a->is_deadlock != b->is_deadlock)
		return COMPARE(b->is_deadlock, a->is_deadlock);
	return a->total_ns != b->total_ns ? COMPARE(b->total_ns, a->total_ns)
					  : strcmp(a->text, b->text);
}

static void keep_first(finding_list *findings, size_t count)
{
	for (; findings->count > count; findings->count--) {
		key_release(&findings->items[findings->count - 1].key);
		free(findings->items[findings->count - 1].text);
	}
}

struct entry_observer survey_of_locks(struct survey *survey)
{
	return (struct entry_observer){ .visit = see_lock, .context = survey };
}

struct entry_observer survey_of_waits(struct survey *survey)
{
	return (struct entry_observer){ .visit = see_wait, .context = survey };
}

void findings_build(finding_list *findings, struct survey *survey, const struct table *lines)
{
	const struct evidence *evidence = survey->evidence;
	struct window window = evidence->window;
	uint64_t least_ns = MAX(window_length_ns(window) / LEAST_PART, LEAST_NS);

	*findings = (finding_list){ 0 };
	mark_deadlocked_locks(survey);
	history_visit(evidence->kwork, window, see_kwork, survey);
	culprit_poll_end(&survey->culprits, choose_culprit);
	map_for_each(struct group, group, &survey->groups) {
		if (group->total_ns < least_ns || group->is_deadlocked) {
			map_remove(&survey->groups, group);
			continue;
		}
		current_names_want(&survey->current_names, group->heaviest.tid);
		current_names_want(&survey->current_names, group->culprit.tid);
	}
	current_names_fill(&survey->current_names, evidence->waits, window.end_ns);
	map_for_each(struct group, group, &survey->groups) {
		uint64_t member[] = { (uintptr_t)group, group->culprit.tid };

		group->has_culprit_inside = map_find(&survey->members, member, sizeof(member));
		use_current_names(&survey->current_names, group);
		add_group(findings, evidence, group);
	}
	current_names_clear(&survey->current_names);
	map_clear_large(&survey->groups);
	map_clear_large(&survey->members);
	map_for_each(const struct link, link, &evidence->chains->links) {
		if (link->cycle == link->wait.tid)
			add_deadlock(findings, evidence, link);
	}
	for (size_t i = 0; i < MIN(lines->rows.count, FINDING_LIMIT); i++)
		add_line(findings, lines->rows.items[i]);
	vector_sort(findings, compare_findings);
	keep_first(findings, FINDING_LIMIT);
}

void findings_free(finding_list *findings)
{
	keep_first(findings, 0);
	vector_free(findings);
	findings->deadlocks = 0;
}
