"""`task try --on`: attempts that run on Dask workers, and come back as local tasks.

On the user's machine, `options.py` and `jobs.py` say what travels, `listing.py` names the base by
content, `client.py` follows each attempt, and `arrival.py` puts its work into its task. On a
worker, Dask calls `worker.py`, and `work.py` runs the attempt in a workspace that `checkout.py`
makes and `bases.py` keeps. The two sides exchange `messages.py` through `mailbox.py`. Only
`client.py` and `worker.py` import Dask.

It may use `attempts`, `bundles` and all below them. Only `api` calls it.
"""
