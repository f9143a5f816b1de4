"""The benchmark's command line. It prints a Markdown table, a row at a time."""

import argparse
import functools
import os
import platform
import re
import sys
import textwrap
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

import bench
from bench import chart, engines, inputs, inserts
from bench.measure import Result, Trial, compare, respond
from bench.scaling import BESIDE_PEERS, CHANGES, SCALING
from bench.sketching import SKETCHING
from bench.workloads import WORKLOADS
from harness import tools

ENGINES = ["weir", "collector", "df_engine", "relay"]
ROWS = WORKLOADS | SKETCHING | SCALING


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=bench.__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD", help=f"by default all: {', '.join(WORKLOADS | SKETCHING)}")
    add("--scaling", action="store_true", help=f"measure start, idle memory and p99, and use: {', '.join(SCALING)}")
    add("--chart", type=Path, metavar="FILE", help="write an SVG chart of the main workloads")
    add("--input", type=Path, metavar="FILE", help="length-prefixed OTLP requests, for the corpus or generated data")
    add("--signal", default="logs", help="what --input holds; only that signal's workloads run (default: logs)")
    add("--weir", type=Path, metavar="PATH", default=tools.ROOT / "build/weir", help="default: build/weir")
    add("--df-engine", type=Path, metavar="PATH", help="a build that takes its configuration file as its argument")
    add("--relay", type=Path, metavar="PATH", default=tools.ROOT / "build/relay", help="default: build/relay")
    add("--engines", metavar="A,B", default=",".join(ENGINES), help="default: %(default)s")
    add("--runs", type=int, default=5, help="default: %(default)s")
    add("--seconds", type=float, default=0.5, help="how long each run should take (default: %(default)s)")
    arguments = parser.parse_args()

    available = [name for name, each in ROWS.items() if not arguments.input or each.signal == arguments.signal]
    usual = BESIDE_PEERS if arguments.scaling else WORKLOADS | SKETCHING
    arguments.engines = arguments.engines.split(",")
    arguments.changes = arguments.scaling and not arguments.workloads and "weir" in arguments.engines
    arguments.workloads = arguments.workloads or [name for name in available if name in usual]
    for given, known in [(arguments.workloads, available), (arguments.engines, ENGINES)]:
        if unknown := [name for name in given if name not in known]:
            parser.error(f"cannot run {unknown[0]}; choose from {', '.join(known)}")
    if arguments.scaling and arguments.input and arguments.signal != "logs":
        parser.error("--scaling needs logs")
    for path in (arguments.input, arguments.df_engine):
        if path and not path.is_file():
            parser.error(f"there is no file {path}")
    return arguments


def chosen_engines(arguments: argparse.Namespace) -> dict[str, engines.Engine]:
    known: dict[str, engines.Engine] = {
        "weir": functools.partial(engines.start_weir, arguments.weir.resolve()),
        "collector": engines.start_collector,
        "relay": functools.partial(engines.start_relay, arguments.relay.resolve()),
    }
    if arguments.df_engine:
        known["df_engine"] = functools.partial(engines.start_df_engine, arguments.df_engine.resolve())
    return {name: known[name] for name in arguments.engines if name in known}


