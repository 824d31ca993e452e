/*
 * Checks that threads really make the accesses that their samples suggest.
 *
 * A sample is taken for the instruction that is laid out before it. But where two branches meet,
 * the thread may have jumped over that one. In `if (me) a++; else b++;` both threads then seem to
 * write b, and false sharing looks like true. A trial cannot settle it, since a thread with no hits
 * may just not have been running. So such a site gets a watchpoint of its own, until it is hit or
 * its thread has run for long enough.
 */
#pragma once

#include "collect/memory/candidates.h"

struct site_check {
	struct site *site;
	int fd; /* of its watchpoint; -1 if that is closed, or could not be set */
	bool was_watched;
	enum access_check result;
};

typedef VECTOR(struct site_check) site_check_list;

/* Lists the sites of confirmed lines that are due for a check. */
void site_checks_list(const struct candidates *candidates, uint64_t now, site_check_list *checks);
/* Sleeps while the threads run. It changes no site, and so needs no lock. */
void site_checks_run(site_check_list *checks);
/* Gives each site its result. */
void site_checks_apply(const site_check_list *checks, uint64_t now);
