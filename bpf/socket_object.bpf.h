/* Describes a socket, and tells from its own counters whether it awaits a reply. No data is read.
 */
#pragma once

#include "file_object.bpf.h"

/* What is received within this time of a send is taken for the answer to it. */
#define REPLY_PATIENCE_NS 1000000000
/* In an event loop, what has gone unanswered for so long is a subscription. */
#define SUBSCRIPTION_NS 60000000000

FIXED_AT_LOAD uint64_t jiffy_ns = 1;

/* How a task waits for a file. */
enum wanting {
	WANTS_ROOM = 1 << 0,
	WANTS_ANY_OF_MANY = 1 << 1, /* in an event loop */
	WANTS_THIS_ALONE = 1 << 2,
	WANTED_HAS_COME = 1 << 3, /* the file is known to be ready */
};

static __always_inline const struct sock *socket_of(const struct file *file)
{
	const struct socket *socket = BPF_CORE_READ(file, private_data);

	return BPF_CORE_READ(socket, sk);
}

static __always_inline enum object_type type_of_socket(const struct sock *socket)
{
	uint16_t family = BPF_CORE_READ(socket, __sk_common.skc_family);
	uint16_t protocol = BPF_CORE_READ(socket, sk_protocol);

	if (family == AF_UNIX && bpf_core_type_exists(struct unix_sock))
		return OBJECT_UNIX;
	if (family != AF_INET && family != AF_INET6)
		return OBJECT_NONE;
	if (protocol == IPPROTO_TCP)
		return OBJECT_TCP;
	return protocol == IPPROTO_UDP ? OBJECT_UDP : OBJECT_NONE;
}

/* A writer is woken when a third is free, or of a unix socket's buffer, three quarters. */
static __always_inline bool socket_is_backed_up(const struct sock *socket)
{
	uint32_t size = (uint32_t)BPF_CORE_READ(socket, sk_sndbuf);

	return (uint32_t)BPF_CORE_READ(socket, sk_wmem_queued) > size / 4 ||
	       (uint32_t)BPF_CORE_READ(socket, sk_wmem_alloc.refs.counter) > size / 8;
}

/* An accepted socket is a clone of the listener, and keeps the length of its backlog. */
static __always_inline bool serves_tcp(const struct sock *socket)
{
	return BPF_CORE_READ(socket, sk_max_ack_backlog) ||
	       BPF_CORE_READ(socket, __sk_common.skc_state) == TCP_LISTEN;
}

static __always_inline bool has_unread_tcp(const struct tcp_sock *tcp)
{
	return BPF_CORE_READ(tcp, rcv_nxt) != BPF_CORE_READ(tcp, copied_seq);
}

static __always_inline bool has_sent_since_receiving(const struct tcp_sock *tcp)
{
	int32_t later = (int32_t)(BPF_CORE_READ(tcp, lsndtime) -
				  BPF_CORE_READ((const struct inet_connection_sock *)tcp,
						icsk_ack.lrcvtime));

	if (later)
		return later > 0;
	/*
	 * Both were in one jiffy. snd_wl1 is where the peer's stream was when it last acknowledged
	 * new data, so a reply leaves it behind rcv_nxt.
	 */
	return BPF_CORE_READ(tcp, snd_una) != BPF_CORE_READ(tcp, write_seq) ||
	       BPF_CORE_READ(tcp, snd_wl1) == BPF_CORE_READ(tcp, rcv_nxt);
}

