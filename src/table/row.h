/* A row of a table: the merged entries that have the same values in the fields of a grouping. */
#pragma once

#include "table/entry.h"

/*
 * What tells one row from another. It has only the grouping's fields, and the rest are zero. Names
 * and stacks are here as hashes of their text, never as pointers, so a row has the same key after
 * a refresh, and in another data set. Compared as bytes.
 *
 * A grouping by thread, process or address has those ids here too, and they differ between two runs
 * of a program. report/labels.h gives every row a key of names alone, which does not.
 */
struct row_key {
	uint64_t stack, name, cgroup, object;
	uint64_t address, object_id;
	uint32_t pid, tid;
	uint32_t cpu, kind;
	uint32_t reason, overflow;
	char comm[COMM_SIZE];
	struct culprit culprit; /* its identity alone, which has no stack */
};

/* A source line, or where there is none, an instruction or a function. */
struct hot_line {
	struct stack *stack; /* a reference, which keeps the frame */
	const struct frame *frame;
	uint64_t total_ns;
};

/* A row of many stacks is better told by its functions. */
static inline bool hot_lines_have_offsets(uint32_t fields)
{
	return fields & (BY_STACK | BY_FUNCTION);
}

struct row {
	struct row_key key;
	/*
	 * The key that labels it: that of its heaviest stack, but with its heaviest culprit. The
	 * heaviest is the one with the most time.
	 */
	struct key heaviest;
	uint32_t fields;	  /* the enum key_field bits that are true of the whole row */
	bool estimated;		  /* its count and total rest on samples */
	bool is_hidden;		  /* by the query's refinement */
	bool is_below_threshold;  /* which is then the refinement's only reason */
	bool stack_pending;	  /* the resolver has not finished with its stack */
	bool has_several_objects; /* such as locks, of which `heaviest` has one */
	bool is_busy;		  /* not all of its time is idle */
	uint32_t capabilities;	  /* its history's */
	enum reason reason;	  /* of that stack, if the query asks for causes */
	struct task_names latest_names;
	uint64_t heaviest_ns; /* the time by which `heaviest` was chosen */
	uint64_t culprit_ns;  /* the time of that culprit */
	struct stats stats;
	uint64_t table_ns;  /* of all its table's rows together */
	uint64_t window_ns; /* the length of that table's window */
	/* Grouped by function, `stats` has its own time, and this has the time in what it calls. */
	uint64_t callees_ns;
	uint64_t heaviest_call_ns, last_entry; /* profile.c's, as it sums that */
	VECTOR(struct hot_line) hot_lines;     /* the heaviest first, if the query asks for them */
	char *culprit_ran_in;		       /* see report/runners.h; or NULL */
	uint64_t hold_ns;		       /* of a lock: the mean of those seen; or 0 */
	/* These two only if the query refines its rows. */
	struct map parts; /* its entries, from struct key to struct stats */
	void *detail;	  /* the refinement's own; the table frees it */
};

/* The key of the row in which an entry is counted, when grouped by these enum key_field bits. */
struct row_key row_key_of(const struct entry_type *type, const struct key *key, uint32_t fields);
/* What a row_key has as its `stack`, when grouped by function. */
uint64_t function_identity(const struct frame *frame, uint32_t fields);
/* The function of such a row, in its heaviest stack. NULL for time with no stack. */
const struct frame *row_function(const struct row *row);
/* Appends its name. */
void row_name_function(const struct row *row, struct buffer *out);
/* Its time, with that of its function's callees. */
static inline uint64_t row_total_ns(const struct row *row)
{
	return row->stats.total_ns + row->callees_ns;
}
