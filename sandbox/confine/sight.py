from cowtask.sandbox.confine.host import home_of as home_of
