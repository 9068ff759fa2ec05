"""`siftcast serve`, as a process."""

import re
import select
import signal
import socket
from collections import Counter
from datetime import UTC, datetime, timedelta

import httpx
import psutil
import pytest
from sqlalchemy import update

from siftcast.cli.app import call
from siftcast.monitor.status import job_status
from siftcast.store import tables
from siftcast.store.database import writing
from tests.processes import Process, environment, finished, free_port
from tests.service.shop import Shop

SERVE = ("siftcast", "serve", "job.yaml", "--port", 0)
QUICK = {"PREFECT_RUNNER_POLL_FREQUENCY": "1", "PREFECT_CLIENT_MAX_RETRIES": "2"}


def test_with_no_set_up_scheduled_runs_publish_new_rows_and_nothing_leaves_the_machine(tmp_path):
    monthly = Shop(tmp_path, name="monthly", schedule="0 5 LW * *")  # cron that Prefect cannot read
    monthly.run(monthly.rows)
    monthly.file.rename(tmp_path / "monthly.yaml")
    shop = Shop(tmp_path, schedule="10s")
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        way_out = dict.fromkeys(("http_proxy", "https_proxy"), f"http://127.0.0.1:{proxy.getsockname()[1]}")
        env = environment(**QUICK, **way_out, no_proxy="", NO_PROXY="")
        command = ["siftcast", "serve", "job.yaml", "monthly.yaml", "--port", 0, "--prefect-port", 0]
        with Process(command, tmp_path, env) as serve, httpx.Client(trust_env=False) as web:
            serve.says("sales: published")
            shop.grow()
            serve.says("sales: published", times=2)
            assert shop.is_forecast_from_its_last_day()

            dashboard, ui = re.findall(r"http://\S+", serve.output)
            assert "sales" in web.get(dashboard).text
            assert "<title>Prefect" in web.get(ui, headers={"Accept": "text/html"}, follow_redirects=True).text
            runs = web.post(f"{ui}/api/flow_runs/filter", json={}).json()
            assert any(run["auto_scheduled"] and run["state_name"] == "Completed" for run in runs)
            (planned,) = [run for run in runs if run["parameters"]["job_file"].endswith("monthly.yaml")]
            assert datetime.fromisoformat(planned["expected_start_time"]) == job_status(shop.database, "monthly").due

            # A page from elsewhere, open in the operator's browser, gets nothing from Prefect's API.
            assert web.get(f"{ui}/api/health", headers={"Host": "shop.example"}).status_code == 400
            answer = web.get(f"{ui}/api/health", headers={"Origin": "http://shop.example"})
            assert "access-control-allow-origin" not in answer.headers
            process = psutil.Process(serve.pid)
            assert {link.laddr.ip for link in process.net_connections()} == {"127.0.0.1"}

            cycles = serve.until(process.children)
            serve.terminate()
            assert "Traceback" not in serve.ends()
            assert not any(cycle.is_running() for cycle in cycles)
        assert not select.select([proxy], [], [], 0)[0], "something called the proxy"
    assert "running" not in shop.statuses()


def test_downtime_costs_one_cycle_and_neither_a_kill_nor_an_outage_of_prefect_needs_help(tmp_path, prefect):
    minute = (datetime.now(UTC).minute + 45) % 60  # so that no run falls due during the test
    shop = Shop(tmp_path, name="hourly", schedule=f"{minute} * * * *", timezone="Europe/Berlin")
    env = environment(**QUICK, PREFECT_API_URL=prefect.url)
    shop.run(shop.rows)

    def a_day_passes():
        shop.grow()
        then = datetime.now(UTC) - timedelta(days=1)
        with writing(shop.database) as connection:
            connection.execute(update(tables.run).values(started_at=then, finished_at=then))

    def request(**body):
        return prefect.post(f"deployments/{deployment['id']}/create_flow_run", **body)["id"]

    def states():
        due = {"expected_start_time": {"before_": datetime.now(UTC).isoformat()}}
        runs = prefect.post("flow_runs/filter", deployments={"name": {"any_": ["hourly"]}}, flow_runs=due)
        return Counter(run["state_name"] for run in runs)

    a_day_passes()
    with Process(SERVE, tmp_path, env) as serve:  # Prefect has never heard of the job; the store knows what is owed
        serve.says("hourly: published")
    [deployment] = prefect.post("deployments/filter", deployments={"name": {"any_": ["hourly"]}})
    schedule = deployment["schedules"][0]["schedule"]
    assert (schedule["cron"], schedule["timezone"]) == (f"{minute} * * * *", "Europe/Berlin")

    a_day_passes()
    assert "has not started" in finished(["siftcast", "status"], tmp_path, env, status=1)
    killed = request()
    for state in ("PENDING", "RUNNING"):  # it holds the job's slot
        assert prefect.post(f"flow_runs/{killed}/set_state", state={"type": state})["status"] == "ACCEPT"
    for hours in range(1, 25):
        time = (datetime.now(UTC) - timedelta(hours=hours)).isoformat()
        request(state={"type": "SCHEDULED", "state_details": {"scheduled_time": time}})
    request(parameters={"search": True})  # as the UI's form does

    with Process(SERVE, tmp_path, env) as serve:
        serve.says("hourly: published", times=2)
        assert states() == {"Completed": 3, "Skipped": 24, "Crashed": 1}
        assert shop.statuses() == ["published"] * 4
        assert shop.column("select search_reason from siftcast_runs where run_id > 2").count("requested") == 1
        finished(["siftcast", "status"], tmp_path, env)

        prefect.stop()
        serve.says("The Prefect server is away")
        prefect.start()
        request()
        serve.says("hourly: no new data")
        serve.send_signal(signal.SIGINT)
        assert "Traceback" not in serve.ends()


def test_a_taken_port_is_named(tmp_path):
    Shop(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        output = finished([*SERVE, "--prefect-port", port], tmp_path, environment(), status=2)
    assert f"Port {port} is taken" in output and "--prefect-port" in output and "Traceback" not in output


def test_a_prefect_server_that_is_not_there_is_named_without_its_password(tmp_path):
    Shop(tmp_path)
    env = environment(**QUICK, PREFECT_API_URL=f"http://me:hunter2@127.0.0.1:{free_port()}/api")
    output = finished(SERVE, tmp_path, env, status=1)
    assert "does not answer" in output and "hunter2" not in output and "Traceback" not in output


@pytest.mark.parametrize(("files", "cure"), [([], "Name the job files"), (["job.yaml", "copy.yaml"], "Rename one")])
def test_a_wrong_list_of_jobs_is_refused(tmp_path, capsys, files, cure):
    (tmp_path / "copy.yaml").write_text(Shop(tmp_path).file.read_text())
    assert call(["serve", *(str(tmp_path / file) for file in files)]) == 2
    assert cure in capsys.readouterr().err
