"""aider. It has no hooks, so a run is one turn, with a step whenever writing goes quiet."""

from cowtask.runner.agents.protocol import USUAL_HOSTS, USUAL_KEYS, Agent


class Aider(Agent):
    name = "aider"
    packages = ("aider-chat",)
    hosts = USUAL_HOSTS
    key_variables = (*USUAL_KEYS, "AIDER_OPENAI_API_KEY", "AIDER_ANTHROPIC_API_KEY")
    settings = (".aider.conf.yml", ".aider.model.settings.yml", ".aider.model.metadata.json")

    def resume(self, session: str | None) -> tuple[str, ...]:
        return ("--restore-chat-history",)
