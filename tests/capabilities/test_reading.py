"""One answer is found however it is written, and several guesses do not pass as one."""

import json

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from seeds.capabilities.builtin import read_answer
from tests.capabilities.checking import NOW, check

TRANSLATION = "transform.text.demo"
FRENCH = "Mon frère n'a pas vendu la voiture hier soir."
ENGLISH = "My brother didn't sell the car last night."
DOCUMENT = {"b": {"d": 1, "c": True}, "a": "é"}
STORY = (
    "A storm flooded 240 homes in Corwen when the river burst its banks overnight. Firefighters "
    "used small boats to carry residents to a nearby sports hall. Nobody was hurt, although roads "
    "remain blocked by mud and fallen trees. Work on a higher flood barrier starts in June."
)

# A capability, its task's text, a right answer and a wrong one.
JOBS = {
    "sentence": (TRANSLATION, FRENCH, ENGLISH, "My brother didn't buy the car last night."),
    "greeting": (TRANSLATION, "bonjour", "hello", "goodbye"),
    "layout": (
        "format.json.prettify",
        json.dumps(DOCUMENT),
        json.dumps(DOCUMENT, indent=2, sort_keys=True),
        json.dumps(DOCUMENT, indent=4, sort_keys=True),
    ),
    "summary": (
        "summarize.text.simple",
        STORY,
        "A storm flooded 240 homes in Corwen when the river burst its banks overnight.",
        "Archaeologists have dug up 512 silver coins in a field near Ashford.",
    ),
}


def wrappings(answer: str, source: str) -> list[object]:
    block = {"type": "text", "text": answer}
    return [
        answer,
        f"  {answer}\n",
        [answer],
        [[answer]],
        [answer, answer],
        *(
            {key: answer}
            for key in (
                *("text", "translation", "result", "content", "output", "answer", "response"),
                *("translated_text", "translatedText", "TEXT", "english", "en", "message", "data"),
                *("model_output", "target_text", "out", "rendered", "résultat", "訳"),
            )
        ),
        {"result": {"text": answer}},
        {"data": {"translations": [{"translatedText": answer, "detectedSourceLanguage": "fr"}]}},
        {"translations": [{"detected_source_language": "FR", "text": answer}]},
        [{"translation_text": answer}],
        {"content": [block]},
        {"content": [block], "isError": False},
        {"content": [{"type": "thinking", "thinking": "Let me think about this one."}, block]},
        {"content": [{"type": "text", "text": "Here you are:"}, block]},
        {
            "id": "chatcmpl-9x",
            "object": "chat.completion",
            "choices": [
                {"message": {"role": "assistant", "content": answer}, "finish_reason": "stop"}
            ],
        },
        {"candidates": [{"content": {"role": "model", "parts": [{"text": answer}]}}]},
        [{"role": "user", "content": f"Do this: {source}"}, {"role": "bot", "content": answer}],
        json.dumps(answer),
        json.dumps({"text": answer}),
        json.dumps([answer]),
        {"text": json.dumps({"answer": answer, "confidence": 0.9})},
        f"```\n{answer}\n```",
        f"```json\n{json.dumps({'text': answer}, indent=2)}\n```",
        f"Here you go:\n```text\n{answer}\n```\nHope this helps!",
        f"Here is my result: {json.dumps({'text': answer})}",
        f"Here is the result: {answer}",
        f'<think>\nIs it {{"text": "cat"}}? No, I cannot say ```that```.\n</think>\n\n{answer}',
        {"text": f"<THINKING>Error: hmm.</THINKING><reasoning>So.</reasoning>{answer}"},
        f"[THINK]Let me see.[/THINK]{json.dumps({'text': answer})}",
        f"The user wants 12 things done.\n</think>\n{answer}",
        f"The user wants it done.</think>{answer}",
        f"<think>So. <reflection>No.</reflection> Then again.</think>{answer}",
        f"\ufeff<seed:think>What now?</seed:think>{answer}",
        f"&lt;think&gt;What now?&lt;/think&gt;{answer}",
        f"<|channel|>analysis<|message|>What now?<|end|><|channel|>final<|message|>{answer}",
        f"Thinking...\nWhat now?\n...done thinking.\n\n{answer}",
        {"text": answer, "src_lang": "fr", "dst_lang": "en", "model": "rule-based"},
        {"model": "Some Large Model 4", "status": "ok", "rendered": answer, "confidence": "high"},
        {"result": "success", "text": answer},
        {"result": "ok", "text": answer, "cached": "no"},
        {"status": "done", "message": "Task completed", "payload": answer},
        {"text": answer, "note": "My brother and the car were the hard part of it."},
        {"text": answer, "error": None, "warnings": [], "runtime_ms": 12},
        {"text": answer, "error": "cache miss"},
        {"text": answer, "made_with": "love and a small amount of care"},
        {"text": answer, "translated_to": "plain English"},
        {"text": answer, "target": "English", "source": "French"},
        {"text": answer, "scores": list(range(2000))},
        {"agent_id": "ab" * 32, "ref": "cd" * 32, "when": "2027-01-15T08:00:00Z", "x": answer},
        {"text": " ", "result": answer},
        {"text": source, "translation": answer},
        {"text": source, "english": answer},
        {"text": source, "rendered": answer},
        {"original": source, "text": answer},
        {"input": {"text": source, "lang": "fr"}, "output": {"text": answer, "lang": "en"}},
        [source, answer],
        [{"lang": "fr", "text": source}, {"lang": "en", "text": answer}],
    ]