static __always_inline enum object_use use_of_tcp(const struct sock *socket, uint32_t wanting,
						  uint64_t waited_ns)
{
	const struct tcp_sock *tcp = (const void *)socket;
	bool has_sent = BPF_CORE_READ(tcp, bytes_sent);
	uint64_t silence_ns = ((uint32_t)bpf_jiffies64() - BPF_CORE_READ(tcp, lsndtime)) * jiffy_ns;

	if (BPF_CORE_READ(socket, __sk_common.skc_state) == TCP_SYN_SENT)
		return USE_CONNECT;
	/* A slow client does not hold up an event loop. */
	if (serves_tcp(socket) && (!(wanting & WANTS_ROOM) || (wanting & WANTS_ANY_OF_MANY)))
		return USE_REQUEST;
	if (wanting & WANTS_ROOM)
		return has_sent ? USE_WRITE : USE_CONNECT;
	if (!has_sent)
		return USE_READ;
	if (!has_unread_tcp(tcp) && has_sent_since_receiving(tcp))
		return (wanting & WANTS_ANY_OF_MANY) && silence_ns > SUBSCRIPTION_NS
			       ? USE_SUBSCRIPTION
			       : USE_REPLY;
	/* In a set, a socket that has been answered is only one of a pool. */
	if (!has_unread_tcp(tcp) && !(wanting & (WANTS_THIS_ALONE | WANTED_HAS_COME)))
		return USE_READ;
	return silence_ns <= waited_ns + REPLY_PATIENCE_NS ? USE_REPLY : USE_READ;
}

static __always_inline enum object_use use_of_udp(const struct sock *socket, uint32_t wanting)
{
	// NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): libbpf's macro covers each size
	if (BPF_CORE_READ_BITFIELD_PROBED(socket, sk_userlocks) & SOCK_BINDPORT_LOCK)
		return USE_REQUEST;
	/* It keeps no record of what it has sent. */
	return (wanting & (WANTS_THIS_ALONE | WANTED_HAS_COME)) &&
			       BPF_CORE_READ(socket, __sk_common.skc_dport)
		       ? USE_REPLY
		       : USE_READ;
}

/* The name of the server that a unix socket has connected to, or NULL. */
static __always_inline const struct unix_address *server_name_of(const struct sock *socket)
{
	const struct unix_sock *peer =
		(const void *)BPF_CORE_READ((struct unix_sock *)socket, peer);

	return BPF_CORE_READ(peer, addr);
}

static __always_inline enum object_use use_of_unix(const struct sock *socket, uint32_t wanting)
{
	/* What it has sent is charged to it until the peer reads it. The count starts at 1. */
	bool has_unread_request = BPF_CORE_READ(socket, sk_wmem_alloc.refs.counter) > 1;
	bool serves = !server_name_of(socket) && BPF_CORE_READ((struct unix_sock *)socket, addr);

	if ((wanting & WANTS_ROOM) && !(serves && (wanting & WANTS_ANY_OF_MANY)))
		return USE_WRITE;
	if (!server_name_of(socket))
		return serves ? USE_REQUEST : USE_READ;
	return has_unread_request || (wanting & (WANTS_THIS_ALONE | WANTED_HAS_COME)) ? USE_REPLY
										      : USE_READ;
}

VERIFIED_ONCE int use_of_socket(uint64_t address, uint32_t wanting, uint64_t waited_ns)
{
	const struct sock *socket = (const void *)address;

	switch (type_of_socket(socket)) {
	case OBJECT_TCP:
		return use_of_tcp(socket, wanting, waited_ns);
	case OBJECT_UDP:
		return use_of_udp(socket, wanting);
	case OBJECT_UNIX:
		return use_of_unix(socket, wanting);
	default:
		return USE_OTHER;
	}
}

static __always_inline struct tcp_position tcp_origin(const struct tcp_sock *tcp)
{
	return (struct tcp_position){
		.sent = BPF_CORE_READ(tcp, snd_una) - (uint32_t)BPF_CORE_READ(tcp, bytes_acked),
		.received =
			BPF_CORE_READ(tcp, rcv_nxt) - (uint32_t)BPF_CORE_READ(tcp, bytes_received),
	};
}

static __always_inline uint16_t remote_port(const struct sock *socket)
{
	return __builtin_bswap16(BPF_CORE_READ(socket, __sk_common.skc_dport));
}

