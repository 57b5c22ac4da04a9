from tabplan_spec.cli import main

main()