def print_row(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_head(first: str, others: Collection[str]) -> None:
    print_row([first, *others])
    print_row(["---", *["---:"] * len(others)])


def cell(name: str, results: Mapping[str, Result]) -> str:
    if name not in results:
        return ""
    figures, weir = results[name].figures, results.get("weir", Result()).figures
    if figures is None:
        return "fails"
    cpu_ns, peak_mib, wire_bytes = figures
    ratio = f" ({cpu_ns / weir.cpu_ns_per_item:.1f}x)" if name != "weir" and weir else ""
    return f"{cpu_ns:,.0f}{ratio} / {peak_mib:.0f} / {wire_bytes:.1f}{' (faulty)' if results[name].fault else ''}"


def print_changes(
    weir: engines.Engine, data: Mapping[str, inputs.Input], arguments: argparse.Namespace
) -> dict[str, str]:
    """The two rows of a change take turns. Returns the faults, by row."""
    faults: dict[str, str] = {}
    print_head("Change", ["weir's CPU per item, as a multiple"])
    for change, names in CHANGES.items():
        trials = {name: Trial(weir, ROWS[name], data[ROWS[name].signal]) for name in names}
        results = compare(trials, arguments.runs, arguments.seconds)
        before, after = (results[name].figures for name in names)
        print_row([change, f"{after.cpu_ns_per_item / before.cpu_ns_per_item:.2f}" if before and after else "fails"])
        faults |= {name: result.fault for name, result in results.items() if result.fault}
    print()
    return faults


def print_responses(chosen: Mapping[str, engines.Engine], data: inputs.Input, arguments: argparse.Namespace) -> None:
    workload = WORKLOADS["main"]
    print_head("On `main`", ["Start to listening, ms", "Idle MiB", "Half load, requests/s", "p99 to ack there, ms"])
    for name, engine in chosen.items():
        if name in ("weir", *workload.peers):
            start_ms, idle_mib, rate, p99_ms = respond(engine, workload, data, arguments.runs, arguments.seconds)
            print_row([name, f"{start_ms:.0f}", f"{idle_mib:.1f}", f"{rate:,.0f}", f"{p99_ms:.1f}"])
    print()


def print_inserts(runs: int) -> None:
    ours, theirs = (inserts.measure(each, runs) for each in (tools.ROOT / "build/inserts", inserts.datasketches()))
    print_head("CPU nanoseconds for a bare insert", ["weir", "Apache DataSketches 4.1"])
    for name, cost_ns in ours.items():
        print_row([name, f"{cost_ns:.1f}", f"{theirs[name]:.1f}" if name in theirs else ""])
    print()


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores"


def main() -> int:
    arguments = parse_arguments()
    chosen = chosen_engines(arguments)
    needed = [*arguments.workloads, *(SCALING if arguments.changes else ()), *(["main"] if arguments.scaling else ())]
    signals = {ROWS[name].signal for name in needed}
    data = {signal: inputs.choose(signal, arguments.input, arguments.df_engine) for signal in sorted(signals)}
    tools.go_peer("load")

    print("Each cell: CPU nanoseconds per item (as a multiple of weir's) / peak MiB / bytes sent on per item.")
    print(f"Median of {arguments.runs} on {machine()}.")
    print(f"Input: {', '.join(f'{each.count:,} {signal} from {each.origin}' for signal, each in data.items())}.")
    print(f"OTAP input is from {'df_engine, except on route-go-otap' if arguments.df_engine else 'the Go encoder'}.\n")
    print_head("Workload", chosen)
    table: dict[str, dict[str, Result]] = {}
    for name in arguments.workloads:
        workload = ROWS[name]
        taking_part = (engine for engine in chosen if engine in ("weir", *workload.peers))
        trials = {engine: Trial(chosen[engine], workload, data[workload.signal]) for engine in taking_part}
        table[name] = compare(trials, arguments.runs, arguments.seconds)
        print_row([f"`{name}`", *(cell(engine, table[name]) for engine in chosen)])
    print()
    faults = {(name, engine): each.fault for name, row in table.items() for engine, each in row.items() if each.fault}
    if SKETCHING.keys() & table.keys():
        print_inserts(arguments.runs)
    if arguments.changes:
        faults |= {(name, "weir"): fault for name, fault in print_changes(chosen["weir"], data, arguments).items()}
    if arguments.scaling:
        print_responses(chosen, data["logs"], arguments)
    if arguments.chart:
        arguments.chart.write_text(chart.draw(table))

    for (name, engine), fault in faults.items():
        print(f"- {engine} on `{name}`: {fault if engine == 'weir' else textwrap.shorten(fault.splitlines()[0], 200)}")
    return int(any(engine == "weir" for _, engine in faults))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except tools.MissingToolError as error:
        sys.exit(f"The benchmark cannot run: {error}.")
