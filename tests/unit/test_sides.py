"""What the base of a gate supplies, and what the head does."""

import pytest

import mtjudge
from mtjudge.config.sides import (
    Side,
    base_in_place_of_head,
    pair,
    told_apart_by_address,
    what_else_differs,
)
from mtjudge.config.sweep import unpack


def side(*models, judge="openai/judge", **keys):
    return Side(*unpack(mtjudge.Sweep(models=models, judges=[judge], **keys)))


def served_at(host, **more):
    return {"providers": {"own": {"api": "openai", "base_url": f"http://{host}/v1", **more}}}


def test_models_pair_by_name_or_as_the_only_ones_left():
    base = side("openai/a", "openai/b").spec
    assert pair(side("openai/a", "openai/c").spec, base) == {"a": "a", "c": "b"}
    assert pair(side("openai/a", "openai/c", "openai/d").spec, base) == {"a": "a"}


def test_a_base_model_keeps_its_server_and_a_judge_the_heads():
    def mixed(judge, **more):
        head = side("own/m", judge=judge, **served_at("new", **more))
        return base_in_place_of_head(head, side("own/m", **served_at("old")), {"m": "m"}, ()).spec

    assert mixed("openai/judge").providers["own"].base_url == "http://old/v1"
    shared = mixed("own/judge")
    assert shared.providers["own"].base_url == "http://new/v1"
    assert shared.models[0].base_url == "http://old/v1"
    with pytest.raises(mtjudge.InputError, match="Rename the head's"):
        mixed("own/judge", api_key_env="NEW_KEY")


def test_two_servers_are_two_versions():
    def revisions(old):
        *both, _ = told_apart_by_address(*(side("own/m", **served_at(h)) for h in ("new", old)))
        return {each.spec.models[0].revision for each in both}

    assert (revisions("new"), len(revisions("old") - {None})) == ({None}, 2)


def test_the_head_sets_the_samples_and_the_opponent():
    base = side({"model": "openai/m", "samples": 9}, {"model": "openai/rival", "system": "Old."})
    head = side("openai/m", "openai/rival", modes=["pairwise-baseline"], baseline="rival")
    mixed = base_in_place_of_head(head, base, pair(head.spec, base.spec), {"rival"})
    assert mixed.spec.models == head.spec.models
    assert "rival is the baseline" in " ".join(what_else_differs(head, base))


def test_a_rule_that_is_replaced_leaves_the_others_and_is_checked():
    sweep = mtjudge.Sweep(models=["openai/m"], judges=["openai/j"], gate={"min_score": 6})
    gate = unpack(sweep.with_gate(max_drop=1))[0].gate
    assert (gate.max_drop, gate.min_score) == (1, 6)
    with pytest.raises(mtjudge.InputError, match="'max_drop' must be 0 or more"):
        sweep.with_gate(max_drop=-1)
