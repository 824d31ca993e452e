#!/usr/bin/python3
"""The service from which shop.c fetches its prices. Its standard input is a listening socket."""
import socket
import sys
import time
from pathlib import Path

PRODUCTS = range(400)
COUPONS = [(number % 400, number % 30) for number in range(12000)]
SLOW_REQUEST = 14


def best_discount(product: int) -> int:
    """The fault: it goes through all coupons for each product."""
    best = 0
    for coupon_product, percent in COUPONS:
        if coupon_product == product and percent > best:
            best = percent
    return best


def load_exchange_rates() -> None:
    time.sleep(0.9)


def quote_prices(request: int) -> bytes:
    if request == SLOW_REQUEST:
        load_exchange_rates()
    return bytes(map(best_discount, PRODUCTS))


def serve(client: socket.socket) -> None:
    request = 0
    while client.recv(1):
        request += 1
        client.sendall(quote_prices(request))


if __name__ == "__main__":
    Path("/proc/self/comm").write_text("pricing")
    serve(socket.socket(fileno=sys.stdin.fileno()).accept()[0])
