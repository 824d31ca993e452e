/* Shows or writes a comparison, and judges it. */
#include "cli/diff.h"

#include <errno.h>
#include <signal.h>

#include "diff/formats.h"
#include "session/compare.h"
#include "session/output.h"
#include "ui/diff_screen.h"

#define EXIT_REGRESSION 3

static bool write_comparison(const struct comparison *comparison, const struct command_line *line,
			     struct error *error)
{
	struct output output;

	signal(SIGPIPE, SIG_IGN);

	bool is_written = output_open(&output, line->output, false);

	if (is_written) {
		output.waits_for_reader = true;
		comparison_writer_of(line->export.format)(output.stream, comparison, &line->export);
		is_written = output_end_snapshot(&output);
		is_written = output_close(&output) && is_written;
	}
	return is_written || errno == EPIPE ||
	       fail(error, "cannot write %.300s: %s",
		    line->output ? line->output : "to standard output", strerror(errno));
}

static int judge(const struct comparison *comparison, struct regression_limit limit)
{
	uint64_t limit_ns = limit.is_share ? scaled(comparison->busy_ns[BEFORE],
						    (double)limit.size / SHARE_UNIT)
					   : limit.size;

	vector_for_each(change, &comparison->changes) {
		if (!limit.is_given || !change->is_regression ||
		    difference_size_ns(&change->difference) <= limit_ns)
			continue;
		complain("a regression is larger than %s in each %s: %s",
			 format_duration(limit_ns).text, comparison_unit(comparison), change->text);
		return EXIT_REGRESSION;
	}
	return EXIT_SUCCESS;
}

int diff_run(const struct arguments *arguments)
{
	const struct command_line *line = &arguments->line;
	struct comparison comparison = { 0 };
	struct error error;
	bool succeeded = compare_sides(line, &arguments->display, &comparison, &error) &&
			 (line->batch ? write_comparison(&comparison, line, &error)
				      : diff_screen_run(&comparison, &line->screen, &error));
	int status = succeeded ? judge(&comparison, line->diff.limit) : EXIT_FAILURE;

	if (!succeeded)
		complain("%s", error.message);
	comparison_free(&comparison);
	return status;
}