static __always_inline uint64_t port_id_beside(const struct sock *socket, uint16_t port)
{
	uint64_t namespace = 0;

	if (bpf_core_field_exists(socket->__sk_common.skc_net.net))
	namespace = (uint64_t)BPF_CORE_READ(socket, __sk_common.skc_net.net);
	return port_id(namespace, BPF_CORE_READ(socket, sk_protocol), port);
}

/* Returns whether it is of IPv6. */
static __always_inline bool read_remote_address(struct socket_address *remote,
						const struct sock *socket)
{
	const struct sock_common *common = (const void *)socket;
	bool is_ipv6 = BPF_CORE_READ(common, skc_family) == AF_INET6;

	remote->port = remote_port(socket);
	if (!is_ipv6)
		bpf_core_read(remote->bytes, sizeof(uint32_t), &common->skc_daddr);
	else if (bpf_core_field_exists(common->skc_v6_daddr))
		bpf_core_read(remote->bytes, sizeof(struct in6_addr), &common->skc_v6_daddr);
	return is_ipv6;
}

static __always_inline void describe_addresses(struct object_record *record,
					       const struct sock *socket)
{
	const struct sock_common *common = (const void *)socket;

	record->is_ipv6 = read_remote_address(&record->remote, socket);
	record->local.port = BPF_CORE_READ(common, skc_num);
	if (!record->is_ipv6)
		bpf_core_read(record->local.bytes, sizeof(uint32_t), &common->skc_rcv_saddr);
	else if (bpf_core_field_exists(common->skc_v6_rcv_saddr))
		bpf_core_read(record->local.bytes, sizeof(struct in6_addr),
			      &common->skc_v6_rcv_saddr);
	record->listener = (struct other_end){ .kind = END_PORT,
					       .id = port_id_beside(socket, record->remote.port) };
}

static __always_inline void describe_tcp(struct object_record *record, const struct sock *socket)
{
	const struct tcp_sock *tcp = (const void *)socket;

	record->is_accepted = serves_tcp(socket);
	if (record->is_accepted)
		record->end =
			(struct other_end){ .kind = END_TCP_CLIENT, .id = record->remote.port };
	else
		record->end =
			(struct other_end){ .kind = END_TCP_SERVER, .id = record->local.port };
	record->origin = tcp_origin(tcp);
	record->round_trip_us = BPF_CORE_READ(tcp, srtt_us) >> 3;
	record->retransmissions = BPF_CORE_READ(tcp, total_retrans);
	record->is_retransmitting =
		BPF_CORE_READ((const struct inet_connection_sock *)socket, icsk_retransmits);
}

static __always_inline void describe_unix(struct object_record *record, const struct sock *socket)
{
	const struct unix_address *name = server_name_of(socket);

	record->end = (struct other_end){ .kind = END_UNIX_SOCKET,
					  .id = (uint64_t)BPF_CORE_READ((struct unix_sock *)socket,
									peer) };
	if (name)
		record->listener =
			(struct other_end){ .kind = END_UNIX_LISTENER, .id = (uint64_t)name };
	else
		name = BPF_CORE_READ((struct unix_sock *)socket, addr);
	if (!name)
		return;
	bpf_core_read(record->path, sizeof(name->name[0].sun_path), &name->name[0].sun_path);
	record->path_size = (uint16_t)(BPF_CORE_READ(name, len) - sizeof(uint16_t));
}

VERIFIED_ONCE int describe_socket(struct object_record *record, uint64_t address)
{
	const struct sock *socket = (const void *)address;
	enum object_type type = type_of_socket(socket);

	if (!record)
		return 0;
	record->type = type;
	if (type == OBJECT_UNIX)
		describe_unix(record, socket);
	if (type == OBJECT_TCP || type == OBJECT_UDP)
		describe_addresses(record, socket);
	if (type == OBJECT_TCP)
		describe_tcp(record, socket);
	return 0;
}
