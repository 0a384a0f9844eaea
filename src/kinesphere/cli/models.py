"""`kinesphere models`."""

import argparse
import importlib.util
from pathlib import Path

import kinesphere
from kinesphere.cli.console import print_status


def add_parser(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("models", help="list the models, or fetch them for offline use")
    parser.set_defaults(run=run_list)
    fetch = parser.add_subparsers(metavar="ACTION").add_parser("fetch", help="download the pretrained 2D models")
    fetch.add_argument("--to", type=Path, metavar="DIR", help="a directory for KINESPHERE_MODELS (default: the cache)")
    fetch.set_defaults(run=run_fetch)


def run_list(_: argparse.Namespace) -> None:
    print(f"{'role':14} {'by':11} {'licence':11} {'size':>11}  {'sha256':12}  file")
    for model in kinesphere.list_models():
        size = f"{model.path.stat().st_size / 1e6:.1f} MB" if model.path.exists() else "not fetched"
        print(f"{model.role:14} {model.author:11} {model.license:11} {size:>11}  {model.sha256[:12]}  {model.path}")
    if importlib.util.find_spec("torch") is not None:
        _print_network_costs()


def _print_network_costs() -> None:
    from kinesphere.cli.tables import format_table
    from kinesphere.networks.registry import ARCHITECTURES, compute_network_cost

    costs = {
        f"{name} ({'×'.join(map(str, architecture.sample))})": compute_network_cost(name)
        for name, architecture in ARCHITECTURES.items()
    }
    print(f"\n{format_table(costs, 'recipe (one sample)')}")


def run_fetch(arguments: argparse.Namespace) -> None:
    from kinesphere.models.download import fetch_pretrained_models, get_models_directory

    fetch_pretrained_models(arguments.to)
    print_status(f"The pretrained models are in {arguments.to or get_models_directory()}.")
