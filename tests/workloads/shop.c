/*
 * shop: eight seconds of a small server with a fault for each view. It is what the demo is a
 * recording of. It starts pricing.py, which must be on the PATH, and keeps its journal in the
 * current directory.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/udp.h>
#include <stdalign.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "workload.h"

#define LENGTH_MS 8000
#define PRICING_PORT 8000
#define PRODUCTS 400

pthread_mutex_t cache_lock, journal_lock;

struct {
	alignas(64) volatile long orders;
	volatile long visits;
} stats;

static long start_ns;
static int journal, feed, pricing;

static long elapsed_ms(void)
{
	return (now_ns() - start_ns) / 1000000;
}

FRAME static void cache_lookup(void)
{
	pthread_mutex_lock(&cache_lock);
	spin_ns(20000);
	pthread_mutex_unlock(&cache_lock);
	KEEP_FRAME();
}

FRAME static void journal_append(void)
{
	static const char entry[4096];

	pthread_mutex_lock(&journal_lock);
	CHECK(write(journal, entry, sizeof(entry)) > 0 && !fdatasync(journal));
	pthread_mutex_unlock(&journal_lock);
	KEEP_FRAME();
}

FRAME static void show_product(void)
{
	cache_lookup();
	KEEP_FRAME();
}

FRAME static void place_order(void)
{
	cache_lookup();
	journal_append();
	KEEP_FRAME();
}

FRAME static void await_request(void)
{
	sleep_us(20000 + random() % 40000);
}

FRAME static void serve_request(void)
{
	await_request();
	if (random() % 5)
		show_product();
	else
		place_order();
	KEEP_FRAME();
}

FRAME static void fetch_prices(void)
{
	char prices[PRODUCTS];

	CHECK(send(pricing, "?", 1, MSG_NOSIGNAL) == 1 &&
	      recv(pricing, prices, sizeof(prices), MSG_WAITALL) > 0);
}

/* The fault: it holds the lock while it waits for the network. */
FRAME static void cache_refresh(void)
{
	sleep_us(300000);
	pthread_mutex_lock(&cache_lock);
	fetch_prices();
	pthread_mutex_unlock(&cache_lock);
	KEEP_FRAME();
}

/* One send is split into sixty packets in a softirq, and always on the same CPU. */
FRAME static void ingest_feed(void)
{
	static char packets[60000];

	pin_to(1);
	sleep_us(10000);
	for (int i = 0; i < 3; i++) {
		send(feed, packets, sizeof(packets), 0);
		while (recv(feed, packets, sizeof(packets), MSG_DONTWAIT) > 0)
			continue;
	}
}

static bool is_counting(void)
{
	if (elapsed_ms() > 1500 && elapsed_ms() < 2500)
		return true;
	sleep_us(100000);
	return false;
}

FRAME static void count_orders(void)
{
	pin_to(0);
	for (int i = is_counting() ? 1000000 : 0; i; i--)
		__atomic_fetch_add(&stats.orders, 1, __ATOMIC_RELAXED);
}

FRAME static void count_visits(void)
{
	pin_to(1);
	for (int i = is_counting() ? 1000000 : 0; i; i--)
		__atomic_fetch_add(&stats.visits, 1, __ATOMIC_RELAXED);
}

struct role {
	const char *name;
	void (*step)(void);
	int niceness; /* added to that of the process */
};

static void *run_thread(void *argument)
{
	const struct role *role = argument;

	prctl(PR_SET_NAME, role->name);
	CHECK(!setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + role->niceness));
	for (;;)
		role->step();
	return NULL;
}

static void open_feed(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);

	feed = socket(AF_INET, SOCK_DGRAM, 0);
	CHECK(!bind(feed, (void *)&address, size) && !getsockname(feed, (void *)&address, &size) &&
	      !connect(feed, (void *)&address, size) &&
	      !setsockopt(feed, SOL_UDP, UDP_SEGMENT, &(int){ 1000 }, sizeof(int)));
}

static void start_pricing(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_port = htons(PRICING_PORT),
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	CHECK(!bind(listener, (void *)&address, sizeof(address)) && !listen(listener, 1));
	if (!fork())
		CHECK(dup2(listener, STDIN_FILENO) >= 0 &&
		      !execlp("pricing.py", "pricing.py", NULL));
	close(listener);
	pricing = socket(AF_INET, SOCK_STREAM, 0);
	CHECK(!connect(pricing, (void *)&address, sizeof(address)));
}

int main(void)
{
	static struct role roles[] = {
		{ "worker", serve_request, 0 },	   { "worker", serve_request, 0 },
		{ "worker", serve_request, 0 },	   { "worker", serve_request, 0 },
		{ "refresher", cache_refresh, 0 }, { "ingest", ingest_feed, 0 },
		{ "orders", count_orders, 19 },	   { "visits", count_visits, 19 },
	};

	start_pricing();
	journal = open("journal", O_CREAT | O_TRUNC | O_WRONLY, 0600);
	CHECK(journal >= 0);
	open_feed();
	start_ns = now_ns();
	for (size_t i = 0; i < sizeof(roles) / sizeof(roles[0]); i++)
		start_thread(run_thread, &roles[i]);
	sleep_us(LENGTH_MS * 1000L);
	return 0;
}
