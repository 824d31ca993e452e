/* Feeds each tier of a store, and decides where its blocks and pieces end. */
#include "recording/store/writer.h"

#include "recording/store/piece_writer.h"
#include "recording/store/summary.h"
#include "recording/tick_log.h"

/* Of detail, before and after what was found. */
#define MARGIN_NS (10 * NS_PER_SECOND)
/* Eviction goes by whole pieces, so none may be a large part of what is kept. */
#define KEEP_DIVISOR 8
#define SIZE_DIVISOR 32
/* From this tier up, a piece has one block. Evicting it then leaves little to be read from finer
 * ones. */
#define FIRST_TIER_OF_SINGLE_BLOCKS (TIERS - 2)

struct tier_writer {
	struct piece_writer bytes;
	struct piece_name piece;
	bool has_piece;
	struct encoder encoder;
	struct finding_log findings; /* for its next block */

	/* These two are only for the summaries. */
	struct tick_writer records;
	struct summary summary;
};

struct store_writer {
	struct keeper *keeper;
	struct store_limits limits;
	struct store_run run;
	struct buffer description;
	struct clock_anchor anchor;
	uint64_t offset_ns; /* from the ticks' clock to the store's, modulo 2^64 */
	struct tick_log detail;
	struct tier_writer tiers[TIERS];
};

struct store_writer *store_writer_create(struct keeper *keeper, const struct store_run *run)
{
	struct store_writer *writer = must_zalloc(sizeof(*writer));

	writer->keeper = keeper;
	writer->limits = keeper_limits(keeper);
	writer->run = *run;
	writer->anchor = run->start;
	writer->offset_ns = keeper_opening_time_ns(keeper) - run->start.time_ns;
	piece_describe_run(&writer->description, &run->views, run->arguments, writer->limits);
	tick_log_init(&writer->detail, &writer->run.views, &writer->tiers[TIER_DETAIL].encoder);
	writer->detail.leaves_histories = true;
	for (enum tier tier = TIER_SUMMARY; tier < TIERS; tier++) {
		writer->tiers[tier].records.encoder = &writer->tiers[tier].encoder;
		summary_init(&writer->tiers[tier].summary, &writer->run.views, run->start.time_ns);
	}
	return writer;
}

static struct window on_store_clock(const struct store_writer *writer, struct window window)
{
	return (struct window){ window.start_ns + writer->offset_ns,
				window.end_ns + writer->offset_ns };
}

static void end_piece(struct store_writer *writer, enum tier tier)
{
	struct tier_writer *own = &writer->tiers[tier];

	own->has_piece = false;
	if (tier == TIER_DETAIL) {
		tick_log_stand_alone(&writer->detail);
		return;
	}
	tick_writer_clear(&own->records);
	piece_writer_free(&own->bytes);
}

/* Call it before a block is encoded, since that may use the names in the blocks before. */
static void check_piece(struct store_writer *writer, enum tier tier)
{
	const struct tier_writer *own = &writer->tiers[tier];

	if (own->has_piece && keeper_has_dropped(writer->keeper, &own->piece))
		end_piece(writer, tier);
}

/* Sends the records that the tier's encoder has gathered. */
static void write_block(struct store_writer *writer, enum tier tier, struct window ticks)
{
	struct tier_writer *own = &writer->tiers[tier];
	struct window block = on_store_clock(writer, ticks);
	struct buffer bytes = { 0 };

	if (!own->has_piece) {
		struct clock_anchor start = {
			ticks.start_ns, clock_anchor_wall_ns(writer->anchor, ticks.start_ns)
		};

		own->piece = piece_name_of(tier, block.start_ns, start.wall_ns);
		own->has_piece = true;
		piece_writer_begin(&own->bytes, &writer->description, block.start_ns, start,
				   &bytes);
	}
	/* A reader that wants only a part of a summary's time goes to the finer tiers. */
	if (tier != TIER_DETAIL)
		finding_log_join_repeats(&own->findings);
	piece_writer_add_block(&own->bytes, block, &own->encoder.records, &own->findings,
			       writer->run.name_of, &bytes);
	keeper_append(writer->keeper, &own->piece, block, bytes);
	buffer_free(&own->encoder.records);
	if (tier + 1 < TIERS) {
		vector_for_each(finding, &own->findings.list)
			finding_log_add(&writer->tiers[tier + 1].findings, finding_clone(finding));
	}
	finding_log_clear(&own->findings);
}

static bool is_piece_full(const struct store_writer *writer, enum tier tier, uint64_t end_ns)
{
	const struct tier_writer *own = &writer->tiers[tier];

	return own->has_piece && (own->bytes.size >= writer->limits.max_bytes / SIZE_DIVISOR ||
				  end_ns + writer->offset_ns - own->piece.start_ns >=
					  writer->limits.keep_ns / KEEP_DIVISOR);
}

