"""Configs as users have them, and the faults that users of other calculators reported."""

import json

from harness import GIB, ROOT, CliTest

LLAMA = (ROOT / "configs/llama-3.1-8b.json").read_text()


class ConfigTest(CliTest):
    def saved(self, content):
        path = self.folder / "config.json"
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return ["--config", path]

    def test_reported_bytes_per_token(self):
        for model, wanted in [
            ("qwen3-4b", 147_456),  # Its head_dim is not hidden size / heads.
            ("deepseek-v3", 70_272),  # One latent and one rotary key.
            ("gpt-oss-120b", 73_728),  # Sliding layers count too.
        ]:
            self.assertEqual(self.row(model, "--seq", 1)["kv_bytes"], wanted, model)

    def test_linear_attention_is_not_charged_as_full(self):
        row = self.row("qwen3.5-27b", "--seq", 262_144)
        self.assertEqual(row["kv_bytes"], 16 * GIB)
        self.assertGreater(row["state_bytes"], 0)

    def test_quantized_weights_leave_the_cache_in_16_bits(self):
        config = json.loads((ROOT / "configs/qwen2.5-7b.json").read_text())
        config["quantization_config"] = {"quant_method": "gptq", "bits": 8, "group_size": 128}
        self.assertEqual(self.row(*self.saved(config))["bytes_per_token"], 57_344)

    def test_block_scales_are_counted(self):
        row = self.row("llama-3.1-8b", "--kv-dtype", "q8_0")
        self.assertEqual(row["bytes_per_token"], 65_536 // 32 * 34)

    def test_the_indexer_is_counted(self):
        row = self.row("deepseek-v3.2", "--kv-dtype", "fp8_ds_mla")
        self.assertEqual(row["bytes_per_token"], 61 * (656 + 132))

    def test_a_declared_cache_dtype_is_used_and_said(self):
        scheme = {"type": "float", "num_bits": 8}
        declared = {"quant_method": "compressed-tensors", "kv_cache_scheme": scheme}
        flags = self.saved({**json.loads(LLAMA), "quantization_config": declared})
        self.assertEqual(self.row(*flags)["bytes_per_token"], 65_536)
        self.assertIn("kv_cache_scheme", self.output(*flags))

    def test_a_file_saved_on_windows(self):
        flags = self.saved(b"\xef\xbb\xbf" + LLAMA.replace("\n", "\r\n").encode())
        self.assertEqual(self.row(*flags)["parameters"], 8_030_261_248)

    def test_other_files_under_its_name(self):
        for content, words in [
            (b"", "empty"),
            (b"<!doctype html>", "HTML"),
            (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
            (LLAMA.encode("utf-16"), "UTF-16"),
            (LLAMA.replace("4096,", "4096").encode(), "line 8"),
        ]:
            self.assert_refused(self.saved(content), "config.json", words)

    def test_a_made_up_family(self):
        novel = {**json.loads(LLAMA), "model_type": "novel", "architectures": ["NovelForCausalLM"]}
        row = self.row(*self.saved(novel))
        self.assertEqual(row["bytes_per_token"], 131_072)
        self.assertIn("novel", row["notes"])
        self.assert_refused(
            self.saved({**novel, "ssm_state_size": 16}), "ssm_state_size", "--layers"
        )
        self.assert_refused(
            self.saved({**novel, "layer_types": ["odd"] * 32}), "layer_types", "odd"
        )
