"""Measures toolrig beside four other frameworks, and prints the tables of docs/performance.md.

python -m benchmarks.speed [--rounds 9] [--chart docs/images/performance.svg]
"""

import argparse
import json
import os
import platform
import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from benchmarks.speed import chart, environments, lineup, measures, script
from benchmarks.speed.lineup import PEERS
from benchmarks.speed.process import Cost
from benchmarks.speed.services import Services, running_services

DEPLOYED, IN_PROCESS, FLOOR, THOUSAND = "toolrig, deployed", "toolrig, in process", "Floor", "1,000 tools"
ON_LAMBDA = {name: f"{name}, as on Lambda" for name in PEERS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, choices=range(1, 101), default=9, metavar="1..100")
    parser.add_argument("--chart", type=Path, help="write the chart to this SVG file")
    options = parser.parse_args()
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        sys.exit("The benchmark runs the built layers, so it needs Linux on x86-64.")
    for peer in (None, *PEERS.values()):
        environments.venv(peer)
    with running_services() as services:
        services.register("registry", lineup.ten_tools())
        services.register("thousand", lineup.thousand_tools())
        cold, warm = compare(services, options.rounds)
        shares = measures.cold_start_shares(services, lineup.deployed("orchestrator"), options.rounds)
        table(("Part of a cold start", "Share"), *((part, f"{share:.0%}") for part, share in shares.items()))
        list_round_trips(services)
    if options.chart:
        options.chart.write_text(chart.draw(panels(cold, warm)), encoding="utf-8")


def compare(services: Services, rounds: int) -> tuple[dict[str, Cost], dict[str, float]]:
    sides = {
        DEPLOYED: lineup.deployed("orchestrator"),
        IN_PROCESS: lineup.on_agent_layer("with_toolrig"),
        FLOOR: lineup.on_agent_layer("floor"),
        **{name: lineup.peer(name) for name in PEERS},
        **{label: lineup.peer(name, "on_lambda") for name, label in ON_LAMBDA.items()},
    }
    calls, ours = (measures.calls_of(services, sides[name]) for name in (FLOOR, DEPLOYED))
    if calls != ours:
        sys.exit(f"The floor must make the orchestrator's calls, {ours}, but made {calls}.")
    trial = measures.cold_chats(services, {name: sides[name] for name in PEERS}, min(rounds, 3))
    quickest = min(PEERS, key=lambda name: trial[name].cpu_ms)
    paused = {f"{quickest}, collector paused": lineup.peer(quickest, "collector_paused")}
    registries = {
        DEPLOYED: sides[DEPLOYED],
        THOUSAND: lineup.deployed("orchestrator", TOOLRIG_REGISTRY_TABLE="thousand"),
    }

    cold = measures.cold_chats(services, sides | paused, rounds)
    warm = measures.warm_steps(services, sides | registries, 2 * rounds)
    rested = measures.steps_after_a_rest(services, registries, min(rounds, 3))
    parallel = measures.parallel_tools(services, min(rounds, 3))

    wall, cpu, peak = (
        {n: getattr(c, key) for n, c in cold.items()} for key in ("wall_ms", "cpu_ms", "peak_mb")
    )
    print(f"{machine()}; {rounds} rounds\n")
    table(
        ("Measure", "toolrig", "Against", "Ratio", "Target"),
        against_best("Orchestrator cold start", cpu, DEPLOYED, ON_LAMBDA.values(), 0.6),
        against_best("Orchestrator cold start", cpu, DEPLOYED, PEERS, 0.8),
        *tool_rows(services, 3 * rounds),
        against_best("Warm CPU a step, `Agent.run`", warm, IN_PROCESS, PEERS, 0.5),
        against_best("Warm CPU a step, deployed", warm, DEPLOYED, [FLOOR], 1.3),
        row("Ten 1 s tools in one reply", parallel[10], parallel[1], "one of them", 1.2),
        against_best("Orchestrator peak memory", peak, DEPLOYED, PEERS, 1, "MB"),
        row("CPU a step, 1,000 tools", warm[THOUSAND], warm[DEPLOYED], "ten tools", 1.5),
        row(
            "The same, in a chat that scans the registry",
            rested[THOUSAND],
            rested[DEPLOYED],
            "ten tools",
            1.5,
        ),
    )
    table(
        ("Side", "Cold start, CPU ms", "Cold start, elapsed ms", "Warm CPU a step, ms", "Peak memory, MB"),
        *((name, *(figure(of.get(name)) for of in (cpu, wall, warm, peak))) for name in cold),
    )
    return cold, warm


