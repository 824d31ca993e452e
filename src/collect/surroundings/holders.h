/* Picks, among the open files that a search has found, the process at the other end of a wait. */
#pragma once

#include "collect/surroundings/probes.h"
#include "table/facts.h"

/* Adds at most two ends to search for. */
void holders_want(end_list *wanted, const struct object_record *record);
/* Its pid is 0 if there is none. */
struct party holders_choose(const holder_list *holders, const struct object_record *record,
			    uint32_t waiter_pid);
/* Whether two sockets with these origins are the ends of one connection. */
bool is_one_connection(struct tcp_position one, struct tcp_position other);
bool holders_may_find_listener(const struct object_record *record);
