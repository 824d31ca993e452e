/* Makes up records. */
#include "recording/synthesis.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "symbols/process/address_space.h"
#include "symbols/process/live_process.h"

/* A thread, a time, a CPU and an id. Zeroes stand for the first event, and for no time at all. */
#define TRAILER_SIZE (4 * sizeof(uint64_t))
#define PATH_LIMIT 4096

static void finish(struct buffer *out, size_t start)
{
	buffer_repeat(out, '\0', TRAILER_SIZE);
	record_end(out, start);
}

static size_t begin_mapping(struct buffer *out, uint32_t type, uint16_t misc,
			    const struct process_event *map)
{
	size_t start = record_begin(out, type, misc);

	buffer_put_u32(out, map->pid);
	buffer_put_u32(out, map->tid);
	buffer_put_u64(out, map->start);
	buffer_put_u64(out, map->end - map->start);
	buffer_put_u64(out, map->file_offset);
	return start;
}

static void put_kernel_map(struct buffer *out, const char *name, struct address_range range,
			   uint64_t ref_reloc_sym)
{
	size_t start = begin_mapping(out, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL,
				     &(struct process_event){ .pid = UINT32_MAX,
							      .start = range.start,
							      .end = range.end,
							      .file_offset = ref_reloc_sym });

	record_put_text(out, name);
	finish(out, start);
}

void synthesize_kernel(struct buffer *out, const struct recorded_kernel *kernel)
{
	scoped_free char *image = must_asprintf(KERNEL_MAP_NAME "%s", kernel->ref_reloc_sym);

	if (!kernel->ref_reloc_address)
		return;
	put_kernel_map(
		out, image,
		(struct address_range){ .start = kernel->ref_reloc_address, .end = kernel->end },
		kernel->ref_reloc_address);
	vector_for_each(module, &kernel->modules) {
		scoped_free char *name = must_asprintf("[%s]", module->name);

		put_kernel_map(out, name, module->range, 0);
	}
}

void synthesize_task(struct buffer *out, const struct proc_task *task)
{
	uint32_t parent = task->pid == task->tid ? task->parent_pid : task->pid;
	size_t start = record_begin(out, PERF_RECORD_FORK, PERF_RECORD_MISC_FORK_EXEC);

	buffer_put_u32(out, task->pid);
	buffer_put_u32(out, parent);
	buffer_put_u32(out, task->tid);
	buffer_put_u32(out, parent);
	buffer_put_u64(out, 0);
	finish(out, start);

	start = record_begin(out, PERF_RECORD_COMM, 0);
	buffer_put_u32(out, task->pid);
	buffer_put_u32(out, task->tid);
	record_put_text(out, task->comm);
	finish(out, start);
}

void synthesize_mappings(struct buffer *out, const struct proc_task *task, bool with_data)
{
	scoped_buffer struct buffer maps = { 0 };

	live_process_read_file(&maps, task->tid, "maps");
	for (char *rest = maps.bytes, *line; (line = strsep(&rest, "\n"));) {
		struct process_event map = { .pid = task->pid, .tid = task->pid };

		if (!parse_mapping_line(line, &map) || (map.is_data && !with_data) ||
		    strlen(map.path) >= PATH_LIMIT)
			continue;

		size_t start = begin_mapping(out, PERF_RECORD_MMAP2,
					     PERF_RECORD_MISC_USER |
						     (map.is_data ? PERF_RECORD_MISC_MMAP_DATA : 0),
					     &map);

		buffer_put_u32(out, major(map.device));
		buffer_put_u32(out, minor(map.device));
		buffer_put_u64(out, map.inode);
		buffer_put_u64(out, 0); /* the inode's generation */
		buffer_put_u32(out, PROT_READ | (map.is_data ? 0 : PROT_EXEC));
		buffer_put_u32(out, map.is_shared ? MAP_SHARED : MAP_PRIVATE);
		record_put_text(out, *map.path ? map.path : "//anon");
		finish(out, start);
	}
}

void synthesize_cgroup(struct buffer *out, uint64_t id, const char *path)
{
	size_t start = record_begin(out, PERF_RECORD_CGROUP, 0);

	buffer_put_u64(out, id);
	record_put_text(out, path);
	finish(out, start);
}

void synthesize_lost(struct buffer *out, uint64_t lost)
{
	size_t start = record_begin(out, PERF_RECORD_LOST_SAMPLES, 0);

	buffer_put_u64(out, lost);
	finish(out, start);
}
