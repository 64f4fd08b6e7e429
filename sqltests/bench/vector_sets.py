"""vector_sets.py NAME SOURCE OUT writes a data set's rows, and queries that are not among them, as OUT/{vectors,queries}.npy."""

import gzip
import re
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

QUERIES = 1000
SENTENCES = 101_000

Vectors = NDArray[np.float32]


def shuffled(vectors: Vectors) -> Vectors:
    return vectors[np.random.default_rng(1).permutation(len(vectors))]


def fashion(source: Path) -> Vectors:
    def images(name: str) -> Vectors:
        pixels = gzip.decompress(next(source.rglob(f"{name}-images-idx3-ubyte.gz")).read_bytes())
        return np.frombuffer(pixels, np.uint8, offset=16).reshape(-1, 784).astype(np.float32)

    return np.concatenate([images("t10k")[:QUERIES], images("train")])


def words(source: Path) -> Vectors:
    vectors = np.load(next(source.rglob("vocab/vectors")))
    return shuffled(vectors[vectors.any(axis=1)])


def wordnet_texts(source: Path) -> list[str]:
    """All of WordNet's example sentences, and then its longest definitions."""
    glosses = [
        line.partition(" | ")[2]
        for part in ("noun", "verb", "adj", "adv")
        for line in next(source.rglob(f"data.{part}")).read_text().splitlines()
    ]
    examples = sorted({example for gloss in glosses for example in re.findall(r'"([^"]+)"', gloss)})
    definitions = sorted({gloss.split('"')[0].strip("; ") for gloss in glosses}, key=lambda text: (-len(text), text))
    return (examples + definitions)[:SENTENCES]


def sentences(source: Path) -> Vectors:
    # Only this set needs them, and they are slow to load.
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    model = "Xenova/all-MiniLM-L6-v2"
    tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
    tokenizer.enable_padding()
    session = onnxruntime.InferenceSession(hf_hub_download(model, "onnx/model.onnx"))
    texts, batches = sorted(wordnet_texts(source), key=len), []
    for first in range(0, len(texts), 64):
        encoded = tokenizer.encode_batch(texts[first : first + 64])
        ids, mask = np.array([e.ids for e in encoded]), np.array([e.attention_mask for e in encoded])
        tokens = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]
        sums = (tokens * mask[:, :, None].astype(np.float32)).sum(axis=1)
        batches.append(sums / np.linalg.norm(sums, axis=1, keepdims=True))
    return shuffled(np.concatenate(batches))


def million(_: Path) -> Vectors:
    """Like embeddings, these vary mostly along a few directions, and their 2,000 clusters overlap."""
    dimension, latent, rows = 768, 96, 1_000_000 + QUERIES
    random = np.random.default_rng(1)
    basis = (random.standard_normal((latent, dimension)) / np.sqrt(np.arange(4, latent + 4))[:, None]).astype(
        np.float32
    )
    centres = random.standard_normal((2000, latent), np.float32)
    vectors = np.empty((rows, dimension), np.float32)
    for part in np.array_split(vectors, 100):
        places = centres[random.integers(len(centres), size=len(part))]
        places += random.standard_normal(places.shape, np.float32)
        part[:] = places @ basis + random.standard_normal(part.shape, np.float32) / 2
    return vectors


SETS: dict[str, Callable[[Path], Vectors]] = {f.__name__: f for f in (fashion, words, sentences, million)}

if __name__ == "__main__":
    everything, out = SETS[sys.argv[1]](Path(sys.argv[2])), Path(sys.argv[3])
    out.mkdir(parents=True, exist_ok=True)
    np.save(out / "queries.npy", everything[:QUERIES])
    np.save(out / "vectors.npy", everything[QUERIES:])
