/* A libFuzzer harness that reads its input as a recording, through one of pxtop's commands. */
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/info.h"
#include "cli/parse.h"
#include "session/batch.h"

/* The input's size picks one, so that the input itself stays a plain recording. */
static const char *const lines[] = {
	"--format json --threshold 0 --off-cpu-thresh 0",
	"--format csv --interval 0.1 --count 4",
	"--batch -v --group-by thread -p 7,100",
	"--format json --time 10,100.1",
	"kwork timehist -g",
	"kwork top",
	"kwork report -S -C 0",
	"lock contention -v",
	"c2c report",
	"info",
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped_fd int fd = memfd_create("input", 0);
	scoped_free char *typed =
		must_asprintf("pxtop %s -i /proc/self/fd/%d", lines[size % ARRAY_SIZE(lines)], fd);
	word_list words = { 0 };
	struct arguments arguments;
	struct error error;

	words_split(&words, typed, " ");
	vector_push(&words, NULL);
	if (!write_whole(fd, data, size) || !parse_arguments(words.items, &arguments, &error))
		abort();
	if (arguments.action == ACTION_INFO) {
		info_run(stdout, &arguments.line, &error);
	} else {
		struct session *session =
			session_create(&arguments.line, &arguments.display, &error);

		if (session) {
			batch_run(session, &arguments.line, &arguments.display, &error);
			session_destroy(session);
		}
	}
	arguments_free(&arguments);
	words_free(&words);
	return 0;
}
