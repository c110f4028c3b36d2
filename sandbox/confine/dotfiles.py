from cowtask.sandbox.confine.home import copy_settings as copy_settings
