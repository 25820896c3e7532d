"""The providers that bosal knows. Users override these, or add their own, under `[providers.NAME]`.

With no model named, the first one here that is ready to use is chosen.
"""

from bosal.config.providers import Family, Vendor

ANTHROPIC_TOKEN = "ANTHROPIC_AUTH_TOKEN"
"""It goes as a bearer token, where a key has a header of its own."""
_ZEN = "https://opencode.ai/inference"
_ZEN_RESPONSES = Family(f"{_ZEN}/openai/v1", "responses")

VENDORS = {
    "custom": Vendor(key_variables=("BOSAL_API_KEY",)),
    "anthropic": Vendor(
        "https://api.anthropic.com/v1",
        "anthropic",
        key_variables=("ANTHROPIC_API_KEY", ANTHROPIC_TOKEN),
        default_model="claude-sonnet-5-5",
    ),
    "chatgpt": Vendor(
        "https://api.openai.com/v1",
        "responses",
        quirks=("no_output_limit",),
        default_model="gpt-6.2-sol",
        sign_in_url="https://auth.openai.com",
    ),
    "openai": Vendor(
        "https://api.openai.com/v1", "responses", key_variables=("OPENAI_API_KEY",), default_model="gpt-6.2-sol"
    ),
    "google": Vendor(
        "https://generativelanguage.googleapis.com/v1beta",
        "gemini",
        key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        default_model="gemini-3.8-flash",
    ),
    "openrouter": Vendor(
        "https://openrouter.ai/api/v1",
        key_variables=("OPENROUTER_API_KEY",),
        headers={"x-openrouter-title": "bosal"},
        quirks=("effort_object", "cache_markers"),
        default_model="anthropic/claude-sonnet-5.5",
    ),
    "zen": Vendor(
        f"{_ZEN}/v1",
        key_variables=("OPENCODE_ZEN_KEY", "OPENCODE_API_KEY"),
        quirks=("bearer_auth",),
        conversation_header="x-opencode-session",
        families={
            "claude-*": Family(f"{_ZEN}/anthropic/v1", "anthropic"),
            "gemini-*": Family(f"{_ZEN}/google/v1beta", "gemini"),
            "gpt-*": _ZEN_RESPONSES,
            "grok-*": _ZEN_RESPONSES,
            "muse-*": _ZEN_RESPONSES,
            "*": Family(f"{_ZEN}/openai/v1", "chat"),
        },
        default_model="claude-sonnet-5-5",
    ),
    "deepseek": Vendor(
        "https://api.deepseek.com",
        key_variables=("DEEPSEEK_API_KEY",),
        quirks=("thinking_switch", "always_echo_reasoning"),
        default_model="deepseek-v4-pro",
    ),
    "mistral": Vendor(
        "https://api.mistral.ai/v1",
        key_variables=("MISTRAL_API_KEY",),
        quirks=("no_stream_options", "short_call_ids", "no_user_after_tool", "prompt_cache_key"),
        default_model="mistral-large-latest",
    ),
    "groq": Vendor(
        "https://api.groq.com/openai/v1",
        key_variables=("GROQ_API_KEY",),
        quirks=("never_echo_reasoning", "max_completion_tokens"),
        default_model="openai/gpt-oss-120b",
    ),
    "vercel": Vendor(
        "https://ai-gateway.vercel.sh/v1",
        key_variables=("AI_GATEWAY_API_KEY", "VERCEL_OIDC_TOKEN"),
        extra_body={"providerOptions": {"gateway": {"caching": "auto"}}},
        quirks=("effort_object",),
        default_model="anthropic/claude-sonnet-5.5",
    ),
    "ollama": Vendor("http://localhost:11434/v1", key_variables=("OLLAMA_API_KEY",), local=True),
    "llamacpp": Vendor(
        "http://localhost:8080/v1", key_variables=("LLAMA_API_KEY",), quirks=("template_thinking",), local=True
    ),
    "lmstudio": Vendor("http://localhost:1234/v1", local=True),
    "vllm": Vendor(
        "http://localhost:8000/v1", key_variables=("VLLM_API_KEY",), quirks=("template_thinking",), local=True
    ),
}

MANAGED = "local"
"""The provider whose server bosal starts itself. It is llama.cpp's, at an address known only then."""
