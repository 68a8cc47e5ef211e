"""Credentials that end during a run, with Ray's actors making the calls."""

from collections import Counter

from mtjudge.simulator import Completion
from support import error

MODELS = ["vertex/gemini-3.8-flash", "vertex/claude-haiku-5-5", "azure/gpt-6-luna"]
MODELS += ["bedrock/openai.gpt-oss-120b-1:0", "bedrock/us.anthropic.claude-sonnet-5-6"]


def test_tokens_that_end_mid_run_cost_no_result_and_are_written_nowhere(lab, clouds, capfd):
    def echo(prompt):
        said = f"{prompt.headers.get('authorization')} {prompt.headers.get('x-amz-security-token')}"
        if prompt.model == "judge":
            return None
        is_first = len(lab.sent(prompt.model)) == 1
        return error(500, said) if is_first else Completion(f"{prompt.text[-20:]} {said}")

    lab.simulator.script, clouds.revoke_after = echo, 4

    assert lab.run(models=MODELS, workers=1).complete

    del lab.billed["judge"]
    assert lab.billed == {model.partition("/")[2]: 8 for model in MODELS}
    assert clouds.times_issued() == Counter(vertex=2, bedrock=2, azure=2)
    assert clouds.refused.keys() == {"vertex", "bedrock", "azure"}
    assert clouds.asked_for["azure"]["resource"] == "https://cognitiveservices.azure.com"
    assert lab.sent("gemini-3.8-flash")[0].headers["x-goog-user-project"] == "payer"
    assert lab.value("select count(cost_usd) from calls") == 40
    assert all("[redacted]" in prompt.text for prompt in lab.sent("judge"))
    files = [file for file in lab.folder.iterdir() if file.name != ".env"]
    written = b"".join(file.read_bytes() for file in files) + "".join(capfd.readouterr()).encode()
    assert [secret for secret in clouds.secrets() if secret.encode() in written] == []
