/* `perf kwork timehist`: a line for each run, on standard output, as it ends. */
#include <inttypes.h>

#include "base/units.h"
#include "bpf/kwork_run.h"
#include "views/kwork/perf_report.h"

#define DEFAULT_FRAMES 5

struct timehist {
	struct run_observer observer;
	const struct export_options *options;
	const struct selection *selection;
	bool has_titles;
	struct buffer line;
};

static void write_titles(struct timehist *timehist)
{
	static const char dashes[] = "------------------------------";

	if (timehist->has_titles)
		return;
	timehist->has_titles = true;
	printf(" %-17s  %-17s  %-6s  %-30s  %-10s  %-10s\n", "Runtime start", "Runtime end", "Cpu",
	       "Kwork name", "Runtime", "Delaytime");
	printf(" %-17s  %-17s  %-6s  %-30s  %-10s  %-10s\n", "", "", "", "(TYPE)NAME:NUM", "(msec)",
	       "(msec)");
	printf(" %.17s  %.17s  %.6s  %.30s  %.10s  %.10s\n", dashes, dashes, dashes, dashes, dashes,
	       dashes);
}

static void append_chain(struct buffer *line, const struct stack *stack, uint64_t limit)
{
	scoped_buffer struct buffer chain = { 0 };

	for (size_t i = 0; stack && i < limited(stack->count, limit ? limit : DEFAULT_FRAMES);
	     i++) {
		buffer_puts(&chain, i ? " <- " : " ");
		frame_name(&chain, stack->frames[i]);
	}
	text_append_safe(line, buffer_text(&chain));
}

static void see_run(void *context, const struct observed_run *run)
{
	struct timehist *timehist = context;
	struct buffer *line = &timehist->line;

	if (ferror(stdout) || !selection_keeps(timehist->selection, &run->key))
		return;
	write_titles(timehist);
	buffer_truncate(line, 0);
	buffer_printf(line, " %17s  %17s  [%04" PRIu32 "]  ", format_timestamp(run->start_ns).text,
		      format_timestamp(run->end_ns).text, run->key.cpu);
	perf_kwork_name(line, &run->key);
	buffer_printf(line, "  %10.3f ", in_ms(run->end_ns - run->start_ns));
	if (run->delay_ns == NO_DELAY)
		buffer_printf(line, " %10s ", "");
	else
		buffer_printf(line, " %10.3f ", in_ms(run->delay_ns));
	append_chain(line, stack_resolved(run->key.stack), timehist->options->max_stack);
	puts(line->bytes);
}

static void destroy(void *context)
{
	buffer_free(&((struct timehist *)context)->line);
	free(context);
}

static struct run_observer *observe(const struct export_options *options,
				    const struct selection *selection)
{
	struct timehist *timehist = must_malloc(sizeof(*timehist));

	*timehist = (struct timehist){
		.observer = { .see_run = see_run, .destroy = destroy, .context = timehist },
		.options = options,
		.selection = selection
	};
	return &timehist->observer;
}

/* If standard output has failed, so does the last line. */
static void write_end(FILE *out, const struct snapshot *snapshot,
		      const struct export_options *options)
{
	write_titles(options->observer->context);
	fflush(stdout);
	perf_kwork_write_losses(out, &snapshot->views[0].table.losses);
	fputc('\n', out);
}

const struct format perf_timehist_format = {
	.name = "timehist", .write = write_end, .shows_losses = true, .observe = observe
};
