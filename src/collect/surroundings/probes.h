/* Runs the programs of bpf/surroundings.bpf.c. If they are not loaded, each finds nothing. */
#pragma once

#include "base/buffer.h"
#include "bpf/surroundings.h"
#include "collect/bpf/programs.h"

struct context;

struct probes {
	struct surroundings_bpf *skeleton;
	struct programs programs;
	struct bpf_link *tasks, *files;
};

typedef VECTOR(struct other_end) end_list;
typedef VECTOR(struct end_holder) holder_list;
typedef VECTOR(struct task_totals) totals_list;
typedef VECTOR(struct task_state) state_list;

/* Call probes_close() even after a failure. */
bool probes_load(struct probes *probes, struct context *ctx, struct error *error);
void probes_close(struct probes *probes);

/* These three append to their last argument. */
void probes_sum_tasks(struct probes *probes, totals_list *totals);
/* It walks every open file of the machine. Ends past WANTED_END_LIMIT are not found. */
void probes_find_ends(struct probes *probes, const end_list *wanted, holder_list *holders);
void probes_look(const struct bpf_link *process, state_list *states);

/* For probes_look(), or NULL. The caller destroys it. */
struct bpf_link *probes_open_process(struct probes *probes, uint32_t pid);
bool probes_name_slab(struct probes *probes, uint64_t address, struct buffer *name);
