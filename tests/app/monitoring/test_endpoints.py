"""The HTTP endpoints of a running process."""

import socket

from tests.support.waiting import wait_until

PAGES = ("/metrics", "/healthz", "/readyz", "/status")


def test_losing_the_relay_shows_on_every_page_but_healthz(relay, home):
    services = home.start()
    assert (services.get("/readyz").text, services.metric("ready")) == ("ready\n", 1)

    relay.kill()
    wait_until(lambda: not services.is_ready(), "the loss to be noticed")
    assert [services.get(page).status_code for page in PAGES] == [200, 200, 503, 200]
    assert services.get("/readyz").text.startswith("waiting for the relay")
    assert services.status()["problems"][0].startswith("waiting for the relay")
    assert services.metric("ready") == 0
    # A kill in the middle of a sweep fails a lookup first, and the poll only on the retry.
    wait_until(lambda: services.metric("relay_errors_total", operation="poll"), "a failed poll")


def test_the_pages_are_read_only_and_a_bad_request_leaves_the_log_json(home):
    services = home.start()
    for page in PAGES:
        assert services.http.post(f"http://{services.address}{page}").status_code == 405
    assert services.get("/other").status_code == 404
    host, port = services.address.split(":")
    with socket.create_connection((host, int(port)), timeout=30) as connection:
        connection.sendall(b"this is not HTTP\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 400")

    assert services.is_ready()
    assert services.stop() == 0
    assert len(services.logs()) == len(services.output.splitlines()), services.output
