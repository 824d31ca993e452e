/* A libFuzzer harness for the parsers of text. The variable PARSER names one. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"
#include "cli/configuration.h"
#include "cli/parse.h"
#include "symbols/kernel/kernel_symbols.h"
#include "symbols/process/perf_map.h"

static uint64_t address_in(const struct buffer *text, size_t eighth)
{
	return strtoull(buffer_text(text) + text->size * eighth / 8, NULL, 16) + eighth;
}

static void read_kallsyms(const struct buffer *text, const char *path)
{
	struct kernel_symbols *symbols =
		kernel_symbols_create(&(struct kernel_sources){ .kallsyms = path });
	scoped_buffer struct buffer out = { 0 };
	struct address_range range;
	uint64_t addresses[8];

	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++) {
		addresses[i] = address_in(text, i);
		kernel_symbols_describe(symbols, addresses[i], &out);
		kernel_symbols_extent(symbols, addresses[i], &range, &out);
	}
	kernel_symbols_find_clone(symbols, "finish_task_switch", &out);
	kernel_symbols_pack(symbols,
			    &(struct kernel_callchain){ .addresses = addresses,
							.count = ARRAY_SIZE(addresses),
							.ends_at_interrupt = true },
			    &out);
	kernel_symbols_destroy(symbols);
}

/* The file grows, and then is written anew. */
static void read_perf_map(const struct buffer *text, const char *path)
{
	scoped_free char *own = must_asprintf("/tmp/perf-%d.map", getpid());
	scoped_fd int fd = open(own, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0600);
	struct perf_map *map = perf_map_create((uint32_t)getpid(), (uint32_t)getpid());
	const size_t half = text->size / 2, starts[] = { 0, half, half };
	uint64_t offset;

	(void)path;
	for (size_t step = 0; step < ARRAY_SIZE(starts); step++) {
		if (!map || (step == 2 && ftruncate(fd, 0)) ||
		    !write_whole(fd, buffer_text(text) + starts[step], half))
			abort();
		perf_map_update(map, UINT64_MAX);
		for (size_t i = 0; i < 8; i++)
			perf_map_find(map, address_in(text, i), &offset);
	}
	perf_map_release(map);
}

static void read_configuration(const struct buffer *text, const char *path)
{
	struct arguments arguments = { 0 };
	struct error error;

	arguments_init(&arguments);
	configuration_apply(&arguments, text, path, true, &error);
	arguments_free(&arguments);
}

/* As a stack filter, and as rules for reasons. The text is also the name that they are tried on. */
static void read_filters(const struct buffer *text, const char *path)
{
	const char *name = buffer_text(text) + text->size / 2;
	scoped_buffer struct buffer packed = { 0 };
	struct stack_table stacks = { 0 };
	struct stack_filter filter = { 0 };
	struct error error;

	reason_rules_load(&stacks.rules, path, &error);
	stack_filter_add(&filter, buffer_text(text));
	frame_pack(&packed, &(struct frame){ .symbol = name, .kernel = text->size % 2 });

	struct stack *stack = stack_intern(&stacks, &packed, false);

	stack_filter_keeps(&filter, &(struct key){ .stack = stack });
	stack_filter_keeps(&filter, &(struct key){ .name = name });
	stack_release(stack);
	stack_filter_free(&filter);
	stack_table_clear(&stacks);
}

/* A line for each word. */
static void read_options(const struct buffer *text, const char *path)
{
	word_list words = { 0 };
	struct arguments arguments;
	struct error error;

	(void)path;
	/* It would open any file or device that the input names. */
	if (strstr(buffer_text(text), "--config"))
		return;
	vector_push(&words, must_strdup("pxtop"));
	words_split(&words, buffer_text(text), "\n");
	vector_push(&words, NULL);
	parse_arguments(words.items, &arguments, &error);
	arguments_free(&arguments);
	words_free(&words);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct {
		const char *name;
		void (*read)(const struct buffer *text, const char *path);
	} parsers[] = { { "kallsyms", read_kallsyms },
			{ "perf-map", read_perf_map },
			{ "configuration", read_configuration },
			{ "filters", read_filters },
			{ "options", read_options } };
	const char *wanted = getenv("PARSER");
	scoped_fd int fd = memfd_create("input", 0);
	scoped_free char *path = must_asprintf("/proc/self/fd/%d", fd);
	scoped_buffer struct buffer text = { 0 };

	buffer_append(&text, data, size);
	for (size_t i = 0; wanted && i < ARRAY_SIZE(parsers); i++) {
		if (!strcmp(wanted, parsers[i].name) && write_whole(fd, data, size)) {
			parsers[i].read(&text, path);
			return 0;
		}
	}
	abort();
}