def tool_rows(services: Services, rounds: int) -> list[tuple[str, ...]]:
    bare = {
        "a bare handler": "",
        "one with a DynamoDB client": "client",
        "one that makes the same two writes": "writes",
    }
    sides = {
        "repeatable": lineup.tool_function("add_numbers", receipts=False),
        "with receipts": lineup.tool_function("add_numbers", receipts=True),
        **{name: lineup.bare_tool(dynamodb) for name, dynamodb in bare.items()},
    }
    cpu = {name: cost.cpu_ms for name, cost in measures.cold_tools(services, sides, rounds).items()}
    return [
        row(f"Tool cold start, {ours}", cpu[ours], cpu[theirs], theirs, 1.2)
        for ours, theirs in zip(("repeatable", "with receipts", "with receipts"), bare, strict=True)
    ]


def list_round_trips(services: Services) -> None:
    event = json.loads((environments.ROOT / "events" / "api-chat.json").read_text(encoding="utf-8"))
    event["body"] = json.dumps(script.additions(1))
    event["headers"]["authorization"] = f"Bearer trk_{'0' * 64}"
    cold, warm = measures.round_trips(services, event)
    table(
        ("From", "Call", "When"),
        *(
            (who or "orchestrator", call, "always" if (who, call) in warm else "cache expired")
            for who, call in cold
        ),
    )
    fewest, most = (sum(call != "model" for _, call in calls) for calls in (warm, cold))
    print(f"AWS round trips in sequence: {fewest} with full caches, {most} with empty ones")


def panels(cold: Mapping[str, Cost], warm: Mapping[str, float]) -> list[chart.Panel]:
    pairs = {"toolrig": (IN_PROCESS, DEPLOYED), **{name: (name, ON_LAMBDA[name]) for name in PEERS}}

    def panel(title: str, decimals: int, values: Mapping[str, float]) -> chart.Panel:
        return chart.Panel(title, decimals, {row: (values[a], values[b]) for row, (a, b) in pairs.items()})

    return [
        panel("Cold start, ms of CPU", 0, {name: cost.cpu_ms for name, cost in cold.items()}),
        panel("CPU per warm step, ms", 1, warm),
        panel("Peak memory, MB", 0, {name: cost.peak_mb for name, cost in cold.items()}),
    ]


def against_best(
    measure: str,
    values: Mapping[str, float],
    ours: str,
    others: Iterable[str],
    target: float,
    unit: str = "ms",
) -> tuple[str, ...]:
    best = min(others, key=values.__getitem__)
    return row(measure, values[ours], values[best], best, target, unit)


def row(
    measure: str, ours: float, theirs: float, who: str, target: float, unit: str = "ms"
) -> tuple[str, ...]:
    verdict = f"{target:g}, {'met' if ours / theirs <= target else '**missed**'}"
    return (
        measure,
        f"{figure(ours)} {unit}",
        f"{figure(theirs)} {unit}: {who}",
        f"{ours / theirs:.2f}",
        verdict,
    )


def figure(value: float | None) -> str:
    return "" if value is None else f"{value:,.{2 if value < 20 else 0}f}"


def table(header: tuple[str, ...], *rows: tuple[str, ...]) -> None:
    for cells in header, ("---",) * len(header), *rows:
        print(f"| {' | '.join(cells)} |")
    print()


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    processor = next(line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    python = subprocess.check_output([environments.interpreter(), "--version"], text=True).strip()
    return f"{processor}, {os.cpu_count()} cores, load {os.getloadavg()[1]:.1f}; {python}"


if __name__ == "__main__":
    main()
