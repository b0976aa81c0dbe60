"""Odd things that the relay accepts and delivers."""

ODD_VALUES = [
    *("null", "true", "7", "-1.5", '"text"', '""', "[]", "[[1], {}]", "{}", '{"amount": []}'),
    *("NaN", "1e999", "-Infinity", "9" * 4000, "9" * 5000, r'"\ud800"', r'"\u0000"'),
    "[" * 900 + "]" * 900,
]
"""As JSON text, for a field's value."""

ODD_CONTENT = ["", "not JSON", "\0", "[" * 60000, '{"a":' * 10000, *ODD_VALUES]

ODD_TAGS = [[], ["e"], ["p"], ["t"], ["cap"], ["bootstrap_for"], ["hint", "\0"], ["e", ""]]

FIELDS = {
    0: ['"name": @'],
    4: ['"capabilities": @', '"capabilities": [{"id": @}]', '"cap": @'],
    50: [
        '"capability": @',
        '"input": @',
        '"input": {"text": @}',
        '"constraints": @',
        '"constraints": {"deadline_unix": @}',
        '"reward": @',
        '"reward": {"payment_method": "anp2_credit", "amount": @}',
    ],
    52: [
        '"task_id": @',
        '"task_id": "<task>", "output": @',
        '"task_id": "<task>", "output": {"text": @}',
    ],
    53: ['"task_id": @, "verdict": "passed"', '"task_id": "<task>", "verdict": @'],
    54: ['"task_id": "<task>", "disposition": @'],
    55: ['"task_id": @'],
}
"""For each kind, the places where we read a value."""


def odd_fields(kind):
    return [place.replace("@", value) for place in FIELDS.get(kind, ()) for value in ODD_VALUES]
