"""Send suggested sentences through a real Label Studio, correct some, and train on its export.

The server listens only on the loopback address, with its usage reports and version check off.
All the files stay in `experiments/runs/label-studio`.
"""

import argparse
import json
import os
import secrets
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import requests

import softgaz
from softgaz.formats.corpora.reader import read_corpus
from softgaz.storage.atomic import write_text
from softgaz.storage.manifest import read_json
from softgaz.utils.errors import InputError
from softgaz.utils.exits import handle_cli_errors
from softgaz.utils.log import logger
from study.languages import ROOT

OUTPUT_DIRECTORY = ROOT / "experiments/runs/label-studio"
SAMPLE_CORPUS = ROOT / "data/sample/corpus.jsonl"
TASK_COUNT, ANNOTATED_TASK_COUNT = 8, 6
STARTUP_TIMEOUT_SECONDS = 300  # its first start builds a database
SERVER_ENVIRONMENT = {
    **dict.fromkeys(("COLLECT_ANALYTICS", "LATEST_VERSION_CHECK"), "false"),
    **dict.fromkeys(("SENTRY_DSN", "FRONTEND_SENTRY_DSN", "PYTHONPATH"), ""),
    "FEATURE_FLAGS_OFFLINE": "true",
    "LABEL_STUDIO_ENABLE_LEGACY_API_TOKEN": "true",
    "LABEL_STUDIO_BASE_DATA_DIR": str(OUTPUT_DIRECTORY / "server"),
}


class LabelStudioClient:
    """A client of the server on the loopback `port`."""

    def __init__(self, port: int, token: str) -> None:
        self.base_url, self.session = f"http://127.0.0.1:{port}/api/", requests.Session()
        self.session.trust_env = False
        self.session.headers["Authorization"] = f"Token {token}"

    def request(self, path: str, body: object = None) -> Any:
        """POST any `body` to `path`, or else GET it, and return the JSON response."""
        response = self.session.request("POST" if body else "GET", self.base_url + path, json=body)
        if not response.ok:
            raise InputError(f"Label Studio rejected {path}: {response.text[:500]}")
        return response.json()


@contextmanager
def run_server(program: Path) -> Iterator[LabelStudioClient]:
    """Start Label Studio on a free port, and yield a client once it responds."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, token = listener.getsockname()[1], secrets.token_hex(20)
    options = {
        "internal-host": "127.0.0.1",
        "port": port,
        "data-dir": OUTPUT_DIRECTORY / "server",
        "username": "annotator@example.org",
        "password": secrets.token_hex(),
        "user-token": token,
    }
    command = [str(program), "start", "--no-browser", *(f"--{k}={v}" for k, v in options.items())]
    environment = os.environ | SERVER_ENVIRONMENT
    with (
        (OUTPUT_DIRECTORY / "server.log").open("w") as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log) as server,
    ):
        try:
            client = LabelStudioClient(port, token)
            deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
            while server.poll() is None and time.monotonic() < deadline:
                with suppress(requests.ConnectionError):
                    client.request("projects")
                    break
                time.sleep(1)
            else:
                raise InputError(f"Label Studio did not start. See {log.name}")
            yield client
        finally:
            server.terminate()


def annotate_tasks(client: LabelStudioClient, tasks_path: Path) -> int:
    """Accept some predictions, label each task's first word as DATE, and return the project id."""
    config = tasks_path.with_suffix(".xml").read_text()
    project_id = client.request("projects", {"title": "Trial", "label_config": config})["id"]
    client.request(f"projects/{project_id}/import", read_json(tasks_path))
    for summary in client.request(f"tasks?project={project_id}")["tasks"][:ANNOTATED_TASK_COUNT]:
        task = client.request(f"tasks/{summary['id']}")
        word = task["data"]["text"].split()[0]
        accepted = [
            span
            for span in task["predictions"][0]["result"]
            if span["value"]["start"] > len(word) and span["value"]["labels"] != ["DATE"]
        ]
        value = {"start": 0, "end": len(word), "text": word, "labels": ["DATE"]}
        date = {"from_name": "label", "to_name": "text", "type": "labels", "value": value}
        client.request(f"tasks/{task['id']}/annotations/", {"result": [date, *accepted]})
    return int(project_id)


def main() -> None:
    """Check that both JSON exports contain what was annotated."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="Label Studio's command")
    program = parser.parse_args().program.absolute()
    shutil.rmtree(OUTPUT_DIRECTORY, ignore_errors=True)
    lines = (" ".join(sentence.tokens) + "\n" for sentence in read_corpus(SAMPLE_CORPUS))
    write_text(OUTPUT_DIRECTORY / "raw.txt", "".join(lines))
    os.chdir(OUTPUT_DIRECTORY)  # a task's name contains its path as given
    write_text(Path("dates.conll"), "Вчера B-DATE\nшёл O\nдождь O\n")
    tagger = softgaz.train("dates.conll", "first", raw="raw.txt", types="PER,LOC,ORG,DATE")
    softgaz.suggest(tagger, "raw.txt", count=TASK_COUNT, out="tasks.json")
    with run_server(program) as client:
        project_id = annotate_tasks(client, Path("tasks.json"))
        for export_type in ("JSON", "JSON_MIN"):
            query = f"exportType={export_type}&download_all_tasks=true"
            export = client.request(f"projects/{project_id}/export?{query}")
            path = Path(f"{export_type.lower()}.json")
            write_text(path, json.dumps(export, ensure_ascii=False, indent=1))
            counts = softgaz.train(path, path.stem, from_=tagger).metadata["training"]
            if {counts["sentences"], counts["entities"]["DATE"]} != {ANNOTATED_TASK_COUNT}:
                raise InputError(f"{path} differs from what was annotated: {counts}")
            logger.info(f"{export_type}: trained on {counts}")


if __name__ == "__main__":
    with handle_cli_errors():
        main()
