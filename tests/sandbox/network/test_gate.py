"""Questions and registries, judged with names that resolve by a table. Nothing connects."""

import anyio
import h11
import pytest

from cowtask.sandbox.network import downloads, questions
from cowtask.sandbox.network.gate import MAX_QUESTIONS, Gate
from cowtask.sandbox.network.http import Destination, HttpError
from cowtask.sandbox.network.reach import Reach, may_be_registry
from cowtask.sandbox.network.rules import Asking, Network, Registry, parse_host

PUBLIC, PRIVATE = "93.184.216.34", "10.0.0.5"


class Scene:
    """Names with "inner" in them are private. `replies` answer the questions in turn."""

    def __init__(self, folder, mode="ask", allow=(), seconds=600, registries=()):
        self.files = folder / "own", folder / "shared"
        self.board = folder / "questions"
        self.events, self.replies = [], []

        def read():
            self.events.append("settings")
            return registries

        asking = Asking(self.board, self.files, seconds, self.asked)
        self.gate = Gate(Network(mode, allow, asking, read), self.resolve)

    async def resolve(self, host):
        self.events.append(f"lookup {host}")
        return [PRIVATE if "inner" in host else PUBLIC]

    def asked(self, target):
        private = questions.posted(self.board)[-1].private
        self.events.append(f"ask {target}{' private' * private}")
        if self.replies:
            self.answer(self.replies.pop(0))

    def answer(self, line, file=0):
        word, pattern = line.split()
        questions.record(self.files[file], word, parse_host(pattern))

    async def attempt(self, host, port=443):
        try:
            return await self.gate.admit(host, port, chained=False)
        except HttpError as error:
            return f"{error.status} {error}"

    def admit(self, host, port=443):
        return anyio.run(self.attempt, host, port)


def test_a_name_is_looked_up_only_after_a_yes_and_asked_about_once(tmp_path):
    scene = Scene(tmp_path)
    scene.replies = ["allow a.example"]
    assert scene.admit("a.example") == scene.admit("a.example", 80) == ([PUBLIC], Reach.PUBLIC, ())
    assert scene.events == ["ask a.example:443", "lookup a.example", "lookup a.example"]
    assert not scene.board.exists()


@pytest.mark.parametrize(
    ("seconds", "replies", "why"),
    [
        (600, ["deny a.example:443"], "was denied by the user"),
        (0.05, [], "got no answer from the user in 0.05 s"),
        (0.05, ["allow a.example:80"], "got no answer from the user in 0.05 s"),
    ],
)
def test_a_refused_name_is_never_looked_up(tmp_path, seconds, replies, why):
    scene = Scene(tmp_path, seconds=seconds)
    scene.replies = replies
    opener = "outside the sandbox, `task allow a.example:443` opens it"
    assert scene.admit("a.example") == f"403 a.example {why}; {opener}"
    assert scene.events == ["ask a.example:443"]
    assert not scene.board.exists()


def test_a_name_that_hides_a_private_address_is_asked_about_again(tmp_path):
    scene = Scene(tmp_path)
    scene.replies = ["allow inner.example", "allow-private inner.example"]
    assert scene.admit("inner.example").addresses == [PRIVATE]
    asked = "ask inner.example:443"
    assert scene.events == [asked, "lookup inner.example", f"{asked} private"]


def test_a_plainly_private_name_is_asked_about_once(tmp_path):
    scene = Scene(tmp_path)
    scene.replies = ["allow inner.corp"]
    assert scene.admit("inner.corp").addresses == [PRIVATE]
    assert scene.events == ["ask inner.corp:443 private", "lookup inner.corp"]


def test_the_newest_answer_counts_except_against_a_host_named_in_full(tmp_path):
    scene = Scene(tmp_path, allow=("*.example", "b.example"))
    assert scene.admit("a.example").reach is Reach.PUBLIC
    scene.answer("deny *.example", 1)
    assert scene.admit("b.example").reach is Reach.ANYWHERE
    assert "denied" in scene.admit("a.example")
    scene.answer("allow a.example", 0)
    assert scene.admit("a.example").addresses == [PUBLIC]
    scene.answer("deny a.example", 1)
    assert "denied" in scene.admit("a.example")
    assert not any(event.startswith("ask") for event in scene.events)


