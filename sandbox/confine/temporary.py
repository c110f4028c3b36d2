from cowtask.sandbox.confine import home

FOLDERS, make, last_link = home.TEMPORARY_FOLDERS, home.make_temporary, home.last_tmpdir
