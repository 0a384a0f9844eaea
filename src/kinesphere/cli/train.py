"""`kinesphere train`."""

import argparse
from dataclasses import replace
from pathlib import Path

from kinesphere.cli.console import print_status
from kinesphere.training.recipe import RECIPES

_RECIPE_OPTIONS = (
    *("steps", "minutes", "batch", "learning_rate", "validate_every", "patience", "seed", "start_from"),
    *("epochs", "validation_batches", "leave_out", "scale", "variance", "location_variance"),
)


def add_parser(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("train", help="train a model; the same command resumes it")
    parser.set_defaults(run=_run_train)
    add = parser.add_argument
    add("recipe", choices=RECIPES)
    add("data", nargs="*", type=Path, help="dataset directories, or motion capture for a temporal recipe")
    add("-o", "--output", required=True, type=Path, help="the run directory")
    add("--steps", type=int)
    add("--minutes", type=float, help="a time limit, to which the learning rate schedule is fitted")
    add("--batch", type=int, help="the batch size")
    add("--learning-rate", type=float)
    add("--validate-every", type=int, metavar="STEPS")
    add("--patience", type=int, metavar="VALIDATIONS", help="stop early after this many without improvement")
    add("--seed", type=int)
    add("--start-from", type=Path, metavar="MODEL", help="a model directory with the initial weights")
    add = parser.add_argument_group("the papers' recipes").add_argument
    add("--epochs", type=int, help="instead of --steps")
    add("--validation-batches", type=int, metavar="N", help="the maximum per validation")
    add("--leave-out", metavar="PERSON", help="Miura & Sako: the fold's test person")
    add("--scale", type=int, choices=(1, 2, 4), help="HRNet: the maps' downsampling factor")
    add("--variance", type=float, help="Miura & Sako: of the heatmaps, in cells squared")
    add("--location-variance", type=float, help="Miura & Sako: a separate variance for the location loss")


def _run_train(arguments: argparse.Namespace) -> None:
    from kinesphere.training.run import run_recipe

    overrides = {name: value for name in _RECIPE_OPTIONS if (value := getattr(arguments, name)) is not None}
    recipe = replace(RECIPES[arguments.recipe], data=tuple(arguments.data), **overrides)
    model_directory = run_recipe(recipe, arguments.output, lambda record: print(record, flush=True))
    print_status(f"Wrote {model_directory}")
