/* Watches one cache line with the debug registers. */
#include "collect/memory/watch.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/units.h"
#include "perf/ring.h"

/* Four registers of eight bytes cover half a line. */
#define WORDS 4
#define WORD_BYTES 8
#define LINE_WORDS (LINE_BYTES / WORD_BYTES)
#define PASS_NS (4 * NS_PER_MS)
/* It bounds the cost, and keeps one hot word from hiding the others. */
#define HITS_PER_WORD 32
#define RING_BYTES (32U << 10)
#define STEP_NS (1500 * NS_PER_US)
/* The size of a sample: its header, five fields, the registers' ABI, and the registers. */
#define HIT_BYTES ((7 + (uint64_t)__builtin_popcountll(PERF_REGISTERS)) * sizeof(uint64_t))

/*
 * Contention shows as hits that go from CPU to CPU in quick succession. A line that one thread
 * hands over to another has only one or two such alternations.
 */
#define ALTERNATION_NS (50 * NS_PER_US)
#define LEAST_ALTERNATIONS 8
#define LEAST_WRITES_PER_SECOND 10000

struct armed_thread {
	struct perf_ring leader;
	int words[WORDS];
};

/*
 * A pass sets the watchpoints once, lets the threads run, and reads the hits. A round has several.
 */
struct pass {
	struct code_reader *code;
	const struct watched_thread *threads;
	struct armed_thread armed[WATCHED_THREAD_LIMIT];
	/* For each thread, a bit for each word of the line that it is watched on. */
	uint8_t words[WATCHED_THREAD_LIMIT];
	bool only_writes;
	struct perf_events events;
	double writes_per_second;
	uint64_t length_ns;
	int refusal;
};

static struct perf_event_attr attributes_of(uint32_t type)
{
	return (struct perf_event_attr){ .size = PERF_ATTR_SIZE_VER7,
					 .type = type,
					 .sample_period = 1,
					 .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID |
							PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR |
							PERF_SAMPLE_CPU | PERF_SAMPLE_REGS_INTR,
					 .sample_regs_intr = PERF_REGISTERS,
					 .disabled = 1,
					 .exclude_kernel = 1,
					 .exclude_hv = 1,
					 .use_clockid = 1,
					 .clockid = CLOCK_MONOTONIC };
}

static void disarm(struct armed_thread *armed)
{
	for (size_t word = 0; word < WORDS; word++)
		close_fd(&armed->words[word]);
	perf_ring_close(&armed->leader);
}

/* The words are in a group, so that one call starts them all. Returns 0 or an errno. */
static int arm(const struct pass *pass, size_t index, struct armed_thread *armed)
{
	const struct watched_thread *thread = &pass->threads[index];
	struct perf_event_attr attributes = attributes_of(PERF_TYPE_SOFTWARE);

	attributes.config = PERF_COUNT_SW_DUMMY;
	if (!perf_ring_open(&armed->leader, &attributes, (int)thread->tid, -1, RING_BYTES))
		return errno;
	attributes = attributes_of(PERF_TYPE_BREAKPOINT);
	attributes.bp_type = pass->only_writes ? HW_BREAKPOINT_W : HW_BREAKPOINT_RW;
	attributes.bp_len = WORD_BYTES;
	for (uint32_t word = 0, left = pass->words[index]; word < WORDS && left;
	     word++, left &= left - 1) {
		attributes.bp_addr = thread->address + (uint64_t)__builtin_ctz(left) * WORD_BYTES;

		int fd = armed->words[word] =
			(int)syscall(SYS_perf_event_open, &attributes, thread->tid, -1,
				     armed->leader.fd, PERF_FLAG_FD_CLOEXEC);

		/* With REFRESH, the kernel disables the event after so many hits. */
		if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, armed->leader.fd) ||
		    ioctl(fd, PERF_EVENT_IOC_REFRESH, HITS_PER_WORD))
			return errno;
	}
	return 0;
}

