/* A column is declared once. The screen, each format, sorting and help all work from that. */
#pragma once

#include "table/row.h"

enum unit {
	UNIT_TEXT,
	UNIT_NUMBER,
	UNIT_DURATION,
	UNIT_TIMESTAMP,
	UNIT_ADDRESS,
	UNIT_SHARE, /* in millionths, and shown as a percentage */
	UNIT_FLAG,
};

struct value {
	bool known;
	char mark; /* '~' before an estimate, '>' before a lower bound, or 0 */
	uint64_t number;
	const char *text;
};

/* What a piece of text means, which the screen shows as a colour. */
enum tone {
	TONE_PLAIN,
	TONE_FAINT,
	TONE_STRONG,
	TONE_ACCENT,
	TONE_GOOD,
	TONE_CAUTION,
	TONE_WARNING,
};

/* What a text is, and so how it is best shortened. */
enum content {
	CONTENT_OTHER,
	CONTENT_FUNCTION, /* see symbols/short_name.h */
	CONTENT_PATH,
};

struct column {
	const char *name;  /* the sort key; with "_ns" after a time, the JSON field */
	const char *title; /* in a view's full table in text, which scripts may read */
	const char *label; /* anywhere else, if plainer words say it better; or NULL */
	const char *help;
	enum unit unit;
	enum content content;
	/* Text that the getter composes goes into `scratch`, which it is given empty. */
	struct value (*get)(const struct row *row, struct buffer *scratch);
	uint32_t needs;	 /* enum key_field bits: it has a value only in rows grouped by them */
	bool is_culprit; /* in JSON, it is an object */
	/* Set if it is a picture, which is for people only. Gives the tone of each letter. */
	enum tone (*tone_of)(char letter);
	enum tone (*tone_of_row)(const struct row *row); /* of the whole cell; may be NULL */
	bool is_profile_label; /* pprof has it as a label of each sample */
	bool is_key;	       /* it says whose time this is, and is no metric */
};

static inline const char *column_label(const struct column *column)
{
	return column->label ? column->label : column->title;
}

static inline struct value number_value(uint64_t number)
{
	return (struct value){ .known = true, .number = number };
}

static inline struct value text_value(const char *text)
{
	return (struct value){ .known = text, .text = text };
}

/* For UNIT_SHARE. It has the part's mark, and is unknown if that is. */
struct value share_value(struct value part, uint64_t whole);

#define UNKNOWN_VALUE ((struct value){ .known = false })

/* Defines a getter whose value is one expression of `row`. */
#define COLUMN_GETTER(function, ...)                                                               \
	static struct value function(const struct row *row, struct buffer *scratch)                \
	{                                                                                          \
		(void)scratch;                                                                     \
		return __VA_ARGS__;                                                                \
	}

/* The value lasts until `scratch` is next used. */
struct value column_value(const struct column *column, const struct row *row,
			  struct buffer *scratch);
/* Replaces the buffer's contents with the value as people read it. It may hold untrusted names. */
void column_format(const struct column *column, const struct row *row, struct buffer *out);
/* Appends the name of its field in JSON and CSV. */
void column_field_name(const struct column *column, struct buffer *out);

/* What stands in for the frames of a row that has none. */
const char *missing_stack_label(const struct row *row);

/* Columns that mean the same in every view. */
extern const struct column column_count, column_total, column_share, column_avg, column_max,
	column_p50, column_p99, column_open, column_estimated, column_sampled, column_at_least,
	column_pid, column_tid, column_comm, column_cgroup, column_idle, column_waker;

/* Getters of the row's heaviest culprit, and of where it was. */
struct value get_culprit(const struct row *row, struct buffer *scratch);
struct value get_culprit_place(const struct row *row, struct buffer *scratch);
