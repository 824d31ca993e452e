/*
 * Tells the scheduler's programs what the sampled stacks show a site's futexes to be, so that the
 * waits that get no stack are counted as what they are. See bpf/futex_evidence.bpf.h.
 */
#pragma once

#include "base/vector.h"
#include "bpf/scheduler.h"
#include "table/key.h"

struct witness {
	uint32_t site;
	struct key wait; /* held */
};

/* All zeroes, with `sites` set, is ready for use. */
struct futex_verdicts {
	struct futex_site *sites; /* the programs' table */
	VECTOR(struct witness) pending;
};

/* `wait` is as offcpu has it. It is judged once its stacks have names. */
void futex_verdicts_add(struct futex_verdicts *verdicts, uint32_t site, const struct key *wait);
void futex_verdicts_update(struct futex_verdicts *verdicts);
/* Where parked waits are not timed, no stack could show that their site is a lock's as well. */
void futex_verdicts_retry_parked(struct futex_verdicts *verdicts);
void futex_verdicts_clear(struct futex_verdicts *verdicts);