/* The watchpoint gives the word, and the instruction, if it can be decoded, the very bytes. */
static struct watch_hit read_hit(const struct pass *pass, const struct perf_record *sample,
				 uint32_t thread)
{
	uint64_t line = pass->threads[thread].address;
	struct sampled_access access = code_reader_decode(pass->code, sample);
	uint64_t start = MAX(access.address, line),
		 end = MIN(access.address + access.size, line + LINE_BYTES);
	struct watch_hit hit = { .time_ns = sample->time_ns,
				 .code = access.code,
				 .thread = thread,
				 .cpu = sample->cpu,
				 .shape = { .offset = sample->address % LINE_BYTES,
					    .write = pass->only_writes || access.write } };

	if (access.state == OPERAND_KNOWN && start < sample->address + WORD_BYTES &&
	    end > sample->address) {
		hit.shape.offset = start % LINE_BYTES;
		hit.shape.size = (uint32_t)(end - start);
	}
	return hit;
}

/* A word that reached its cap was watched only until then. */
static void read_hits(struct pass *pass, uint32_t thread, hit_list *hits)
{
	struct armed_thread *armed = &pass->armed[thread];
	scoped_buffer struct buffer records = { 0 };
	uint64_t counts[LINE_WORDS] = { 0 }, first_ns[LINE_WORDS] = { 0 },
		 last_ns[LINE_WORDS] = { 0 };
	struct perf_record sample;

	perf_ring_drain(&armed->leader, &records);

	struct cursor cursor = cursor_over(records.bytes, records.size);

	for (const void *bytes; (bytes = perf_next_record(&cursor));) {
		if (!perf_parse(&pass->events, bytes, &sample) || sample.type != PERF_RECORD_SAMPLE)
			continue;

		size_t word = sample.address / WORD_BYTES % LINE_WORDS;

		vector_push(hits, read_hit(pass, &sample, thread));
		first_ns[word] = earlier_ns(first_ns[word], sample.time_ns);
		last_ns[word] = sample.time_ns;
		counts[word]++;
	}
	for (size_t word = 0; pass->only_writes && word < LINE_WORDS; word++) {
		uint64_t watched_ns = pass->length_ns;

		if (counts[word] >= HITS_PER_WORD)
			watched_ns = last_ns[word] - first_ns[word] + 1;
		pass->writes_per_second +=
			(double)(counts[word] * NS_PER_SECOND) / (double)watched_ns;
	}
}

/*
 * While any of its words is watched, a line is slow to use. So a pass ends as soon as two threads
 * have had HITS_PER_WORD hits each.
 */
static void let_run(struct pass *pass, size_t count)
{
	struct timespec step = ns_timespec(STEP_NS);
	uint64_t start_ns = now_ns();
	size_t busy = 0;

	for (pass->length_ns = 0; pass->length_ns < PASS_NS && busy < 2;
	     pass->length_ns = now_ns() - start_ns) {
		nanosleep(&step, NULL);
		busy = 0;
		for (size_t i = 0; i < count; i++) {
			const struct perf_ring *ring = &pass->armed[i].leader;

			if (ring->fd >= 0 &&
			    __atomic_load_n(&ring->control->data_head, __ATOMIC_RELAXED) >=
				    HITS_PER_WORD * HIT_BYTES)
				busy++;
		}
	}
}

/* Returns false if a thread that is still there cannot be watched, or none is. */
static bool run_pass(struct pass *pass, size_t count, hit_list *hits)
{
	size_t armed = 0, tried = 0;
	bool is_refused = false;

	for (; tried < count && !is_refused; tried++) {
		pass->armed[tried] =
			(struct armed_thread){ .leader.fd = -1, .words = { -1, -1, -1, -1 } };

		int code = pass->words[tried] ? arm(pass, tried, &pass->armed[tried]) : ESRCH;

		if (code)
			disarm(&pass->armed[tried]);
		else
			armed++;
		is_refused = code && code != ESRCH;
		pass->refusal = is_refused ? code : 0;
	}
	for (size_t i = 0; armed && !is_refused && i < count; i++)
		ioctl(pass->armed[i].leader.fd, PERF_EVENT_IOC_ENABLE, 0);
	if (armed && !is_refused)
		let_run(pass, count);
	for (uint32_t i = 0; i < tried; i++) {
		read_hits(pass, i, hits);
		disarm(&pass->armed[i]);
	}
	return armed && !is_refused;
}

