/* Known bugs of the kernel that a BPF helper would trigger, and whose fixes cannot be probed. */
#pragma once

#include "collect/bpf/features.h"

/*
 * With CONFIG_HARDENED_USERCOPY, from Linux 5.19 and until commit d319f344561d,
 * bpf_probe_read_user() checks its destination under vmap_area_lock. A hook can interrupt that
 * lock's holder, or run under a lock that the holder wants, and the machine then freezes.
 */
bool reading_user_memory_can_freeze(struct features *features);
