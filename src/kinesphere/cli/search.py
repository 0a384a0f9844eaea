"""`kinesphere search`."""

import argparse
import sys
from pathlib import Path

from kinesphere.cli.console import print_status


def add_parser(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("search", help="find a sign in a corpus from one example")
    parser.set_defaults(run=run_search)
    parser.add_argument("query", type=Path, help="an NPZ from `track` that holds the sign")
    parser.add_argument("corpus", type=Path, nargs="+", help="NPZ files, or directories that are searched recursively")
    parser.add_argument("-o", "--output", type=Path, metavar="PATH", help="a .csv for the hits (default: stdout)")
    parser.add_argument("--person", type=int, metavar="ID", help="the query's signer (default: the first)")
    parser.add_argument("--start", type=float, metavar="SECONDS", help="the start of the sign in the query")
    parser.add_argument("--end", type=float, metavar="SECONDS", help="its exclusive end")
    parser.add_argument("--top", type=int, default=20, metavar="N", help="the number of hits (default: %(default)s)")


def run_search(arguments: argparse.Namespace) -> None:
    from kinesphere.batch.search import check_hits_path, format_hits, save_hits, search_corpus

    if arguments.output:
        check_hits_path(arguments.output)
    hits = search_corpus(
        arguments.query,
        arguments.corpus,
        person=arguments.person,
        start=arguments.start,
        end=arguments.end,
        top=arguments.top,
    )
    if arguments.output:
        save_hits(hits, arguments.output)
        print_status(f"Wrote {len(hits)} hit(s) to {arguments.output}")
    else:
        sys.stdout.write(format_hits(hits))
