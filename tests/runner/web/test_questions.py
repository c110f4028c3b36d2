"""Answering a task's question about a host in the page."""

import json
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from playwright.sync_api import expect

from support.mirrors import serving
from support.needs import need_program


def test_a_question_appears_by_itself_and_its_buttons_answer(project, serve, page, run, tmp_path):
    need_program("curl")
    project.configure('net = "ask"\nask_timeout = 90')
    run("true")
    address = serve().partition("#")[0]
    page.goto(f"{address}#/tasks/default")
    expect(page.locator(".standing")).to_have_text("No changes")
    with serving(tmp_path / "served") as port:
        hosts = f"one.localhost:{port}", f"two.localhost:{port}"
        curl = "curl -s --noproxy '' -o /dev/null -w '%{http_code} '"
        script = "; ".join(f"{curl} http://{host}/ >> got" for host in hosts)
        project.cli("run", "--detach", "--", "sh", "-c", script)
        try:
            question = page.locator(".questions li")
            expect(question).to_contain_text(f"asks to reach {hosts[0]}")
            expect(question).to_contain_text("on your own machine or network")
            expect(page.locator(".standing")).to_have_text("Asks about a host")

            # A page that has not shown the private address cannot allow it.
            body = json.dumps({"task": "default", "host": hosts[0], "private": False}).encode()
            origin = {"Origin": "/".join(address.split("/")[:3])}
            with pytest.raises(HTTPError, match="409") as refused:
                build_opener(ProxyHandler({})).open(Request(f"{address}api/allow", body, origin))
            refused.value.close()

            page.get_by_role("button", name=f"Deny {hosts[0]}", exact=True).click()
            expect(question).to_contain_text(hosts[1])
            expect(page.get_by_text(f"Denied {hosts[0]} for default")).to_be_visible()
            # The second half of a double click lands on the next question, and must not answer it.
            page.get_by_role("button", name="Deny two").last.dispatch_event("click", {"detail": 2})
            page.get_by_role("button", name=f"Allow {hosts[1]}", exact=True).click()
            expect(page.locator(".standing")).to_have_text("Ready")
            expect(question).to_have_count(0)
        finally:
            project.cli("stop")
    assert project.in_copy("got") == "403 200 "
