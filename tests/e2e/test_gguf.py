"""GGUF files and --engine llama.cpp, through the binary."""

import importlib.util
import shlex
import struct
import unittest

from harness import CliTest

MIB = 2**20
GEMMA_270M = {
    "block_count": 18,
    "context_length": 32768,
    "embedding_length": 640,
    "attention.head_count": 4,
    "attention.head_count_kv": 1,
    "attention.key_length": 256,
    "attention.value_length": 256,
    "attention.sliding_window": 512,
}


def string(text):
    return struct.pack("<Q", len(text)) + text.encode()


def header(architecture, keys):
    """With one tensor: 640 by 1,000 in Q8_0."""
    parts = [b"GGUF", struct.pack("<IQQ", 3, 1, len(keys) + 1)]
    parts += [string("general.architecture"), struct.pack("<I", 8), string(architecture)]
    for key, value in keys.items():
        parts += [string(f"{architecture}.{key}"), struct.pack("<II", 4, value)]
    parts += [string("token_embd.weight"), struct.pack("<IQQIQ", 2, 640, 1000, 8, 0)]
    return b"".join(parts)


class GgufTest(CliTest):
    def setUp(self):
        super().setUp()
        self.model = self.folder / "my gemma.gguf"
        self.model.write_bytes(header("gemma3", GEMMA_270M))
        self.served = [self.model, "--engine", "llama.cpp"]

    def test_a_header_alone_gives_cache_and_weights(self):
        row = self.row(self.model, "--seq", 4096)
        self.assertEqual(row["kv_bytes"], 1024 * (3 * 4096 + 15 * 512))
        self.assertEqual(row["weight_bytes"], 20 * 1000 * 34)
        self.assertEqual((row["weights_source"], row["weight_dtype"]), ("read", "Q8_0"))

    def test_slots_share_the_context(self):
        rows = self.rows(*self.served, "--ctx-size", 4096, "--batch", "1,2,4,8", "--gpu", "4090")
        self.assertEqual([row["kv_bytes"] / MIB for row in rows], [27, 42, 72, 72])
        self.assertEqual([row["seq"] for row in rows], [4096, 2048, 1024, 512])

    def test_the_report_has_the_logs_figures_and_a_quoted_command(self):
        text = self.output(*self.served, "--seq", 4096, "--kv-dtype", "q8_0")
        self.assertIn("6.38 MiB (4096 cells, 3 layers, 1/1 seqs)", text)
        self.assertIn("an estimate", text)
        command = shlex.split(text[text.index("llama-server") :].replace("\\\n", ""))
        self.assertEqual(
            command[:7], ["llama-server", "-m", str(self.model), "-c", "4096", "-np", "1"]
        )

    def test_the_limits_found_fit_and_one_more_does_not(self):
        def row(batch, seq):
            return self.row(*self.served, "--gpu", "2GiB", "--batch", batch, "--seq", seq)

        found = row(16, 8192)
        batch, seq = found["max_batch"], found["max_seq"]
        self.assertEqual([row(batch, 8192)["fits"], row(batch + 1, 8192)["fits"]], [True, False])
        self.assertEqual([row(16, seq)["fits"], row(16, seq + 1)["fits"]], [True, False])
        self.assertEqual(self.row(*self.served, "--seq", 512)["max_batch"], 256)

    def test_refusals_name_the_flag(self):
        self.assert_refused([*self.served, "--v-dtype", "q8_0", "--flash-attn", "off"], "--v-dtype")
        self.assert_refused([*self.served, "--batch", 257], "256", "--batch")
        self.assert_refused([*self.served, "--kv-dtype", "fp8"], "--kv-dtype", "q8_0")
        self.assert_refused([*self.served, "--tp", 2], "--pp 2")
        self.model.write_bytes(self.model.read_bytes()[:100])
        self.assert_refused([self.model], "my gemma.gguf", "cut short")

    @unittest.skipUnless(importlib.util.find_spec("gguf"), "needs the gguf package")
    def test_split_files_from_the_gguf_package(self):
        import gguf
        import numpy

        writer = gguf.GGUFWriter(self.folder / "real.gguf", "gemma3", split_max_tensors=2)
        for key, value in GEMMA_270M.items():
            writer.add_uint32(f"gemma3.{key}", value)
        writer.add_token_list([f"token{i}" for i in range(1000)])
        for layer in range(5):
            writer.add_tensor(f"blk.{layer}.attn_k.weight", numpy.zeros((256, 640), "float16"))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        for part in (1, 3):
            row = self.row(f"real-0000{part}-of-00003.gguf")
            self.assertEqual((row["weight_bytes"], row["dtype"]), (5 * 256 * 640 * 2, "fp16"))
        (self.folder / "real-00002-of-00003.gguf").unlink()
        self.assertIsNone(self.row("real-00001-of-00003.gguf")["weight_bytes"])
