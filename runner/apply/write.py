"""Writing a plan, all or nothing.

The order of the writes follows from these invariants:

1. A spare is made only after the journal that names it is durable, so none is ever forgotten.
2. Nothing is replaced before its old contents, every spare and the stage `writing` are durable.
3. Nothing is overwritten or unlinked in place. It is renamed to its spare, and checked there;
   if someone has just edited it, everything is put back. Only in a copy where no command has run
   is a file renamed over, since nobody can be editing it and the store has its contents.
4. The stage `done` is the commit point. It follows the flush of every rename, and shares one
   transaction with all that the ledger learns.
5. Spares are removed only once the stage is known, and the journal only after them.
6. A spare or a new folder is private until it has all its rights, and a spare whose file lies in a
   closed folder waits in a private one. So nobody can read what they could not before or after.
"""

import errno
from collections.abc import Callable, Iterable

from cowtask.runner.apply import files
from cowtask.runner.apply.targets import naming
from cowtask.runner.errors import ConflictError
from cowtask.runner.patch import Change, is_folder, is_leaf, plain
from cowtask.runner.state import journal
from cowtask.runner.state.journal import Journal, Write
from cowtask.runner.state.state import State
from cowtask.runner.state.store import Store
from cowtask.sandbox import disk, rights
from cowtask.sandbox.tree import Tree

_RACES = {errno.EEXIST, errno.ENOENT, errno.ENOTEMPTY, errno.ENOTDIR, errno.ELOOP}


def check_blobs(state: State, writes: list[Write]) -> None:
    for write in writes:
        state.store.require(write.old, write.path)
        state.store.require(write.new, write.path)


def write(
    state: State,
    tree: Tree,
    entry: Journal,
    update_ledger: Callable[[], None],
    saved: Iterable[Change] = (),
    *,
    unused: bool = False,
) -> None:
    """Carry a journal from its intent to the commit point. `settle` follows, come what may.

    The contents of `saved` become durable along with those of the writes.
    """
    writes = entry.writes
    done, total = 0, 2 * len(writes) + 1

    def advance() -> None:
        nonlocal done
        done += 1
        state.observer.progress(entry.action, done, total)

    maker = files.Maker(state, tree)
    files.make_shelters(tree, writes)
    with disk.Flush() as flush:
        for each in writes:
            if each.new and is_leaf(each.new):
                with naming(each.path):
                    maker.stage(each, each.new, each.rights.after, each.spare, flush)
            advance()
        files.flush_folders(tree, files.spare_folders(writes), flush)
        changes = (*((each.old, each.new) for each in writes), *saved)
        state.store.flush((side for change in changes for side in change), flush)
    journal.advance(state.ledger, entry, journal.WRITING)

    files.open_up(tree, writes)
    for each in reversed(writes):
        _unless_raced(_take_away, state.store, tree, each)
    tree.forget()
    for each in writes:
        step = _rename_over if unused and each.replaces else _put_in_place
        _unless_raced(step, state.store, tree, each)
        advance()
    with disk.Flush() as flush:
        files.flush_folders(tree, files.all_folders(writes), flush)
        for each in reversed(writes):
            if each.new and is_folder(each.new):
                maker.finish_folder(each.path, each.new, each.rights.after)
    journal.advance(state.ledger, entry, journal.DONE, update_ledger)
    maker.tell()
    advance()


def _take_away(store: Store, tree: Tree, each: Write) -> None:
    if each.drops_leaf:
        disk.rename(tree.place(each.path), tree.place(each.spare))
        _check_displaced(store, tree, each)
    elif each.drops_folder:
        disk.remove_folder(tree.place(each.path))


def _put_in_place(store: Store, tree: Tree, each: Write) -> None:
    if each.replaces:
        disk.exchange(tree.place(each.spare), tree.place(each.path))
        _check_displaced(store, tree, each)
    elif each.adds_leaf:
        disk.rename_new(tree.place(each.spare), tree.place(each.path))
    elif each.new and each.adds_folder:
        files.make_folder(tree, each.path, each.new, each.rights.after)


def _rename_over(_: Store, tree: Tree, each: Write) -> None:
    """To exchange, an overlay would first copy the old file into its upper, and flush it."""
    disk.rename(tree.place(each.spare), tree.place(each.path))


def _check_displaced(store: Store, tree: Tree, each: Write) -> None:
    if plain(files.look(tree, each.spare, store)) != plain(each.old):
        raise _raced(each)
    # Access that the user has just taken away must not come back with the new file.
    old = each.rights.before
    if old and old.acl and (now := rights.at(tree, each.spare)) and not now.same(old):
        raise _raced(each)


def _unless_raced(
    step: Callable[[Store, Tree, Write], None], store: Store, tree: Tree, each: Write
) -> None:
    try:
        with naming(each.path):
            step(store, tree, each)
    except OSError as error:
        if error.errno in _RACES:
            raise _raced(each) from None
        raise


def _raced(each: Write) -> ConflictError:
    message = f"{each.path} changed just while it was being written"
    return ConflictError(message, hint="nothing was changed; try again", paths=[each.path])
