"""The one operation that writes: plan a three-way merge, then write through the journal."""
