# SPDX-License-Identifier: LGPL-2.1-or-later
"""Sites that share an address. The stand-ins answer for any name, so a refusal is Croft's."""

import ast
import ssl

import pytest

from harness import run, systemctl, wait_for
from harness.network import (
    OTHER, OTHER6, PRIVATE, PROBE, PUBLIC, PUBLIC6, check, network_settings, networkd_halted,
    python, refusals, serve, wait_until)

FILTER = "croft-filter.service"
# Sends each argument on one connection, and prints the status of each answer.
REQUESTS = """
import _socket as socket, sys
link = socket.socket()
link.settimeout(30)
link.connect((sys.argv[1].encode(), 80))
for head in sys.argv[2:]:
    link.sendall(head.replace("|", "\\r\\n").encode() + b"\\r\\n\\r\\n")
    answer = b""
    while not answer.endswith(b"public.test\\n") and (part := link.recv(4096)):
        answer += part
        if answer[9:12] != b"200":
            break
    print(answer[9:12].decode() or "closed")
"""
# Sends each argument in two parts to port 443, and prints the first byte of each answer.
GREETINGS = """
import _socket as socket, sys, time
for greeting in map(bytes.fromhex, sys.argv[2:]):
    link = socket.socket()
    link.settimeout(30)
    link.connect((sys.argv[1].encode(), 443))
    try:
        link.sendall(greeting[:60])
        time.sleep(0.3)
        link.sendall(greeting[60:])
        print(link.recv(1).hex() or "closed")
    except ConnectionError:
        print("closed")
"""


@pytest.fixture(scope="module")
def guest(alice):
    with network_settings(IPv6Prefix="2001:db8:c::/64"):
        sandbox = alice.new(egress=["public.test", "*.public.test", OTHER, OTHER6])
        check(sandbox, {"public.test": "public.test"})
        yield sandbox


def fetch(sandbox, *cases):
    """For each scheme, name and address, the status or 000."""
    return sandbox.sh("curl " + " --next ".join(
        f"-sk -m 30 -o /dev/null -w '%{{http_code}}\\n' --connect-to '::{address}:'"
        f" {scheme}://{name}/"
        for scheme, name, address in cases) + "; true").split()


@pytest.mark.parametrize("shared, own", [(PUBLIC, OTHER), (f"[{PUBLIC6}]", f"[{OTHER6}]")],
                         ids=["ipv4", "ipv6"])
def test_a_domain_opens_only_its_own_name_and_an_address_opens_any(guest, shared, own):
    expected = {("http", "public.test", shared): "200", ("https", "A.public.test", shared): "200",
                ("http", "b.test", shared): "403", ("https", "b.test", shared): "000",
                ("http", shared, shared): "403", ("https", shared, shared): "000",
                ("http", "b.test", own): "200", ("https", "b.test", own): "200"}
    assert dict(zip(expected, fetch(guest, *expected))) == expected
    assert {("tcp", "b.test", 80, "egress"), ("tcp", "b.test", 443, "egress")} <= refusals(guest)


def test_each_request_of_a_connection_is_checked(guest):
    good = "GET / HTTP/1.1|Host: public.test:80"

    def statuses(*heads):
        return guest.sh(python(REQUESTS, PUBLIC, *heads)).split()

    assert statuses(good, good, "GET / HTTP/1.1|Host: b.test") == ["200", "200", "403"]
    for head in ["GET http://b.test/ HTTP/1.1|Host: public.test", f"{good}|Host: b.test",
                 "GET / HTTP/1.0", "CONNECT public.test:80 HTTP/1.1|Host: public.test:80"]:
        assert statuses(head) in (["400"], ["403"]), head
    headers = ("curl -sS -H 'Connection: upgrade' -H 'Upgrade: {}' http://public.test/echo"
               " -H 'Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA=='")
    assert '"upgrade": "websocket"' in guest.sh(headers.format("websocket"))
    assert "h2c" not in guest.sh(headers.format("h2c"))


def test_a_client_hello_may_come_in_parts_but_must_be_tls(guest):
    sent = ssl.MemoryBIO()
    client = ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), sent, False, "public.test")
    with pytest.raises(ssl.SSLWantReadError):
        client.do_handshake()
    greetings = [sent.read(), b"GET / HTTP/1.1\r\nHost: public.test\r\n\r\n"]
    assert guest.sh(python(GREETINGS, PUBLIC, *map(bytes.hex, greetings))).split() == [
        "16", "closed"]


def test_quic_is_refused_and_other_ports_are_open(guest):
    check(guest, {f"udp,{PUBLIC},443": "refused", f"udp,{PUBLIC6},443": "refused",
                  f"udp,{PUBLIC}": "echoed", f"{PUBLIC},3128,b.test": "public.test"})
    expected = {("udp", PUBLIC, 443, "egress"), ("udp", PUBLIC6, 443, "egress")}
    wait_for(lambda: expected <= refusals(guest), "the refusals")


def test_megabytes_pass_both_ways(guest):
    assert guest.sh("curl -sSm 60 -o /tmp/load http://public.test/bytes/3000000 &&"
                    " curl -sSkm 60 -T /tmp/load https://public.test/") == "3000000"


def test_the_filters_user_reaches_only_what_a_guest_has_just_called(guest):
    serve(guest, "guest")
    assert systemctl("show", "--value", "--property=DynamicUser", FILTER) == "yes"
    targets = [f"tcp,{PUBLIC},80", f"tcp,{PRIVATE},80", f"tcp,{OTHER},80", f"tcp,{PUBLIC},3128",
               f"tcp,{guest.describe()['address']},80"]
    check(guest, {f"{PUBLIC},80,public.test": "public.test"})
    outcomes = ast.literal_eval(run(
        "ip", "netns", "exec", "croft", "setpriv", "--reuid=nobody", "python3", "-IS", "-c", PROBE,
        *targets, env={"PATIENCE": "2"}, cwd="/").text)
    assert outcomes == dict.fromkeys(targets, "silence") | {targets[0]: "connected"}


def test_nothing_passes_while_networkd_does_not_answer(guest):
    with networkd_halted():
        assert fetch(guest, ("http", "public.test", PUBLIC)) == ["503"]


def test_nothing_passes_without_the_filter_and_it_comes_back(guest, journal):
    journal.kill(FILTER)
    check(guest, {"public.test": "public.test"})
    systemctl("stop", "croft-filter.socket", FILTER)
    try:
        check(guest, {"public.test": "refused", f"tcp,{PUBLIC},443": "refused",
                      OTHER: "other.test"})
    finally:
        systemctl("start", "croft-filter.socket")
    wait_until(guest, {"public.test": "public.test"})
