"""Stalls, a store and a comparison on the screen."""

from harness import PXTOP
from stores import CALM, CONTENDED, STORE_1


def test_a_stall_is_marked_and_enter_goes_to_it(terminal):
    terminal.resize(120, 40)
    terminal.start("threads", "-i", STORE_1, "--until", "07:15:18", prefix="TZ=UTC")
    terminal.shows(r"• At [-\d ]*07:15:12, 4 threads of janitor waited 300 ms(.|\n)*2 times")
    terminal.shows("07:14 ▁+!+▁+!+▁+ 07:15")
    terminal.press("Enter")
    terminal.shows(r"07:15:12 to 07:15:13(.|\n)*07:14:57 \(298 ms\), 07:15:12 \(300 ms\)")
    terminal.press("Escape")
    terminal.lacks("Path")
    terminal.press("(")
    terminal.shows(r"07:14:57 to 07:14:58(.|\n)*stalled for 298 ms at [-\d ]*07:14:57")


def test_a_comparison_has_sentences_tables_and_flames(terminal):
    terminal.resize(120, 40)
    terminal.type(f"clear; TZ=UTC {PXTOP} diff -i {STORE_1} {CALM} {CONTENDED}; echo status $?\n")
    terminal.shows(r"more waiting for stock_lock(.|\n)*BEFORE +AFTER +CHANGE")
    terminal.press("f")
    terminal.shows("update_stock")
    terminal.lacks("BEFORE +AFTER")
    terminal.press("q")
    terminal.shows("status 0")
