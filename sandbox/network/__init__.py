"""What a sandbox may reach, and the proxy that holds it to that.

`rules` are plain values, and cheap to import. `gate` judges each request by them, with `reach` for
addresses, `questions` for the user's answers and `downloads` for registries. `proxy` serves the
requests, `http` carries them on, and `relay` copies bytes. Of the rest of cowtask it uses `disk`.

`keys` are those that the proxy holds. It reads each tunnel's `hello`, and `opening` ends TLS for a
key's hosts, with the run's `authority`, which clients `trust`. `masking` swaps the keys in and out,
in `websocket` frames too.
"""
