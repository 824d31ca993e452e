/* What a live run has cost, and how much of a window it has traced. */
#pragma once

#include "dataset/dataset.h"

enum cost_accuracy {
	COST_UNKNOWN,	/* it is a recording */
	COST_ESTIMATED, /* the hooks' part is from a sample of their runs */
	COST_AT_LEAST,	/* the work of perf events in the kernel is not in it */
};

struct cost {
	double percent; /* of all online CPUs */
	enum cost_accuracy accuracy;
};

struct cost_reader {
	uint64_t time_ns, spent_ns;
};

/* The data set must have begun. */
struct cost_reader cost_reader_start(const struct dataset *dataset);
/* The cost from the last reading until the last tick. */
struct cost cost_reader_take(struct cost_reader *reader, const struct dataset *dataset);

struct traced_share {
	double percent; /* of the time, in which every hook was attached */
	uint64_t untraced_ns;
	/* Every wait that is this long was seen singly. It is 0 under full tracing. */
	uint64_t promised_wait_ns;
};

struct traced_share traced_share_of(const struct dataset *dataset, struct window window);
/* Appends what it means for the figures, as whole sentences. */
void traced_share_describe(struct traced_share share, struct buffer *out);
