"""The usual providers of models, for the agents that work with any of them."""

_PROVIDERS = {
    "ANTHROPIC_API_KEY": "api.anthropic.com",
    "OPENAI_API_KEY": "api.openai.com",
    "GEMINI_API_KEY": "generativelanguage.googleapis.com",
    "OPENROUTER_API_KEY": "openrouter.ai",
    "DEEPSEEK_API_KEY": "api.deepseek.com",
    "GROQ_API_KEY": "api.groq.com",
    "MISTRAL_API_KEY": "api.mistral.ai",
    "XAI_API_KEY": "api.x.ai",
}
KEY_VARIABLES = tuple(_PROVIDERS)
HOSTS = tuple(_PROVIDERS.values())