def test_answers_that_an_editor_has_saved_still_count(tmp_path):
    scene = Scene(tmp_path, seconds=0)
    scene.files[0].write_bytes(
        b"\xef\xbb\xbf2026 allow a.example\r\n\xff?\r\n#2026 allow b.example"
    )
    scene.answer("allow c.example")
    admitted = [not isinstance(scene.admit(f"{name}.example"), str) for name in "abc"]
    assert admitted == [True, False, True]


def test_requests_share_a_question_and_a_flood_is_refused(tmp_path):
    scene, ways = Scene(tmp_path), []

    async def request(number):
        ways.append(await scene.attempt(f"h{number}.example"))

    async def flood():
        async with anyio.create_task_group() as group:
            for number in (0, *range(MAX_QUESTIONS + 1)):
                group.start_soon(request, number)
            await anyio.wait_all_tasks_blocked()
            assert len(questions.posted(scene.board)) == len(scene.events) == MAX_QUESTIONS
            assert ["was not asked about" in way for way in ways] == [True]
            scene.answer("allow *.example")

    anyio.run(flood)
    assert [way.addresses for way in ways[1:]] == [[PUBLIC]] * (MAX_QUESTIONS + 1)


@pytest.mark.parametrize("mode", ["public", "listed"])
def test_answers_count_in_no_other_mode(tmp_path, mode):
    scene = Scene(tmp_path, mode)
    scene.answer("allow-private inner.example")
    assert scene.admit("inner.example").startswith("403")


@pytest.mark.parametrize("host", ["inner.example", "inner.corp"])
def test_the_settings_are_read_at_the_first_private_address_and_open_one_port(tmp_path, host):
    registry = Registry(host, 443, True)
    scene = Scene(tmp_path, "public", registries=[registry])
    assert scene.admit("a.example").addresses == [PUBLIC]
    assert "settings" not in scene.events
    assert scene.admit(host) == ([PRIVATE], Reach.ANYWHERE, (registry,))
    assert scene.admit(host, 22).startswith("403")
    assert scene.admit("other.inner.example").startswith("403")
    assert scene.events.count("settings") == 1


@pytest.mark.parametrize("mode", ["ask", "listed"])
def test_registries_open_in_no_other_mode(tmp_path, mode):
    scene = Scene(tmp_path, mode, seconds=0, registries=[Registry("inner.example", 443, True)])
    assert scene.admit("inner.example").startswith("403")
    assert scene.events == []


def test_no_registry_is_at_a_link_local_address():
    addresses = ("10.0.0.5", "fd00::5", "169.254.7.7", "::ffff:169.254.7.7", "fe80::7", "0.0.0.0")
    assert [each for each in addresses if may_be_registry(each)] == ["10.0.0.5", "fd00::5"]


@pytest.mark.parametrize(
    ("method", "path", "header", "passes"),
    [
        ("GET", "/elsewhere/a.whl", None, True),
        ("HEAD", "/npm/a", ("Content-Length", "0"), True),
        ("POST", "/npm/-/npm/v1/security/advisories/bulk", ("Content-Length", "2"), True),
        ("POST", "/npm/git-upload-pack", None, True),
        ("POST", "/npm/git-receive-pack", None, False),
        ("POST", "/npm/upload?/git-upload-pack", None, False),
        ("PUT", "/npm/a", None, False),
        ("DELETE", "/npm/a", None, False),
        ("GET", "/npm/a", ("Content-Length", "2"), False),
        ("GET", "/npm/a", ("Transfer-Encoding", "chunked"), False),
        ("GET", "/npm/a", ("X-HTTP-Method-Override", "PUT"), False),
    ],
)
def test_what_counts_as_a_download(method, path, header, passes):
    request = h11.Request(
        method=method, target=path, headers=[("Host", "m"), *filter(None, [header])]
    )
    arguments = request, Destination("m", 80, path), [Registry("m", 80, False, "/npm")]
    if passes:
        downloads.check(*arguments)
    else:
        with pytest.raises(HttpError, match="only for downloads"):
            downloads.check(*arguments)
