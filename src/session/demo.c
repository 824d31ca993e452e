/* The recording that --demo opens. */
#include "session/demo.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "base/file.h"
#include "base/limits.h"

static const signed char compressed[] = {
#include "data/demo.data.zst.inc"
};

int demo_open(struct error *error)
{
	size_t size = ZSTD_getFrameContentSize(compressed, sizeof(compressed));
	scoped_free void *bytes = must_malloc(size);
	scoped_fd int fd = memfd_create("pxtop-demo", MFD_CLOEXEC);

	if (ZSTD_decompress(bytes, size, compressed, sizeof(compressed)) != size)
		error_set(error, "the demo that is built in is damaged. Build pxtop again");
	else if (fd < 0 || !write_whole(fd, bytes, size) || lseek(fd, 0, SEEK_SET))
		error_set(error, "cannot unpack the demo: %s. %s", strerror(errno),
			  limit_remedy(errno) ? limit_remedy(errno) : "Free some memory");
	else
		return take_fd(&fd);
	return -1;
}
