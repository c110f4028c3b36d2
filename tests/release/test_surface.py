"""A program that was written against a release keeps working. Later commits only add."""

import pytest
from release import surface, tour
from release.answers import breaks, pinned
from release.releases import each_pinned, load
from release.visit import Visit


@pytest.fixture(scope="module")
def now():
    return surface.describe()


def broken(released, now, compare):
    found = [f"{name} is gone" for name in released.keys() - now.keys()]
    for name in released.keys() & now.keys():
        found += (f"{name}: {why}" for why in compare(released[name], now[name]))
    return sorted(found)


@each_pinned("commands.json")
def test_every_command_takes_what_it_took(pin, now):
    assert broken(load(pin), now["commands"], surface.command_breaks) == []


@each_pinned("names.json")
def test_every_public_name_can_be_used_as_it_was(pin, now):
    assert broken(load(pin), now["names"], surface.name_breaks) == []


@each_pinned("tour/*.json")
def test_the_answers_are_those_of_the_release(pin, top):
    visit = Visit(top, load(pin))
    tour.SCENES[pin.stem](visit)
    visit.assert_as_released()


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        ({"exit": 0, "rows": [{"n": 1, "new": 2}], "hint": None, "time": 5, "reasons": []}, None),
        ({"exit": 1}, ".exit was 0, and is 1"),
        ({"exit": False}, ".exit was 0, and is False"),
        ({"rows": [{}]}, ".rows[0].n is gone"),
        ({"rows": []}, ".rows was [{'n': 1}], and is []"),
        ({"time": "noon"}, ".time was '<number>', and is 'noon'"),
        ({"reasons": [{}]}, ".reasons[0] was '<str>', and is {}"),
    ],
)
def test_an_answer_may_only_gain_fields(answer, problem):
    released = {"exit": 0, "rows": [{"n": 1}], "hint": "do", "time": 1.5, "reasons": ["why"]}
    assert list(breaks(pinned(released), released | answer)) == ([problem] if problem else [])


@pytest.mark.parametrize(
    ("parameters", "problem"),
    [
        ({"new": {"default": "None"}}, None),
        ({"new": {}}, "the parameter new is new and required"),
        ({"path": {"place": 1}}, "the parameter path has left its place"),
        ({"git": {"default": "False"}}, "the default of git was True, and is False"),
        ({"git": {}}, "the default of git was True, and is None"),
    ],
)
def test_a_function_or_value_may_only_gain_optional_parameters(parameters, problem):
    released = {"path": {"place": 0}, "git": {"default": "True"}}
    found = surface.name_breaks({"parameters": released}, {"parameters": released | parameters})
    assert list(found) == ([problem] if problem else [])
