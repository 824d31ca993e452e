/*
 * The numbers of the records that pxtop adds to a perf.data file. format.proto is their
 * specification. They are a promise: add to them, and never change or reuse one.
 */
#pragma once

#define PXTOP_EVENT "pxtop-data"
#define PXTOP_EVENT_MAGIC UINT64_C(0x7078746f70) /* "pxtop", in config1 of a dummy event */
/* It changes only if a reader that skips what it does not know would show wrong figures. */
#define FORMAT_VERSION 1

enum pxtop_record_kind {
	PXTOP_RECORD_HEADER = 1,
	PXTOP_RECORD_EVENT = 2,
	PXTOP_RECORD_KERNEL_SECTIONS = 3,
	PXTOP_RECORD_KERNEL_SYMBOL = 4,
	PXTOP_RECORD_FRAME = 5,
	PXTOP_RECORD_STACK = 6,
	PXTOP_RECORD_ENTRY = 7,
	PXTOP_RECORD_DIRECT = 8,
	PXTOP_RECORD_OPEN_WAIT = 9,
	PXTOP_RECORD_TICK = 10,
	PXTOP_RECORD_ACCESS = 11,
	PXTOP_RECORD_RUN = 12,
	PXTOP_RECORD_LOCK_ENTRY = 13,
	PXTOP_RECORD_LOCK_DIRECT = 14,
	PXTOP_RECORD_LOCK_OPEN_WAIT = 15,
	PXTOP_RECORD_SAMPLE = 16,
	PXTOP_RECORD_LOCK_SAMPLE = 17,
	PXTOP_RECORD_VIEW = 18,
	PXTOP_RECORD_VIEW_ENTRY = 19,
	PXTOP_RECORD_VIEW_DIRECT = 20,
	PXTOP_RECORD_VIEW_OPEN_WAIT = 21,
	PXTOP_RECORD_VIEW_SAMPLE = 22,
	PXTOP_RECORD_VIEW_TICK = 23,
	PXTOP_RECORD_FACT = 24,
	PXTOP_RECORD_LOCK_FACT = 25,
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

enum view_field {
	VIEW_THRESHOLD = 2,
	VIEW_LOST = 3, /* then unmatched, and direct events dropped */
	VIEW_NAME = 30,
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
	FRAME_FUNCTION_START = 11,
	FRAME_LANGUAGE = 12,
	FRAME_ROLE = 13,
};

enum stack_field {
	STACK_ID = 1,
	STACK_FRAMES = 2,
	STACK_TRUNCATED = 3,
};

/* Entries, direct events and open waits all begin with these. */
enum key_record_field {
	KEY_STACK = 1,
	KEY_PID = 2,
	KEY_TID = 3,
	KEY_KIND = 4,
	KEY_COMM = 5,
	KEY_PROCESS = 6,
	KEY_CGROUP = 7,
	KEY_OVERFLOW = 8,
	/* An access has other fields by these numbers. */
	KEY_HINT = 20,
	KEY_CULPRIT = 21,
	KEY_OBJECT = 22,
	KEY_SITES = 23,
	KEY_WAIT_OBJECT = 24,
	KEY_VIEW = 30,
	KEY_CPU = 31,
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

enum object_field {
	OBJECT_ADDRESS = 1,
	OBJECT_PLACE = 2,
	OBJECT_NAME = 3,
};

enum wait_object_field {
	WAIT_OBJECT_NAME = 1,
	WAIT_OBJECT_CLIENT = 2,
	WAIT_OBJECT_MOUNT = 3,
	WAIT_OBJECT_DEVICE = 4,
	WAIT_OBJECT_TYPE = 5,
	WAIT_OBJECT_USE = 6,
	WAIT_OBJECT_FLAGS = 7,
};

enum party_field {
	PARTY_PID = 1,
	PARTY_TID = 2,
	PARTY_COMM = 3,
	PARTY_PROCESS = 4,
};

enum fact_field {
	FACT_FIELD_KIND = 1,
	FACT_FIELD_DETAIL = 2,
	FACT_FIELD_SUBJECT = 3,
	FACT_FIELD_OTHER = 4,
	FACT_FIELD_OBJECT = 5,
	FACT_FIELD_NAME = 6,
	FACT_FIELD_FILE = 7,
	FACT_FIELD_DEVICE = 8,
	FACT_FIELD_LIMIT = 9,
	FACT_FIELD_PERIOD = 10,
	FACT_FIELD_COVERED = 11,
	FACT_FIELD_VALUES = 12, /* the first of FACT_VALUES */
};

enum entry_field {
	ENTRY_COUNT = 9,
	ENTRY_TOTAL = 10,
	ENTRY_MIN = 11,
	ENTRY_MAX = 12,
	ENTRY_MAX_START = 13,
	ENTRY_MAX_BEGAN_BEFORE_TRACING = 14,
	ENTRY_COUNTED_MIN = 15,
	ENTRY_COUNTED_MAX = 16,
	ENTRY_SAMPLED = 17,
	ENTRY_BIN = 18,
	ENTRY_RUNNABLE = 19,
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

/* An access begins with a key, whose kind is its packed shape. */
enum access_field {
	ACCESS_SAMPLES = 9,
	ACCESS_TIME = 10,
	ACCESS_LINE_ADDRESS = 11,
	ACCESS_LINE_ID = 12,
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
	TICK_UNTRACED = 11,
	TICK_LONGEST_GAP = 12,
};

/* A writer starts its ids again before it has this many frames or stacks. */
#define ID_LIMIT (1U << 18)
#define STACK_FRAME_LIMIT 4096
