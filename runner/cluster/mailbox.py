"""How the two ends of a running attempt talk, with no connection but theirs to the scheduler.

Messages are the metadata of the attempt's Dask task, which the scheduler drops with the task, also
if either end is killed. A worker announces a new status by an event. The scheduler keeps events,
so they hold only names. Each time that Dask starts the task is a *start*, with slots of its own.
"""

from typing import Any

TOPIC = "cowtask"


class Mailbox:
    def __init__(self, client: Any, key: str) -> None:
        self._client, self.key = client, key

    def post_status(self, start: str, status: bytes) -> None:
        self._client.set_metadata([self.key, start, "status"], status)
        self._client.log_event(TOPIC, [self.key, start])

    def status(self, start: str) -> object:
        return self._client.get_metadata([self.key, start, "status"], None)

    def post_answer(self, start: str, answer: bytes) -> None:
        self._client.set_metadata([self.key, start, "answer"], answer)

    def take_answer(self, start: str) -> bytes | None:
        answer: bytes | None = self._client.get_metadata([self.key, start, "answer"], None)
        if answer is not None:
            self._client.set_metadata([self.key, start, "answer"], None)
        return answer

    def ask_to_stop(self) -> None:
        self._client.set_metadata([self.key, "stop"], True)

    def is_asked_to_stop(self) -> bool:
        return bool(self._client.get_metadata([self.key, "stop"], False))
