/* A perf event and its mmap pages. */
#include "perf/ring.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/cpus.h"

size_t perf_ring_mapped_bytes(size_t bytes, size_t page_bytes)
{
	return page_bytes + (bytes ? MAX(bytes, page_bytes) : 0);
}

bool perf_ring_open(struct perf_ring *ring, const struct perf_event_attr *attributes, int tid,
		    int cpu, size_t bytes)
{
	uint64_t generation = cpu < 0 ? 0 : cpu_generation((uint32_t)cpu);
	scoped_fd int fd =
		(int)syscall(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	size_t size = perf_ring_mapped_bytes(bytes, (size_t)sysconf(_SC_PAGESIZE));
	void *mapped =
		fd < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	/* perf gives EPERM for the limit on locked memory, where mlock gives EAGAIN. */
	if (mapped == MAP_FAILED && fd >= 0 && errno == EPERM)
		errno = EAGAIN;
	if (mapped == MAP_FAILED)
		return false;
	*ring = (struct perf_ring){
		.fd = take_fd(&fd), .control = mapped, .mapped_size = size, .generation = generation
	};
	return true;
}

void perf_ring_close(struct perf_ring *ring)
{
	if (ring->control)
		munmap(ring->control, ring->mapped_size);
	ring->control = NULL;
	close_fd(&ring->fd);
}

bool perf_ring_is_dead(const struct perf_ring *ring, uint32_t cpu)
{
	return ring->control && ring->generation != cpu_generation(cpu);
}

size_t perf_ring_drain(struct perf_ring *ring, struct buffer *records)
{
	struct perf_event_mmap_page *control = ring->control;

	if (!perf_ring_has_records(ring))
		return SIZE_MAX;

	const uint8_t *data = (const uint8_t *)control + control->data_offset;
	uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
	size_t size = head - control->data_tail,
	       offset = control->data_tail & (control->data_size - 1);
	size_t before_wrap = MIN(size, control->data_size - offset);

	buffer_append(records, data + offset, before_wrap);
	buffer_append(records, data, size - before_wrap);
	__atomic_store_n(&control->data_tail, head, __ATOMIC_RELEASE);
	return control->data_size - size;
}
