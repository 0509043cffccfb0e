#!/usr/bin/env python3
"""Compare a kvsize binary with what survey_families.py measured. Prints each miss, then a score.

scripts/check_families.py build/kvsize survey.jsonl
"""

from __future__ import annotations

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

SEQ, ENCODER_SEQ = 100_003, 777

Facts = dict[str, Any]


def kv_bytes(groups: list[Facts]) -> int:
    def entries(group: Facts) -> int:
        tokens: int = ENCODER_SEQ if group.get("cross") else min(SEQ, group.get("window", SEQ))
        return tokens // int(group.get("tokens_per_entry", 1))

    return sum(2 * group["layers"] * group["elements"] * entries(group) for group in groups)


def judge_cache(row: Facts, measured: Facts) -> tuple[str, str]:
    got = (row["kv_bytes"], row["state_bytes"])
    wanted = (kv_bytes(measured["cache"]), measured["state_bytes"])
    return ("exact", "") if got == wanted else ("wrong", f"KV and state {got}, measured {wanted}")


def judge_weights(row: Facts, measured: Facts) -> tuple[str, str]:
    got, wanted = row["parameters"], measured["parameters"]
    if got is None:
        return "unknown", ""
    if got == wanted:
        return "exact", ""
    detail = f"{got - wanted:+} parameters ({got / wanted - 1:+.2%})"
    if abs(got / wanted - 1) <= (0.02 if "tower_parameters" in measured else 0.001):
        return "close", detail
    return "estimated" if row["weights_source"] == "estimated" else "wrong", detail


def compare(kvsize: str, measured: Facts) -> dict[str, tuple[str, str]]:
    """An outcome and its detail for each of `cache` and `weights` that was measured."""
    flags = ["--seq", str(SEQ), "--dtype", "bf16", "--json"]
    if any(group.get("cross") for group in measured.get("cache", [])):
        flags += ["--encoder-seq", str(ENCODER_SEQ)]
    config = json.dumps(measured["config"])
    done = subprocess.run(
        [kvsize, "--config", "-", *flags], input=config, capture_output=True, text=True
    )
    judges = {"cache": ("cache", judge_cache), "weights": ("parameters", judge_weights)}
    failure = ("refused" if done.returncode == 2 else "wrong", done.stderr.strip())
    return {
        section: failure if done.returncode else judge(json.loads(done.stdout)[0], measured)
        for section, (key, judge) in judges.items()
        if key in measured
    }


def main() -> int:
    kvsize, survey = sys.argv[1:]
    scores: dict[str, Counter[str]] = {"cache": Counter(), "weights": Counter()}
    for line in Path(survey).read_text().splitlines():
        measured = json.loads(line)
        for section, (outcome, detail) in compare(kvsize, measured).items():
            scores[section][outcome] += 1
            if outcome != "exact":
                print(f"{section}: {outcome}: {measured['type']} {measured['variant']}: {detail}")
    for section, score in scores.items():
        print(section, ", ".join(f"{count} {outcome}" for outcome, count in score.most_common()))
    return 1 if any(score["wrong"] for score in scores.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
