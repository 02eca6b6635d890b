"""The entry point: patch the standard library for gevent, and only then import the rest."""


def main() -> None:
    from gevent import monkey

    monkey.patch_all()

    from crawld.cli.commands import cli

    cli(prog_name="crawld")


if __name__ == "__main__":
    main()
