from seeds.capabilities import Assessment

WORDS = ["relay", "ledger", "agent", "task", "credit", "verdict", "key", "event"]


class WordCount:
    name = "count.text.words"

    @property
    def output_example(self):
        return {"count": "<number of words>"}

    def make_task(self, rng):
        return {"text": " ".join(rng.choices(WORDS, k=rng.randint(5, 40)))}

    def check(self, task, result, strictness):
        # Anyone can post a task or a result, so either may hold any JSON value.
        text = task.input.get("text") if isinstance(task.input, dict) else None
        count = result.output.get("count") if isinstance(result.output, dict) else None
        if isinstance(text, str) and count == len(text.split()):
            return Assessment(True, 1.0, ("The count is right.",), known_correct=True)
        return Assessment(False, 0.0, ("Send the number of words in `text` under `count`.",))
