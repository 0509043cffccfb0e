"""Each family's cache and parameters against what transformers built for odd dimensions."""

import json
import sys

from harness import KVSIZE, ROOT, CliTest

sys.path.insert(0, str(ROOT / "scripts"))
from check_families import compare  # noqa: E402

# It lacks a key that published configs have, and is refused for it.
INCOMPLETE = {"glm4_moe sparse"}
# transformers ties their heads whatever the config says, although checkpoints do not.
DISPUTED = {"mt5 switched", "longt5 switched"}


class FamiliesTest(CliTest):
    def test_measured_families(self):
        with (ROOT / "tests/config/measured.jsonl").open() as lines:
            rows = [json.loads(line) for line in lines]
        self.assertGreater(len({row["type"] for row in rows}), 130)
        page = (ROOT / "docs/families.md").read_text().splitlines()
        for row in rows:
            name = f"{row['type']} {row['variant']}"
            with self.subTest(name):
                family = row["config"].get("text_config", row["config"])["model_type"]
                listed = next(line for line in page if f"`{family}`" in line)
                outcomes = compare(KVSIZE, row)
                if "| refused |" in listed or name in INCOMPLETE:
                    self.assertEqual(outcomes["cache"][0], "refused")
                    continue
                if "cache" in row:
                    self.assertEqual(outcomes["cache"], ("exact", ""))
                outcome, detail = outcomes["weights"]
                promised = "estimated" if name in DISPUTED else listed.split("|")[-2].strip()
                self.assertIn(outcome, ["exact", "close", promised], detail)