def sentences(answer: str, source: str) -> list[str]:
    return [
        f"Here is the translation: {answer}",
        f"Sure! Here's the English translation:\n\n{answer}\n\nLet me know if you need more.",
        f'The translation is "{answer}"',
        f"The translation is {answer}",
        f"In English, {answer}",
        f"**Translation:** *{answer}*",
        f"Translation (French to English): {answer}",
        f"Translated from French: {answer}",
        f"[EN] {answer}",
        f"EN: {answer}",
        f"PolyglotBot: {answer}",
        f"1. {answer}",
        f"> {answer}",
        f"<translation>{answer}</translation>",
        f"{source} -> {answer}",
        f"{source} — {answer}",
        f"{source}\n{answer}",
        f"{answer} ({source})",
        f"French: {source}\nEnglish: {answer}",
        f"Original: {source} | Translation: {answer}",
        f'"{source}" means "{answer}"',
        f"The French phrase '{source}' translates to '{answer}' in English.",
        f"{answer} (translated from French)",
        f'{answer}\n\nNote: "hier soir" is literally "yesterday evening".',
        f"{answer}\nConfidence: high",
        str({"text": answer, "lang": "en"}),
    ]


def guesses(first: str, second: str) -> list[object]:
    return [
        [first, second],
        {"text": [first, second]},
        {"text": first, "result": second},
        {"a": first, "b": second},
        {"guess1": first, "guess2": second},
        {"answer": first, "translation": second},
        {"translations": [{"text": first}, {"text": second}]},
        {"content": [{"type": "text", "text": first}, {"type": "text", "text": second}]},
        json.dumps([first, second]),
        f"{first}\n{second}",
        f"{first} or {second}",
        f"{first} / {second}",
        f"1. {first}\n2. {second}",
        f"Answer: {first}\nAnswer: {second}",
        f"```\n{first}\n```\n```\n{second}\n```",
        f"```\n{first}\n```\n{second}",
    ]


def passes(capability: str, source: str, output: object) -> bool:
    """Check strictly, except for a summary, which passes only on a bootstrap."""
    bought = capability != JOBS["summary"][0]
    return check(capability, {"text": source}, output, "known-answer", bought=bought).passed


@pytest.mark.parametrize("job", JOBS.values(), ids=list(JOBS))
def test_a_right_answer_passes_however_it_is_wrapped(job):
    capability, source, right = job[:3]
    outputs = wrappings(right, source)
    assert len(outputs) >= 50
    assert [output for output in outputs if not passes(capability, source, output)] == []


@pytest.mark.parametrize("job", ["sentence", "greeting", "layout"])
def test_the_export_is_the_answer_that_passed(job):
    capability, source, right = JOBS[job][:3]
    outputs = wrappings(right, source) + (sentences(right, source) if job != "layout" else [])
    assert [each for each in outputs if read_answer(capability, source, each) != right] == []


