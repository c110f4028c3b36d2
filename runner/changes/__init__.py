"""A patch as a person sees it: its moves, its labels by symbol, and the parts that selectors take.

It writes to no workspace or copy. It may use `state`, for contents and remembered labels, `policy`
and `semantic`.
"""
