"""A command that keeps its turn open for as long as a test wants."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager


@contextmanager
def running(project, afterwards="true", name="default"):
    """The sandbox runs within the block. When that ends, it runs `afterwards` and exits."""
    (its_input, release), (output, its_output) = os.pipe(), os.pipe()

    def run():
        try:
            script = f"echo ready; read _ || true; {afterwards}"
            project.sh(script, name, stdio=(its_input, its_output, 2))
        finally:
            os.close(its_input)
            os.close(its_output)

    with ThreadPoolExecutor(1) as pool, open(output, "rb") as said:
        done = pool.submit(run)
        try:
            assert said.readline() == b"ready\n", done.result()
            yield
        finally:
            os.close(release)
        done.result()
