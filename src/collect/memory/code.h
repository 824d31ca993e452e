/* Reads and remembers the instructions at which samples stop. One thread may use it at a time. */
#pragma once

#include "collect/memory/instruction.h"
#include "perf/record.h"

/* All zeroes is ready for user code. */
struct code_reader {
	struct map operands;
	uint64_t recoveries_seen;
	struct text_bpf *kernel;
};

/* Lets it read the kernel's code too. Returns false if BPF is not allowed. */
bool code_reader_add_kernel(struct code_reader *reader);
/* Forgets the code, which may have changed. */
void code_reader_forget(struct code_reader *reader);
void code_reader_free(struct code_reader *reader);

struct sampled_access {
	enum operand_state state;
	uint64_t code; /* the start of the instruction, if that is known; or else its end */
	uint64_t address;
	uint32_t size;
	bool write;
	bool is_skippable;
};

/* The sample must have the registers of PERF_REGISTERS at its interrupt. */
struct sampled_access code_reader_decode(struct code_reader *reader,
					 const struct perf_record *sample);
