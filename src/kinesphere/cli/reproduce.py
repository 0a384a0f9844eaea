"""`kinesphere reproduce`."""

import argparse
from pathlib import Path

from kinesphere.cli.console import print_status


def add_parser(commands: argparse._SubParsersAction) -> None:
    command = commands.add_parser("reproduce", help="run a paper's experiments; the same command resumes")
    command.set_defaults(run=_run_reproduce)
    papers = command.add_subparsers(dest="paper", required=True, metavar="PAPER")
    miura_sako = papers.add_parser("miura-sako", help="four networks, variances and scales, on worn clips")
    grinciunaite = papers.add_parser("grinciunaite", help="3D against 2D, averaging and the upper body")
    for parser in (miura_sako, grinciunaite):
        add = parser.add_argument
        add("dataset", type=Path, metavar="DATASET")
        add("-o", "--output", required=True, type=Path, help="the directory for runs, tables and plots")
        add("--samples", type=int, metavar="N", help="to train each network on (default: the paper's schedule)")
        add("--batch", type=int, metavar="N", help="default: the paper's")
        add("--validations", type=int, default=10, metavar="N", help="in a run of --samples (default: 10)")
        add("--scored", type=int, default=20_000, metavar="N", help="maximum frames to evaluate (default: 20000)")
    add = miura_sako.add_argument
    add("--base-samples", type=int, metavar="N", help="more for HRNet-W24 alone, before it is fine-tuned")
    add("--tuning-samples", type=int, metavar="N", help="for each fine-tuning (default: 3/5 of --samples)")
    add("--leave-out", nargs="+", default=[], metavar="PERSON", help="a fold for each (default: the test split)")


def _run_reproduce(arguments: argparse.Namespace) -> None:
    from kinesphere.training.experiments.grinciunaite import reproduce_grinciunaite
    from kinesphere.training.experiments.miura_sako import reproduce_miura_sako
    from kinesphere.training.experiments.runner import ExperimentRunner, format_tables

    runner = ExperimentRunner(
        dataset_directory=arguments.dataset,
        output_directory=arguments.output,
        batch_size=arguments.batch,
        max_scored_frames=arguments.scored,
        validation_count=arguments.validations,
    )
    if arguments.paper == "grinciunaite":
        tables = reproduce_grinciunaite(runner, arguments.samples)
    else:
        tables = reproduce_miura_sako(
            runner,
            arguments.samples,
            base_sample_count=arguments.base_samples,
            tuning_sample_count=arguments.tuning_samples,
            leave_out=arguments.leave_out,
        )
    print(format_tables(tables))
    print_status(f"Wrote the tables and plots to {arguments.output}.")
