set positional-arguments

# List the recipes
default:
    @just --list --unsorted

# Let a scripted stand-in for an agent edit a sample folder, then review, commit and undo
demo:
    @python examples/demo.py

# Run the tests; as root, run the main ones again as an ordinary user
test *args:
    @sh tests/install-packages.sh
    pytest -n auto "$@"
    @if [ "$(id -u)" = 0 ] && [ $# = 0 ]; then python tests/as_user.py pytest -n auto -m ordinary -p no:cacheprovider; fi

# Check style and types
lint: types
    ruff check .
    ruff format --check .

# Check types. mypy finds the installed names through links
types *args:
    @mkdir -p build/types/cowtask
    @for folder in runner sandbox semantic; do ln -sfn "../../../$folder" "build/types/cowtask/$folder"; done
    mypy "$@"

# Format the code
format:
    ruff check --fix-only .
    ruff format .
