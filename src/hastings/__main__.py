from hastings.cli import main

main(prog_name="hastings")
