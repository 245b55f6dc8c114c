"""Which requests reach the application. They are passed to it in this process."""

import asyncio

import httpx
import pytest
from starlette.responses import PlainTextResponse

from gpuped.site.guards import Guard

TOKEN = "0123456789:abcdéf"
BEARER = {"authorization": f"Bearer {TOKEN}".encode()}


def ask(headers, token=None, path="/api/site", **options):
    async def get():
        guard = Guard(PlainTextResponse("reached"), token, ["counter.test"] * bool(token))

        async def arriving(scope, receive, send):
            await guard(scope | {"server": ("127.0.0.1", 8080)}, receive, send)

        async with httpx.AsyncClient(transport=httpx.ASGITransport(arriving)) as client:
            return await client.get(f"http://127.0.0.1:8080{path}", headers=headers, **options)

    answer = asyncio.run(get())
    assert (answer.text == "reached") == (answer.status_code == 200)
    assert "frame-ancestors 'none'" in answer.headers["content-security-policy"]
    return answer.status_code


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"host": "LOCALHOST:9000"}, 200),  # through a tunnel
        ({"origin": "http://127.0.0.1:8080", "sec-fetch-site": "same-origin"}, 200),
        ({"host": "other.test:8080"}, 403),
        ({"host": "127.0.0.1.other.test"}, 403),
        ({"host": "other.test", "origin": "http://other.test"}, 403),
        ({"host": ""}, 403),
        ({"origin": "http://127.0.0.1:9000"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site", "sec-fetch-dest": "image"}, 403),
        ({"sec-fetch-site": "same-site", "sec-fetch-dest": "document"}, 403),
    ],
)
def test_other_hosts_and_origins_are_refused(headers, status):
    assert ask(headers) == status


def test_another_site_may_link_to_the_page_but_not_frame_it():
    assert ask({"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}, path="/") == 200
    assert ask({"sec-fetch-site": "cross-site", "sec-fetch-dest": "iframe"}, path="/") == 403


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 401),
        (BEARER, 200),
        (BEARER | {"host": "counter.test", "origin": "https://counter.test"}, 200),
        (BEARER | {"host": "other.test"}, 403),
        ({"authorization": f"Bearer {TOKEN[:10]}"}, 401),
        ({"authorization": "Basic not-base64"}, 401),
        ({"authorization": b"Basic \xff"}, 401),
    ],
)
def test_a_token_is_asked_for(headers, status):
    assert ask(headers, TOKEN) == status


def test_a_browser_gives_the_token_as_its_password():
    assert ask({}, TOKEN, auth=("anyone", TOKEN)) == 200
    assert ask({}, TOKEN, auth=("anyone", "")) == 401
