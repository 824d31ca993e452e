/*
 * What pxtop adds to a perf.data file, in the raw data of its own event. doc/format.md describes
 * it. These numbers are a promise: add to them, and never change or reuse one.
 */
#pragma once

#define NOTES_EVENT "pxtop-data"
#define NOTES_MAGIC UINT64_C(0x7078746f70) /* "pxtop", in config1 of a dummy event */
/* It changes only if a reader that skips what it does not know would show wrong figures. */
#define NOTES_VERSION 1

enum note_kind {
	NOTE_HEADER = 1,
	NOTE_EVENT = 2,
	NOTE_KERNEL_SECTIONS = 3,
	NOTE_KERNEL_SYMBOL = 4,
	NOTE_FRAME = 5,
	NOTE_STACK = 6,
	NOTE_ROW = 7,
	NOTE_DIRECT = 8,
	NOTE_OPEN_WAIT = 9,
	NOTE_TICK = 10,
	NOTE_ACCESS = 11,
	NOTE_RUN = 12,
	NOTE_LOCK_ROW = 13,
	NOTE_LOCK_DIRECT = 14,
	NOTE_LOCK_OPEN_WAIT = 15,
	NOTE_SAMPLE = 16,
	NOTE_LOCK_SAMPLE = 17,
};

/* The views that are recorded tick by tick. */
enum ticked_view {
	TICKS_OF_OFFCPU,
	TICKS_OF_LOCK,
	TICKS_OF_LINES,
	TICKED_VIEWS,
};

enum header_field {
	HEADER_VERSION = 1,
	HEADER_RECORDER = 2,
	HEADER_HOSTNAME = 3,
	HEADER_RELEASE = 4,
	HEADER_ARCHITECTURE = 5,
	HEADER_BUILD_ID = 6,
	HEADER_COMMAND_LINE = 7,
	HEADER_HAS_OFFCPU = 8,
	HEADER_OFFCPU_THRESHOLD = 9,
	HEADER_ONLY_WORKER_SWITCHES = 10,
	HEADER_CPUS = 11,
	HEADER_HAS_THRESHOLD = 12,
	HEADER_THRESHOLD = 13,
	HEADER_HAS_LINES = 14,
	HEADER_HAS_LOCKS = 15,
	HEADER_LOCK_THRESHOLD = 16,
};

enum event_field {
	EVENT_INDEX = 1,
	EVENT_NAME = 2,
	EVENT_FORMAT = 3,
};

enum sections_field {
	SECTIONS_SCHEDULER_START = 1,
	SECTIONS_SCHEDULER_END = 2,
	SECTIONS_LOCK_START = 3,
	SECTIONS_LOCK_END = 4,
};

enum symbol_field {
	SYMBOL_START = 1,
	SYMBOL_END = 2,
	SYMBOL_NAME = 3,
	SYMBOL_MODULE = 4,
};

enum frame_field {
	FRAME_ID = 1,
	FRAME_SYMBOL = 2,
	FRAME_OBJECT = 3,
	FRAME_FILE = 4,
	FRAME_OFFSET = 5,
	FRAME_LINE = 6,
	FRAME_KERNEL = 7,
	FRAME_INLINED = 8,
	FRAME_LOCKING = 9,
	FRAME_DATA = 10,
};

enum stack_field {
	STACK_ID = 1,
	STACK_FRAMES = 2,
	STACK_TRUNCATED = 3,
};

/* Rows, direct events and open waits all begin with these. */
enum key_note_field {
	WHO_STACK = 1,
	WHO_PID = 2,
	WHO_TID = 3,
	WHO_STATE = 4,
	WHO_COMM = 5,
	WHO_PROCESS = 6,
	WHO_CGROUP = 7,
	WHO_OVERFLOW = 8,
	/* An access has other fields by these numbers. */
	WHO_HINT = 20,
	WHO_CULPRIT = 21,
	WHO_LOCK = 22,
	WHO_SITES = 23,
};

enum culprit_field {
	CULPRIT_STACK = 1,
	CULPRIT_PID = 2,
	CULPRIT_TID = 3,
	CULPRIT_NAME = 4,
	CULPRIT_CONTEXT = 5,
	CULPRIT_WAITED = 6,
	CULPRIT_HINT = 7,
	CULPRIT_AWAITED = 8,
	CULPRIT_DOUBTS = 9,
};

enum awaited_field {
	AWAITED_ADDRESS = 1,
	AWAITED_PLACE = 2,
	AWAITED_NAME = 3,
};

enum row_field {
	ROW_COUNT = 9,
	ROW_TOTAL = 10,
	ROW_MIN = 11,
	ROW_MAX = 12,
	ROW_MAX_START = 13,
	ROW_MAX_BEGAN_BEFORE_TRACING = 14,
	ROW_COUNTED_MIN = 15,
	ROW_COUNTED_MAX = 16,
	ROW_SAMPLED = 17,
	ROW_BIN = 18,
	ROW_RUNNABLE = 19,
};

enum bin_field {
	BIN_MEAN = 1,
	BIN_WEIGHT = 2,
};

/* Of direct events and open waits. */
enum wait_field {
	WAIT_START = 9,
	WAIT_END = 10,
	WAIT_BEGAN_BEFORE_TRACING = 11,
	WAIT_WAITER = 12,
	WAIT_NOTICED = 13,
	WAIT_WOKEN = 14,
	WAIT_CYCLE = 15,
	WAIT_TIMED_OUT = 16,
};

enum run_field {
	RUN_ON_CPU = 9,
	RUN_INTERRUPTED = 10,
	RUN_STOLEN = 11,
};

/* An access begins with a key, whose state is its shape. */
enum access_field {
	ACCESS_SAMPLES = 9,
	ACCESS_TIME = 10,
	ACCESS_LINE_ADDRESS = 11,
	ACCESS_LINE_NUMBER = 12,
	ACCESS_MAPPING = 13,
	ACCESS_CPU = 14,
	ACCESS_COUNTERS = 15, /* the first of MEMORY_SOFTWARE_COUNTERS */
};

enum tick_field {
	TICK_START = 1,
	TICK_END = 2,
	TICK_LOST = 3, /* then unmatched, and direct events dropped */
	TICK_SAMPLES_LOST = 6,
	TICK_LOCK_LOST = 7, /* likewise */
	TICK_CAPABILITIES = 10,
};

/* A writer starts its ids again before it has this many frames or stacks. */
#define NOTE_ID_LIMIT (1U << 18)
#define STACK_FRAME_LIMIT 4096