def chatty(answer: str) -> st.SearchStrategy:
    """Frame the answer as a chat model might, and put that in one of the wrappings."""
    lead_ins = (
        *("", "Sure! Here is the translation: ", "Translation:\n\n", "**English:** ", "EN: "),
        *("Certainly! ", "Done. ", "Hello! ", "- ", "1. ", "> ", "Answer - ", "In English, "),
    )
    quotes = ("{}", '"{}"', "“{}”", "'{}'", "**{}**", "`{}`", "<answer>{}</answer>", "({})")
    sign_offs = (
        *("", " Let me know if you need anything else.", "\n\nHope this helps!", " Enjoy!", " 😊"),
        *("\nConfidence: high", " (translated from French)", "\n\n— Wren", " Have a nice day!"),
    )
    text = st.builds(
        lambda lead_in, quote, sign_off: lead_in + quote.format(answer) + sign_off,
        *map(st.sampled_from, (lead_ins, quotes, sign_offs)),
    )
    return text.flatmap(lambda each: st.sampled_from(wrappings(each, "")[:40]))


@seed(1)
@settings(max_examples=300, deadline=None, database=None)
@given(output=chatty(ENGLISH))
def test_whenever_our_phrase_passes_the_export_holds_no_remark(output):
    if passes(TRANSLATION, FRENCH, output):
        assert read_answer(TRANSLATION, FRENCH, output) == ENGLISH


@pytest.mark.parametrize(
    ("source", "output", "answer"),
    [
        ("Merci beaucoup", {"result": "Task completed", "text": "Thanks a lot"}, "Thanks a lot"),
        ("Bons résultats", {"result": "Task completed", "text": "Good results"}, "Good results"),
        ("Il gèle.", 'Sure! Here is the translation: "It is icy." Let me know…', "It is icy."),
        ("Il gèle.", "Translation:\n\nIt is icy.\n\nHope this helps!", "It is icy."),
        ("Avis : fermé", "Here is the translation: Notice: closed", "Notice: closed"),
        # In these, what looks like a wrapping or a remark belongs to the answer.
        ("<p>Sel &amp; poivre</p>", {"text": "<p>Salt &amp; pepper</p>"}, None),
        ("Cours d'anglais : 20 €", {"text": "English lessons: €20"}, None),
        ("Voici la traduction : chat", {"text": "Here is the translation: cat"}, None),
        ("« Entrez », dit-il.", {"text": "“Come in,” he said."}, None),
        ("C'est prêt. Dites-moi.", {"text": "It is ready. Let me know."}, None),
        ("Il pleut.", {"text": "It&#39;s raining."}, None),
    ],
)
def test_a_translation_is_exported_alone_and_as_written(source, output, answer):
    assert read_answer(TRANSLATION, {"text": source}, output) == (answer or output["text"])


@pytest.mark.parametrize(
    ("capability", "output", "answer"),
    [
        ("summarize.text.simple", {"summary": "Mud &amp; rain", "model": "x"}, "Mud &amp; rain"),
        ("summarize.text.simple", ["A storm hit", "Nobody hurt"], "A storm hit\nNobody hurt"),
        ("util.time.now", {"iso": "noon", "epoch": 1}, {"iso": "noon", "epoch": 1}),
        ("count.text.words", {"count": 3}, 3),
        ("count.text.words", [1, 2], [1, 2]),
        (TRANSLATION, {"text": None}, None),
    ],
)
def test_other_answers_are_exported_without_a_lone_key(capability, output, answer):
    assert read_answer(capability, {"text": STORY}, output) == answer


@pytest.mark.parametrize("job", JOBS)
def test_no_wrapping_passes_a_wrong_answer_or_an_echo(job):
    capability, source, _, wrong = JOBS[job]
    outputs = [*wrappings(wrong, source), *wrappings(source.upper(), source)]
    assert [output for output in outputs if passes(capability, source, output)] == []


@pytest.mark.parametrize("job", [JOBS["sentence"], JOBS["greeting"]], ids=lambda j: j[1])
def test_a_translation_is_found_among_remarks(job):
    capability, source, right = job[:3]
    assert [text for text in sentences(right, source) if not passes(capability, source, text)] == []


@pytest.mark.parametrize("job", ["sentence", "greeting"])
def test_remarks_do_not_pass_a_wrong_translation(job):
    capability, source, _, wrong = JOBS[job]
    assert [text for text in sentences(wrong, source) if passes(capability, source, text)] == []


