"""Each family's cache and parameters against what transformers built for odd dimensions."""

import json
import sys

from harness import KVSIZE, ROOT, CliTest

sys.path.insert(0, str(ROOT / "scripts"))
from check_families import compare  # noqa: E402

# These lack, in the variants that are kept here, a key that their published configs have.
INCOMPLETE = {"jetmoe", "modernbert-decoder"}


class FamiliesTest(CliTest):
    def test_measured_families(self):
        with (ROOT / "tests/config/measured.jsonl").open() as lines:
            rows = [json.loads(line) for line in lines]
        self.assertGreater(len({row["type"] for row in rows}), 130)
        page = (ROOT / "docs/families.md").read_text().splitlines()
        for row in rows:
            with self.subTest(row["type"], variant=row["variant"]):
                listed = next(line for line in page if f"`{row['type']}`" in line)
                outcomes = compare(KVSIZE, row)
                if "| refused |" in listed or row["type"] in INCOMPLETE:
                    self.assertEqual(outcomes["cache"][0], "refused")
                    continue
                self.assertEqual(outcomes["cache"], ("exact", ""))
                outcome, detail = outcomes["weights"]
                allowed = ["exact", "close", listed.split("|")[-2].strip()]
                self.assertIn(outcome, allowed, detail)
