from cowtask.runner.cli import main

main()
