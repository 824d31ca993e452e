/* The tiers of a store, and the names of its pieces. */
#include "recording/store/layout.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "recording/store/format.h"

#define SUFFIX ".pxtop"
#define STAMP_FORMAT "%Y%m%dT%H%M%SZ"

static const struct {
	const char *name;
	uint64_t block_ns;
} tiers[TIERS] = {
	{ "detail", NS_PER_SECOND }, { "30s", 30 * NS_PER_SECOND }, { "10min", 10 * NS_PER_MINUTE },
	{ "2h", 2 * NS_PER_HOUR },   { "1d", NS_PER_DAY },
};

uint64_t tier_block_ns(enum tier tier)
{
	return tiers[tier].block_ns;
}

struct piece_name piece_name_of(enum tier tier, uint64_t start_ns, uint64_t wall_ns)
{
	struct piece_name name = { .start_ns = start_ns, .tier = tier };
	struct short_text stamp = { 0 };
	struct tm utc;

	strftime(stamp.text, sizeof(stamp.text), STAMP_FORMAT,
		 gmtime_r(&(time_t){ (time_t)(wall_ns / NS_PER_SECOND) }, &utc));

	scoped_free char *text =
		must_asprintf("%s-%s-%" PRIu64 SUFFIX, stamp.text, tiers[tier].name, start_ns);

	copy_name(name.text, text, sizeof(name.text));
	return name;
}

/* A name is a piece's only if pxtop would spell it just so. */
static bool parse_name(const char *text, struct piece_name *name)
{
	struct tm utc = { 0 };
	const char *rest = strptime(text, STAMP_FORMAT "-", &utc), *number = strrchr(text, '-');

	for (enum tier tier = 0; rest && tier < TIERS; tier++) {
		if (!starts_with(rest, tiers[tier].name))
			continue;
		*name = piece_name_of(tier, strtoull(number + 1, NULL, 10),
				      (uint64_t)timegm(&utc) * NS_PER_SECOND);
		return !strcmp(name->text, text) && name->start_ns <= INT64_MAX / 2;
	}
	return false;
}

static int compare_names(const void *left, const void *right)
{
	const struct piece_name *a = left, *b = right;

	if (a->start_ns != b->start_ns)
		return COMPARE(a->start_ns, b->start_ns);
	return a->tier != b->tier ? COMPARE(b->tier, a->tier) : strcmp(a->text, b->text);
}

bool piece_names_list(int directory, piece_name_list *names)
{
	int fd = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);
	struct piece_name name;

	if (!listing) {
		close_fd(&fd);
		return false;
	}
	for (const struct dirent *entry; (entry = readdir(listing));) {
		if (parse_name(entry->d_name, &name))
			vector_push(names, name);
	}
	closedir(listing);
	vector_sort(names, compare_names);
	return true;
}

/* Pieces that have been copied elsewhere are a store too. */
bool is_store(const char *path)
{
	scoped_fd int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	piece_name_list names = { 0 };

	if (directory < 0)
		return false;
	if (!faccessat(directory, STORE_MARKER, F_OK, 0))
		return true;
	piece_names_list(directory, &names);

	bool has_pieces = names.count;

	vector_free(&names);
	return has_pieces;
}
