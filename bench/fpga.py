#!/usr/bin/env python3
"""Counts a quantised engine's cycles on the RTL, and holds its outputs under random bus stalls to the twin's bits."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

TERCEL = Path(__file__).parents[1] / "build/bin/tercel"
SAVINGS = ("shared-concat", "buffer-reuse", "on-chip-reuse")


def tercel(*arguments: str | Path) -> dict:
    return json.loads(subprocess.check_output([TERCEL, *arguments, "--json"]))


def count(name: str, *options: str | Path) -> None:
    plan, run = (tercel(command, *options, "--device=fpga-sim") for command in ("inspect", "bench"))
    print(
        f"{name}: {run['cycles']:,} cycles ({plan['estimated_cycles']:,} estimated), "
        f"{run['utilisation']:.0%} utilised, {run['moved_bytes'] / 1e6:.1f} MB moved, "
        f"{plan['arena_bytes'] / 1e6:.1f} MB of tensors",
        flush=True,
    )


def outputs(*options: str | Path) -> list[bytes]:
    with tempfile.TemporaryDirectory() as folder:
        tercel("run", *options, "-o", folder)
        return [path.read_bytes() for path in sorted(Path(folder).iterdir())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", type=Path, help="from `tercel build --device fpga-model --calibration DIR`")
    parser.add_argument("--design", default="ultra96")
    parser.add_argument("--savings", action="store_true", help="also count with each saving switched off")
    parser.add_argument("--input", type=Path, help="a .npy file on which to compare the RTL with the twin")
    args = parser.parse_args()
    model = (args.engine, f"--set=fpga.design={args.design}")

    count(args.engine.stem, *model)
    for saving in SAVINGS if args.savings else ():
        count(f"without {saving}", *model, f"--set=fpga.{saving}=off")
    if args.input:
        given = (*model, "--input", args.input, "--set=fpga.stalls=1")
        if outputs(*given, "--device=fpga-sim") != outputs(*given, "--device=fpga-model"):
            sys.exit("the RTL and the twin differ")
        print("the RTL and the twin agree bit for bit")


if __name__ == "__main__":
    main()
