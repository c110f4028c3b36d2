"""What a sandbox may reach, and the proxy that holds it to that.

`rules` are plain values, and cheap to import. `proxy` judges each request by them, `http` carries
it on, and `relay` copies bytes. It uses nothing else of cowtask.
"""
