/* Plays a recording into aggregators. */
#pragma once

#include "collect/perf/decoder.h"
#include "recording/recording.h"

struct replay;

/* The forms in which a file may hold a view. */
struct view_format {
	const char *name;
	const struct tick_codec *codec;		    /* of its ticks; or NULL */
	const struct decoder_type *const *decoders; /* of perf's events; NULL-terminated, or NULL */
};

/* Ticks are preferred, and then the first decoder that suits. Both are NULL if there is nothing. */
struct view_content {
	const struct recorded_view *ticks;
	const struct decoder_type *events;
};

struct replayed_view {
	struct view_format format;
	const char *record_command; /* for an error to suggest */
	struct aggregator *aggregator;
	uint64_t threshold_ns;
	/* Also keep the longest events below the threshold, in case that is lowered. */
	bool keeps_spare_directs;
};

/* `ctx` is that of the run, whose options may rule out the ticks; or NULL. */
struct view_content replay_find_content(const struct recording *recording,
					struct view_format format, const struct context *ctx);

static inline bool view_content_exists(struct view_content content)
{
	return content.ticks || content.events;
}

struct recorded_machine replay_describe_machine(const struct recording *recording);

/* The arguments must outlive it. */
struct replay *replay_create(struct recording *recording, struct context *ctx,
			     const struct progress *progress);
void replay_destroy(struct replay *replay);
/* The decoder's threshold is the length from which it lists every direct event. */
const struct decoder *replay_add_view(struct replay *replay, const struct replayed_view *view,
				      struct error *error);

/*
 * Chooses the part to play, from bounds of which either may be 0, and plays what comes before it.
 * Recorded ticks cannot be divided, so it may grow to hold whole ones.
 */
bool replay_begin(struct replay *replay, struct window bounds, bool has_intervals,
		  struct window *window, struct error *error);
/* Plays on, and closes a tick at that time or the nearest that it can. Sets the time to that. */
bool replay_advance(struct replay *replay, uint64_t *until_ns, struct error *error);
/* Adds the warnings that the recording calls for. */
void replay_warn(struct replay *replay);
