"""The `tabplan` command: argument parsing and printing over the public names."""


def main() -> None:
    from tabplan_spec.cli.app import run

    run()
