/* The constants of perf.data that <linux/perf_event.h> lacks. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#define PERF_MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2", if little-endian */
#define PERF_FILE_HEADER_SIZE 104
#define PERF_PIPE_HEADER_SIZE 16
#define PERF_RECORD_LIMIT 65535
/* perf pads the strings of its header to this. */
#define PERF_STRING_ALIGN 64

/* Records that perf writes, and not the kernel. */
enum perf_user_record {
	USER_RECORD_FIRST = 64,
	USER_RECORD_ATTR = 64,
	USER_RECORD_TRACING_DATA = 66,
	USER_RECORD_BUILD_ID = 67,
	USER_RECORD_FINISHED_ROUND = 68,
	USER_RECORD_AUXTRACE = 71,
	USER_RECORD_THREAD_MAP = 73,
	USER_RECORD_EVENT_UPDATE = 78,
	USER_RECORD_FEATURE = 80,
	USER_RECORD_COMPRESSED = 81,
	USER_RECORD_COMPRESSED2 = 83,
};

/* The sections that follow a file's records. */
enum perf_feature {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_OSRELEASE = 4,
	FEATURE_VERSION = 5,
	FEATURE_ARCH = 6,
	FEATURE_NRCPUS = 7,
	FEATURE_CMDLINE = 11,
	FEATURE_EVENT_DESC = 12,
	FEATURE_NUMA_TOPOLOGY = 14,
	FEATURE_DIR_FORMAT = 24,
	FEATURE_LIMIT = 256,
};

/* In the `misc` of a BUILD_ID record: the byte after the id gives its size. */
#define MISC_BUILD_ID_SIZE (1U << 15)
/* In that of a LOST_SAMPLES record: perf's BPF filter dropped them on purpose. */
#define MISC_LOST_TO_FILTER (1U << 15)

#define BUILD_ID_BYTES 20
#define KERNEL_MAP_NAME "[kernel.kallsyms]"
#define TRACING_MAGIC "\027\010Dtracing"

#define OFF_CPU_EVENT "offcpu-time"
/* Off-CPU time that was summed over the run has times from here up, so that it sorts last. */
#define SUMMED_TIME UINT64_C(0xffffffff00000000)