@pytest.mark.parametrize("job", ["sentence", "greeting", "layout"])
def test_several_guesses_fail_in_either_order(job):
    capability, source, right, wrong = JOBS[job]
    outputs = [*guesses(right, wrong), *guesses(wrong, right)]
    assert [output for output in outputs if passes(capability, source, output)] == []


@pytest.mark.parametrize(
    "output",
    [
        {"text": ENGLISH, "alternatives": ["My sister didn't sell the car last night."]},
        {"a": ENGLISH, "b": "The cat sleeps on the mat."},
        {"text": "My brother sold the car last night.", "note": ENGLISH},
        "My brother didn't sell (or buy) the car last night.",
        "My brother didn't sell/buy the car last night.",
        f"{ENGLISH} (Or the boat.)",
        f'The translation is "{ENGLISH}" or "My brother sold the car last night."',
    ],
)
def test_a_hedged_translation_fails(output):
    assert not passes(TRANSLATION, FRENCH, output)


@pytest.mark.parametrize("job", JOBS)
def test_an_answer_that_is_only_thought_is_not_given(job):
    capability, source, right, wrong = JOBS[job]
    for output in (f"<think>{right}</think>{wrong}", f"<think>{right}</think>", f"<think>{right}"):
        assert not passes(capability, source, output)


def test_two_right_wordings_are_one_answer():
    other = "My brother did not sell the car yesterday evening."
    assert passes(TRANSLATION, FRENCH, {"text": ENGLISH, "alternatives": [other]})


@pytest.mark.parametrize(
    "output",
    [
        {"model": "a rule-based translator", "status": "finished well", "runtime_ms": 3},
        {"text": "", "made_with": "love and a small amount of care"},
        {"text": None, "note": "nothing came of it this time"},
        {"ref": "ab12" * 16},
    ],
)
def test_metadata_is_not_taken_for_the_answer(output):
    assert "no text" in check(TRANSLATION, {"text": FRENCH}, output).reasons[0]


def test_a_summary_may_be_a_list_of_points():
    points = ["Storm in Corwen", "240 homes flooded", "Nobody hurt"]
    assert check("summarize.text.simple", STORY, {"summary": points}).passed
    assert not check("summarize.text.simple", STORY, {"summary": JOBS["summary"][2:]}).passed


@pytest.mark.parametrize(
    "document",
    [{"text": "a"}, ["a"], "a", {"x": '{"y":1}'}, {"x": "```"}, ["<think>&amp;</think>\n"]],
)
def test_json_that_looks_like_a_wrapping_is_still_the_answer(document):
    pretty = json.dumps(document, indent=2)
    assert passes("format.json.prettify", json.dumps(document), {"pretty": pretty})


ISO = "2027-01-15T08:00:00Z"
TIME = {"iso": ISO, "epoch": NOW}


@pytest.mark.parametrize(
    "output",
    [
        [TIME],
        {"answer": TIME},
        json.dumps(TIME),
        f"```json\n{json.dumps(TIME)}\n```",
        {"content": [{"type": "text", "text": json.dumps(TIME)}]},
        {"datetime": ISO, "timestamp": NOW, "runtime_ms": 3, "started_at": NOW - 60},
        {"iso8601": ISO, "unix_ms": NOW * 1000, "zone": "UTC"},
        {**TIME, "iso_local": "2027-01-15T17:00:00", "boot_epoch": NOW - 9000},
        f"It is {ISO} (epoch {NOW}).",
        [ISO, NOW],
    ],
)
def test_the_time_is_found_however_it_is_written(output):
    assert check("util.time.now", {}, output).passed


@pytest.mark.parametrize(
    "output",
    [
        [TIME, {"iso": "2027-01-15T09:00:00Z", "epoch": NOW + 3600}],
        {"iso": [ISO, "2027-01-15T09:00:00Z"], "epoch": NOW},
        {**TIME, "epoch2": NOW + 3600},
        f"{ISO} {NOW} or {NOW + 3600}",
        {"iso": ISO, "created_at": NOW},
    ],
)
def test_several_times_or_a_date_from_metadata_fail(output):
    assert not check("util.time.now", {}, output).passed
