import json

import pytest

from backstory.inquiry.evidence import Evidence
from backstory.inquiry.guide import guide_for
from backstory.system.jobs import Job
from backstory.system.settings import Settings
from scripted_model import scripted_model

EVIDENCE = [Evidence("def charge(): password = 'hunter2222'")]


def test_only_founded_claims_stay_and_secrets_are_not_sent():
    claims = [{"text": text, "evidence": [n]} for text, n in [("`charge` pays", 1), ("`refund` pays", 1), ("No", 9)]]
    with scripted_model(f"<think>x</think> about {{x}}: {json.dumps({'claims': claims})}") as (url, sent):
        found = guide_for(Settings(model="m", base_url=url), Job()).explain("Why?", EVIDENCE)
    assert [claim.text for claim in found] == ["`charge` pays"]
    assert "hunter2222" not in sent[0]


@pytest.mark.parametrize(("status", "cause", "tries"), [(200, "JSON", 3), (401, "api_key", 1), (500, "500", 3)])
def test_a_failing_model_gives_a_notice(status, cause, tries):
    with scripted_model("nonsense", status) as (url, sent):
        guide = guide_for(Settings(model="m", base_url=url), Job())
        assert guide.explain("Why?", EVIDENCE) == []
    assert cause in guide.notices[0]
    assert len(sent) == tries
