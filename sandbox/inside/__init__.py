"""The helper that runs inside a sandbox, as a small Python process of its own.

    warden        mounts nothing, runs no command, and ends every process when the run ends
      server      is confined, and accepts requests on the control socket
        keeper    one for each request: leads the command's session and reports how it ended
          command

Its start is part of every run. So it is loaded as a top-level package without `site`, imports
only its own modules (relatively), and prefers `_socket` and `_signal` to their slow wrappers.
"""
