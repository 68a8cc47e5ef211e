"""How much of `serve`'s overview is made again when the database changes."""

from dataclasses import replace

from mtjudge.api.reporting.figures import figures, last_run_figures
from mtjudge.report.overview import Figures, Overview
from support import QUICK, THREE


def models(rows):
    return {row["model"] for row in rows}


def test_where_the_whole_is_slow_only_the_last_run_renews_itself(lab):
    lab.run()
    slow = replace(QUICK, whole_overview=0)
    overview = Overview(lab.db.path, Figures(figures, last_run_figures), slow)
    first = overview.renewed()
    assert overview.renewed() is first

    lab.run(models=THREE[1:2])
    second = overview.renewed()
    assert (models(second["results"]), models(second["run_results"])) == ({"weak"}, {"fair"})
    assert second["status"][0]["run_id"] == second["runs"][0]["run_id"] == 2
    assert second["rest_written"] == first["about"]["written"]
    assert second["edition"] != first["edition"]

    reloaded = overview.whole()
    assert models(reloaded["results"]) == {"weak", "fair"}
    assert "run_results" not in reloaded