static int compare_hits(const void *left, const void *right)
{
	return COMPARE(((const struct watch_hit *)left)->time_ns,
		       ((const struct watch_hit *)right)->time_ns);
}

static bool alternate(struct watch_hit *hits, size_t count)
{
	size_t alternations = 0;

	qsort(hits, count, sizeof(*hits), compare_hits);
	for (size_t i = 1; i < count; i++) {
		if (hits[i].thread != hits[i - 1].thread && hits[i].cpu != hits[i - 1].cpu &&
		    hits[i].time_ns - hits[i - 1].time_ns <= ALTERNATION_NS)
			alternations++;
	}
	return alternations >= LEAST_ALTERNATIONS;
}

struct round_summary {
	uint8_t used[WATCHED_THREAD_LIMIT]; /* a bit for each word */
	uint32_t users;			    /* a bit for each thread */
	bool alternates;
};

static bool run_and_summarize(struct pass *pass, size_t count, hit_list *hits,
			      struct round_summary *summary)
{
	size_t first = hits->count;
	bool is_watched = run_pass(pass, count, hits);

	for (size_t i = first; i < hits->count; i++) {
		const struct watch_hit *hit = &hits->items[i];

		summary->used[hit->thread] |= (uint8_t)(1U << hit->shape.offset / WORD_BYTES);
		summary->users |= 1U << hit->thread;
	}
	summary->alternates |=
		hits->count > first && alternate(hits->items + first, hits->count - first);
	return is_watched;
}

/*
 * Each half is watched in turn, which is all that most lines need. Then each thread is watched on
 * the words that it uses, so that threads in different halves can meet. Last, only writes are
 * watched, so that reads do not hide them by reaching the cap first.
 */
enum watch_result watch_line(struct code_reader *code, const struct watched_thread *threads,
			     size_t count, hit_list *hits, int *refusal)
{
	struct pass pass = { .code = code, .threads = threads };
	struct perf_event_attr attributes = attributes_of(PERF_TYPE_BREAKPOINT);
	struct round_summary summary = { 0 };
	bool is_watched = true;

	perf_events_add(&pass.events, &attributes);
	for (int half = 0; is_watched && half < 2; half++) {
		memset(pass.words, half ? 0xf0 : 0x0f, count);
		is_watched = run_and_summarize(&pass, count, hits, &summary);
	}

	bool is_shared = is_watched && __builtin_popcount(summary.users) > 1;

	memcpy(pass.words, summary.used, count);
	if (is_shared && !summary.alternates)
		is_watched = run_and_summarize(&pass, count, hits, &summary);
	pass.only_writes = true;
	for (int half = 0; is_shared && is_watched && half < 2; half++) {
		uint8_t words = 0;

		for (size_t i = 0; i < count; i++) {
			pass.words[i] = summary.used[i] & (half ? 0xf0 : 0x0f);
			words |= pass.words[i];
		}
		if (words)
			is_watched = run_and_summarize(&pass, count, hits, &summary);
	}
	perf_events_free(&pass.events);
	*refusal = pass.refusal;
	if (!is_watched)
		return pass.refusal ? WATCH_REFUSED : WATCH_GONE;
	if (pass.writes_per_second < LEAST_WRITES_PER_SECOND)
		return WATCH_QUIET;
	return summary.alternates ? WATCH_CONTENDED : WATCH_APART;
}
