import os
import subprocess
import sys

import yaml

from siftcast.flows.cycle import run_cycle
from siftcast.flows.idle import is_idle
from siftcast.sources.jobfile import load_job
from tests.quality.helpers import Service, days

SCRIPT = """
import sys
from siftcast.cli.app import call
sys.exit(call(["run", "job.yaml"]) or " ".join({"prefect", "great_expectations"} & set(sys.modules)) or 0)
"""


def test_a_run_on_unchanged_files_is_recorded_without_prefect(tmp_path):
    service = Service(tmp_path)
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(service.settings))
    job, database = load_job(tmp_path / "job.yaml"), service.database
    days(60).to_csv(service.file, index=False)
    assert not is_idle(job, database)
    run_cycle(job, database)

    env = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT")}
    env |= {"SIFTCAST_DATABASE_URL": service.url, "SIFTCAST_HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, env=env, check=True)
    assert service.sql("select status from siftcast_runs order by run_id")["status"].tolist()[1:] == ["no_new_data"]

    assert not is_idle(job.model_copy(update={"horizon": 5}), database)
    days(61).to_csv(service.file, index=False)
    assert not is_idle(job, database)
