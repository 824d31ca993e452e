/* Has the resolver name the code and the data of one access, as a stack. */
#pragma once

#include "collect/context.h"
#include "collect/memory/callers.h"
#include "table/key.h"

/* A stack of one frame, at `code`. The key gives the thread. The caller releases the stack. */
static inline struct stack *access_stack(struct context *ctx, const struct key *key, uint64_t code,
					 uint64_t data, uint64_t time_ns)
{
	bool is_kernel = code >> 63;

	if (ctx->sideband)
		sideband_follow(ctx->sideband, key->pid);
	return resolver_add_stack(
		ctx->resolver,
		&(struct raw_stack){ .kernel = { .addresses = &code,
						 .count = is_kernel ? 1 : 0,
						 .is_exact = true },
				     .data_address = data,
				     .user = { .pid = key->pid,
					       .tid = key->tid,
					       .chain = &code,
					       .chain_length = is_kernel ? 0 : 1,
					       .time_ns = time_ns,
					       .keeps_addresses = ctx->options.keeps_addresses } });
}

/* The same for an access by user code, with as many of its callers as the copy reaches. */
static inline struct stack *access_stack_with_callers(struct context *ctx, const struct key *key,
						      const struct caller_copy *copy, uint64_t data,
						      uint64_t time_ns)
{
	if (ctx->sideband)
		sideband_follow(ctx->sideband, key->pid);
	return resolver_add_stack(
		ctx->resolver,
		&(struct raw_stack){
			.data_address = data,
			.user = { .pid = key->pid,
				  .tid = key->tid,
				  .registers = &copy->registers,
				  .is_native = true,
				  .stack = { .address = copy->registers.values[REGISTER_STACK],
					     .bytes = copy->bytes,
					     .size = copy->size },
				  .time_ns = time_ns,
				  .keeps_addresses = ctx->options.keeps_addresses } });
}
