"""What every command's options have in common."""

import click

HELP_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}

moved_model_option = click.option(
    "--model", metavar="M", help="Where the tokenizer is, if it has moved."
)
debug_option = click.option(
    "--debug", is_flag=True, expose_value=False, help="Print a traceback with an error."
)
