"""The review page. It knows tasks only through the public API."""
