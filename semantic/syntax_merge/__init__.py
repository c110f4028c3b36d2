"""A three-way merge of syntax trees, for files whose lines conflict. It runs only in a worker.

`reading.py` makes a `tree.py` of each version, and `orders.py` says where order means nothing.
`alignment.py` pairs each side's children with those of the base, `siblings.py` settles which come
out and in what order, and `layout.py` puts separators and white space between them. `merger.py`
does so from the root down and follows moves. `result.py` accepts the text only if it reads back
as the tree that was meant, and if `names.py` and `guesses.py` find no two edits that clash.
"""