/* Ends a block of a summary, and with it the piece of the tier below. */
static void write_summary(struct store_writer *writer, enum tier tier)
{
	struct tier_writer *own = &writer->tiers[tier];
	struct window ticks = summary_window(&own->summary);

	end_piece(writer, tier - 1);
	if (!window_length_ns(ticks))
		return;
	if (tier == TIER_SUMMARY)
		summary_add_open_waits(&own->summary, UINT64_MAX);
	summary_shrink(&own->summary);
	check_piece(writer, tier);
	/* A coarse block that is longer than what is kept would be evicted at once. */
	if (tier == TIER_SUMMARY || window_length_ns(ticks) <= writer->limits.keep_ns) {
		tick_writer_write_tick(&own->records, &own->summary.views, 0);
		write_block(writer, tier, ticks);
	} else {
		end_piece(writer, tier);
		finding_log_clear(&own->findings);
	}
	if (tier + 1 < TIERS)
		summary_add_tick(&writer->tiers[tier + 1].summary, &own->summary.views, 0);
	if (tier >= FIRST_TIER_OF_SINGLE_BLOCKS || is_piece_full(writer, tier, ticks.end_ns))
		end_piece(writer, tier);
	summary_restart(&own->summary);
}

/* When the wall clock next passes a multiple of the tier's length, on the ticks' clock. */
static uint64_t block_due_ns(const struct store_writer *writer, enum tier tier)
{
	uint64_t start_ns = summary_window(&writer->tiers[tier].summary).start_ns;
	uint64_t length_ns = tier_block_ns(tier);

	return start_ns + length_ns - clock_anchor_wall_ns(writer->anchor, start_ns) % length_ns;
}

uint64_t store_writer_due_ns(const struct store_writer *writer)
{
	return block_due_ns(writer, TIER_SUMMARY);
}

static void add_tick(struct store_writer *writer, size_t index, struct window tick)
{
	check_piece(writer, TIER_DETAIL);
	tick_log_take(&writer->detail, tick.end_ns);
	write_block(writer, TIER_DETAIL, tick);
	summary_add_tick(&writer->tiers[TIER_SUMMARY].summary, &writer->run.views, index);
	if (tick.end_ns < block_due_ns(writer, TIER_SUMMARY) &&
	    !is_piece_full(writer, TIER_DETAIL, tick.end_ns))
		return;
	write_summary(writer, TIER_SUMMARY);
	for (enum tier tier = TIER_SUMMARY + 1;
	     tier < TIERS && tick.end_ns >= block_due_ns(writer, tier); tier++)
		write_summary(writer, tier);
}

void store_writer_add_ticks(struct store_writer *writer)
{
	const struct history *first = writer->run.views.items[0].history;

	for (size_t i = 0; i < first->ticks.count; i++) {
		struct window tick = tick_window(&first->ticks.items[i]);

		if (tick.end_ns > writer->detail.end_ns && window_length_ns(tick))
			add_tick(writer, i, tick);
	}
}

void store_writer_add_finding(struct store_writer *writer, const struct finding *finding)
{
	struct finding stored = finding_clone(finding);
	uint64_t now = MAX(writer->detail.end_ns, writer->run.start.time_ns) + writer->offset_ns;

	vector_for_each(occurrence, &stored.occurrences)
		occurrence->time_ns =
			MAX(occurrence->time_ns, writer->run.start.time_ns) + writer->offset_ns;

	struct occurrence last = *finding_last_occurrence(&stored);

	/* The finding itself is in the next block of detail, which must stay too. */
	keeper_want_detail(
		writer->keeper,
		(struct window){ last.time_ns - MIN(last.time_ns, MARGIN_NS),
				 MAX(last.time_ns + last.length_ns + MARGIN_NS, now + 1) });
	finding_log_add(&writer->tiers[TIER_DETAIL].findings, stored);
}

static void write_all_summaries(struct store_writer *writer)
{
	for (enum tier tier = TIER_SUMMARY; tier < TIERS; tier++)
		write_summary(writer, tier);
}

void store_writer_step_clock(struct store_writer *writer, struct clock_anchor anchor)
{
	write_all_summaries(writer);
	writer->anchor = anchor;
}

void store_writer_prepare_to_forget(struct store_writer *writer, uint64_t until_ns)
{
	summary_add_open_waits(&writer->tiers[TIER_SUMMARY].summary, until_ns);
}

bool store_writer_finish(struct store_writer *writer)
{
	write_all_summaries(writer);

	bool is_written = keeper_close(writer->keeper);

	tick_log_clear(&writer->detail);
	for (struct tier_writer *own = writer->tiers; own < writer->tiers + TIERS; own++) {
		piece_writer_free(&own->bytes);
		encoder_free(&own->encoder);
		finding_log_clear(&own->findings);
		tick_writer_clear(&own->records);
		summary_free(&own->summary);
	}
	buffer_free(&writer->description);
	free(writer);
	return is_written;
}
