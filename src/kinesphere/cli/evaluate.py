"""`kinesphere evaluate`."""

import argparse
import json
from pathlib import Path

_MAX_ACTION_ROWS = 20


def add_parser(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("evaluate", help="evaluate a model on a dataset")
    parser.set_defaults(run=_run_evaluate)
    add = parser.add_argument
    add(
        "models",
        nargs="+",
        metavar="MODEL",
        help="a model directory, or a shipped model's role, such as time or wearer. Further models work with it",
    )
    add("dataset", type=Path, metavar="DATASET", help="a dataset directory")
    add("--split", choices=("train", "validation", "test"), help="default: test, else validation")
    add("--leave-out", metavar="PERSON", help="take the splits from this person's leave-one-out fold")
    add("--every", type=int, default=1, metavar="N", help="evaluate one frame in N")
    add("--device", help="run an image model in batches in PyTorch, on cuda, mps or cpu")
    add("--maps", type=Path, metavar="PNG", help="HRNet or VNect: plot the arms' maps in one evaluated frame")
    add("--json", action="store_true", help="print JSON instead of tables")


def _run_evaluate(arguments: argparse.Namespace) -> None:
    from kinesphere.training.evaluation.evaluate import evaluate_models
    from kinesphere.training.evaluation.metrics_table import ACTION_MEAN_ROW, OVERALL_ROW, format_table

    report = evaluate_models(
        arguments.models,
        arguments.dataset,
        split=arguments.split,
        leave_out=arguments.leave_out,
        every=arguments.every,
        maps=arguments.maps,
        device=arguments.device,
    )
    if arguments.json:
        print(json.dumps(report.to_dict(), indent=1))
        return
    print(f"Model:  {', '.join(arguments.models)} ({report.role})")
    print(f"Split:  {report.split}: {report.clip_count} clips, {report.frame_count} frames")
    print(f"Joints: {report.joints}")
    print(f"Time:   {report.milliseconds:.3g} ms on {arguments.device or 'the CPU'} for {report.sample}")
    for title, table in report.tables.items():
        action_count = len(table.keys() - {ACTION_MEAN_ROW, OVERALL_ROW})
        rows = table if 1 < action_count <= _MAX_ACTION_ROWS else {OVERALL_ROW: table[OVERALL_ROW]}
        print(f"\n{title}\n\n{format_table(rows, 'action')}")
