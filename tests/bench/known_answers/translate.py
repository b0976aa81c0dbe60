"""Have a model translate phrases that no earlier sample holds. Needs torch and transformers.

    python -m tests.bench.known_answers.translate SAMPLE.tsv --seed 3 --count 400

The `label` column is left empty. Fill it with `correct` or `incorrect` before running `measure`.
"""

import argparse
from pathlib import Path
from random import Random

from seeds.capabilities import phrasebook
from tests.bench.known_answers import samples

MODEL = "google/flan-t5-base"
PROMPT = "Translate French to English: {}"
BATCH_SIZE = 25


def unseen_phrases(seed: int, count: int) -> list[str]:
    seen = {row.french for path in samples.committed() for row in samples.read(path)}
    rng = Random(seed)
    phrases: list[str] = []
    while len(phrases) < count:
        phrase = phrasebook.compose(rng)
        if phrase not in seen:
            seen.add(phrase)
            phrases.append(phrase)
    return phrases


def translate(phrases: list[str]) -> list[str]:
    import torch
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    torch.set_num_threads(1)
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForSeq2SeqLM.from_pretrained(MODEL)
    translations: list[str] = []
    for start in range(0, len(phrases), BATCH_SIZE):
        prompts = [PROMPT.format(phrase) for phrase in phrases[start : start + BATCH_SIZE]]
        batch = tokenizer(prompts, return_tensors="pt", padding=True)
        tokens = model.generate(**batch, max_new_tokens=32, do_sample=False)
        translations += tokenizer.batch_decode(tokens, skip_special_tokens=True)
    return translations


def main() -> None:
    parser = argparse.ArgumentParser(description="Write a sample of model translations.")
    parser.add_argument("sample", type=Path)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--count", type=int, default=400)
    arguments = parser.parse_args()
    phrases = unseen_phrases(arguments.seed, arguments.count)
    pairs = zip(phrases, translate(phrases), strict=True)
    samples.write(arguments.sample, [samples.Row(french, english, "") for french, english in pairs])


if __name__ == "__main__":
    main()
