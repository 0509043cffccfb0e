"""Holds the test fixtures and kvsize to the libraries that define the formats."""

import importlib.util
import json
import os
import subprocess
import sys
import unittest

from fake_hub import COMMIT, REPO, TOKEN, write_cache
from model_files import (
    CONFIG,
    GGUF_SHAPES,
    HEADS,
    HIDDEN,
    INNER,
    KV_HEADS,
    LAYERS,
    PARAMETERS,
    SHAPES,
    checkpoint,
    gguf,
    write,
)
from source_case import SourceTest


def needs(*packages):
    """CI sets KVSIZE_NEED_LIBRARIES, so that a missing package fails and is not skipped."""
    found = all(map(importlib.util.find_spec, packages)) or "KVSIZE_NEED_LIBRARIES" in os.environ
    return unittest.skipUnless(found, f"needs {', '.join(packages)}")


@needs("huggingface_hub")
class HubLibraryTest(SourceTest):
    def hub_library(self, expression):
        """The library reads its environment on import, so each call has a process of its own."""
        code = f"import json, huggingface_hub as hub; print(json.dumps({expression}))"
        env = self.env | {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_XET": "1"}
        done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
        return json.loads(done.stdout) if done.returncode == 0 else done.stderr

    def test_it_accepts_the_server(self):
        files = checkpoint(shards=2)
        self.serve(files)
        counts = f"hub.get_safetensors_metadata('{REPO}').parameter_count"
        names = f"[file.rfilename for file in hub.model_info('{REPO}', revision='main').siblings]"
        found = self.hub_library(f"[{counts}, {names}]")
        self.assertEqual(found, [{"BF16": PARAMETERS}, list(files)])

    def test_it_understands_the_servers_errors(self):
        self.serve(checkpoint()).gated = True
        for arguments, name in (
            (f"'{REPO}', 'config.json'", "GatedRepoError"),
            ("'acme/other', 'config.json'", "RepositoryNotFoundError"),
            (f"'{REPO}', 'config.json', revision='v9', token='{TOKEN}'", "RevisionNotFoundError"),
            (f"'{REPO}', 'params.json', token='{TOKEN}'", "EntryNotFoundError"),
        ):
            self.assertIn(name, self.hub_library(f"hub.hf_hub_download({arguments})"))

    def test_it_accepts_the_cache_fixture(self):
        snapshot = write_cache(self.cache, checkpoint())
        path = f"hub.hf_hub_download('{REPO}', 'config.json')"
        commits = "[r.commit_hash for repo in hub.scan_cache_dir().repos for r in repo.revisions]"
        found = self.hub_library(f"[{path}, {commits}]")
        self.assertEqual(found, [str(snapshot / "config.json"), [COMMIT]])

    def test_kvsize_reads_the_cache_that_it_writes(self):
        files = checkpoint(shards=2)
        self.serve(files)
        paths = self.hub_library(f"[hub.hf_hub_download('{REPO}', name) for name in {list(files)}]")
        self.assertEqual(len(paths), len(files), paths)
        self.env["HF_HUB_OFFLINE"] = "1"
        self.assert_read(REPO)


@needs("safetensors", "numpy")
class SafetensorsLibraryTest(SourceTest):
    def test_kvsize_reads_what_it_writes(self):
        import numpy
        from safetensors.numpy import save_file

        write(self.folder, {"config.json": json.dumps(CONFIG).encode()})
        for dtype, width in ((numpy.float16, 2), (numpy.float32, 4)):
            tensors = {name: numpy.zeros(shape, dtype) for name, shape in SHAPES.items()}
            save_file(tensors, self.folder / "model.safetensors", {"format": "pt"})
            self.assertEqual(self.assert_read(".")["checkpoint_bytes"], width * PARAMETERS)

    def test_it_accepts_the_fixture(self):
        from safetensors import deserialize

        tensors = deserialize(checkpoint()["model.safetensors"])
        self.assertEqual({name: tensor["shape"] for name, tensor in tensors}, SHAPES)


@needs("gguf", "numpy")
class GgufLibraryTest(SourceTest):
    def test_kvsize_reads_what_it_writes_whole_or_split(self):
        import numpy
        from gguf import GGUFWriter

        for folder, tensors_in_a_part in (("whole", 0), ("split", 15)):
            (self.folder / folder).mkdir()
            path = self.folder / folder / "tiny.gguf"
            writer = GGUFWriter(path, "llama", split_max_tensors=tensors_in_a_part)
            writer.add_block_count(LAYERS)
            writer.add_context_length(4096)
            writer.add_embedding_length(HIDDEN)
            writer.add_feed_forward_length(INNER)
            writer.add_head_count(HEADS)
            writer.add_head_count_kv(KV_HEADS)
            for name, shape in GGUF_SHAPES.items():
                writer.add_tensor(name, numpy.zeros(shape, numpy.float16))
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_tensors_to_file()
            writer.close()
            self.assertEqual(self.assert_read(folder)["model"], "tiny")

    def test_it_accepts_the_fixture(self):
        from gguf import GGUFReader

        reader = GGUFReader(write(self.folder, {"tiny.gguf": gguf()}) / "tiny.gguf")
        self.assertEqual(sum(tensor.n_elements for tensor in reader.tensors), PARAMETERS)
