"""Reading what agents report, which nothing vouches for."""

import json
import os
import time
from contextlib import closing

import pytest

from cowtask.runner.agents.usage import Report, Used
from cowtask.sandbox.disk import Descriptor


def line(name="a", tokens=10, **more):
    return json.dumps({"message": {"id": name, "usage": {"output_tokens": tokens}}} | more) + "\n"


def report_of(path, agent="claude"):
    def open_folder(folder):
        return Descriptor(os.open(folder, os.O_DIRECTORY))

    return closing(Report(agent, str(path), time.time(), open_folder))


def test_a_line_counts_once_it_is_whole_and_an_answer_only_once(tmp_path):
    with report_of(file := tmp_path / "s.jsonl") as report:
        assert report.take() == Used()
        file.write_text(line() + line("b")[:20])
        assert report.take().tokens == 10
        file.write_text(line() + line("b") + line("a", 15))
        assert report.take().tokens == 15
        file.write_text(line("b"))
        assert report.take() == Used()


def test_subagents_count_and_copied_answers_do_not(tmp_path):
    (tmp_path / "s/subagents").mkdir(parents=True)
    (tmp_path / "s/subagents/agent-1.jsonl").write_text(line("b", 5))
    (tmp_path / "s.jsonl").write_text(line() + line("c", 99, timestamp="2020-01-01T00:00:00.000Z"))
    with report_of(tmp_path / "s.jsonl") as report:
        assert report.take().tokens == 15


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini", "opencode", "aider"])
def test_nonsense_counts_for_nothing(tmp_path, agent):
    lines = ['["token"]', "token", "[" * 100_000 + "token", '{"tokens": "\udcff"}']
    for value in (-5, 10**30, "7", True, None, [1], {}, float("nan"), float("inf")):
        usage = dict.fromkeys(("output_tokens", "output", "completion_tokens", "cost"), value)
        told = {"id": value, "usage": usage}
        fields = {"message": told, "payload": told, "tokens": usage, "properties": usage}
        lines.append(json.dumps(fields | {"event": "message_send", "cost": value}))
        lines.append(json.dumps(dict.fromkeys(fields, value) | {"timestamp": value}))
        lines.append(json.dumps({"type": "cost-state", "totalCostUSD": value}))
    (tmp_path / "s.jsonl").write_bytes(os.fsencode("\n".join(lines) + "\n"))
    with report_of(tmp_path / "s.jsonl", agent) as report:
        assert report.take() == Used()


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: os.symlink("real", path)])
def test_only_a_plain_file_is_read(tmp_path, make):
    (tmp_path / "real").write_text(line())
    make(tmp_path / "s.jsonl")
    with report_of(tmp_path / "s.jsonl") as report:
        assert report.take() == Used()
