import pytest

from tests.capabilities.checking import NOW, check

CAPABILITY = "util.time.now"
ISO = "2027-01-15T08:00:00Z"
AN_HOUR_EARLIER = {"iso": "2027-01-15T07:00:00Z", "epoch": NOW - 3600}


@pytest.mark.parametrize(
    "output",
    [
        {"iso": ISO, "epoch": NOW},
        {"iso": "2027-01-15T17:00:00+09:00", "epoch": NOW},
        {"iso": "2027-01-15 08:00:00.750", "epoch": NOW + 0.75},
        {"iso": ISO, "epoch": str(NOW)},
        {"iso": ISO, "epoch": NOW * 1000},
        {"iso": "2027-01-15T07:55:00Z", "epoch": NOW - 300},
        {"result": {"iso": ISO, "epoch": NOW}},
    ],
)
def test_the_present_time_passes(output):
    assert check(CAPABILITY, {}, output).passed


def test_an_honest_agent_with_a_wrong_clock_passes_but_is_not_known_correct():
    assessment = check(CAPABILITY, {}, AN_HOUR_EARLIER, sent_at=NOW - 3600)
    assert (assessment.passed, assessment.known_correct) == (True, False)


@pytest.mark.parametrize(
    ("output", "advice"),
    [
        (AN_HOUR_EARLIER, "created_at"),
        ({"iso": "2027-01-15T08:05:01Z", "epoch": NOW + 301}, "created_at"),
        ({"iso": ISO, "epoch": NOW + 60}, "disagree"),
        ({"iso": "2027-01-15T17:00:00", "epoch": NOW}, "UTC offset"),
        ({"iso": ISO, "epoch": float("nan")}, "disagree"),
        ({"iso": "0001-01-01T00:00:00+23:59", "epoch": NOW}, "disagree"),
        ({"iso": ISO, "epoch": 10**400}, "under `epoch`"),
        ({"iso": ISO, "epoch": True}, "under `epoch`"),
        ({"iso": ISO}, "under `epoch`"),
        ({"iso": "now", "epoch": NOW}, "under `iso`"),
        ({"epoch": NOW}, "under `iso`"),
    ],
)
def test_a_wrong_time_fails_with_advice(output, advice):
    assessment = check(CAPABILITY, {}, output)
    assert not assessment.passed
    assert advice in assessment.reasons[0]
