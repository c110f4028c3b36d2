set positional-arguments

# Many tests wait for the disk or a sandbox, so one worker more than there are cores pays.
pytest := "pytest --dist worksteal -n $(($(getconf _NPROCESSORS_ONLN) + 1))"

# List the recipes
default:
    @just --list --unsorted

# Let a scripted stand-in for an agent edit a sample folder, then review, commit and undo
demo:
    @python examples/demo.py

# Make the README's animation anew, from a real run
animation:
    python examples/animate_day.py docs/day.svg

# Run the tests; as root, run the main ones as an ordinary user
test *args:
    @sh tests/install-packages.sh
    @python -m compileall -q lazy runner sandbox semantic
    @if [ "$(id -u)" != 0 ] || [ $# != 0 ]; then {{ pytest }} -m "not slow" "$@"; else \
        {{ pytest }} -m "not slow and (root_too or not ordinary)" && \
        python tests/as_user.py {{ pytest }} -m "not slow and ordinary" -p no:cacheprovider; fi

# Run the tests that take too long for every change
test-slow *args:
    @sh tests/install-packages.sh slow
    {{ pytest }} -m slow "$@"

# Run the tests of the logic alone, with no browser, agent or package to install
quick *args:
    @python -m compileall -q lazy runner sandbox semantic
    {{ pytest }} -q -m "not slow" @tests/quick.txt "$@"

# Drive every known agent, installed from its package, against a scripted model
test-agents *args:
    @sh tests/install-packages.sh
    TEST_ALL_AGENTS=1 pytest tests/runner/agents/test_real_agents.py tests/runner/agents/test_real_settings.py "$@"

# Run the main job on other kernels and on arm64, under QEMU; needs root
matrix *args:
    python tests/matrix/boot.py "$@"

# Check style, types and layers
lint: types
    mypy --platform darwin --cache-dir .mypy_cache/darwin
    PYTHONPATH=build/types lint-imports --no-cache
    ruff check .
    ruff format --check .

# Check types. mypy finds the installed names through links
types *args:
    @mkdir -p build/types/cowtask
    @for folder in lazy runner sandbox semantic; do ln -sfn "../../../$folder" "build/types/cowtask/$folder"; done
    mypy "$@"

# Format the code
format:
    ruff check --fix-only .
    ruff format .

# Time whole commands beside their peers; see docs/performance.md
bench *args:
    python bench/speed.py "$@"
