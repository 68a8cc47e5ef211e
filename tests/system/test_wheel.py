import subprocess
import sys
import zipfile

from hatchling.builders.wheel import WheelBuilder

from support import ROOT


def test_the_wheel_holds_all_that_a_sweep_needs(lab, monkeypatch):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(lab.folder), versions=["standard"])
    site = lab.folder / "site"
    zipfile.ZipFile(wheel).extractall(site)
    monkeypatch.setenv("PYTHONPATH", str(site))
    script = (
        "import mtjudge, mtjudge.store.queries as sql;"
        f"print(sql.__file__, mtjudge.run({str(lab.file())!r}, workers=0).complete)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.split() == [str(site / "mtjudge/store/queries.py"), "True"]
    assert (site / "mtjudge/cli/starter.yaml").is_file()
    assert (site / "mtjudge/report/assets/page.html").is_file()
