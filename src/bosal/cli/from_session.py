"""`bosal test new --from SESSION`."""

from argparse import Namespace
from contextlib import nullcontext
from pathlib import Path

from bosal.cli import status
from bosal.cli.output import show, show_json, tell
from bosal.cli.signals import until_stopped
from bosal.core.errors import BosalError, UsageError
from bosal.session.loading import load_setup
from bosal.testing.from_session.make import scenario_from
from bosal.testing.replay.past import open_past
from bosal.testing.scenarios.loading import FOLDER
from bosal.testing.scenarios.project import Project
from bosal.testing.transcripts.reading import names_a_file, read_transcript


def run(options: Namespace, project: Project) -> int:
    today = load_setup({}, trusting=options.trust)
    with (
        nullcontext(read_transcript(Path(options.session), today))
        if names_a_file(options.session)
        else open_past(today, None if options.session == "latest" else options.session)
    ) as past:
        path: Path = options.output or FOLDER / f"session-{past.id}.yaml"
        if path.exists() and not options.force:  # Said before the wait, too.
            raise _exists(path)
        written = until_stopped(lambda: scenario_from(past, today, project, path))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w" if options.force else "x", encoding="utf-8", newline="") as file:
            file.write(written.text)
    except FileExistsError as error:
        raise _exists(Path(error.filename)) from error
    except OSError as error:
        raise BosalError(f"Cannot write {path}: {error.strerror}.") from error
    if options.json:
        show_json({"file": str(path), "passes": not written.failure, "remarks": written.remarks})
    else:
        verdict = "It does not pass as it is." if written.failure else "It passes."
        show("\n".join([f"Wrote {path}. {verdict} Read it before you share it.", *written.remarks]))
    if written.failure:
        tell(written.failure)
    return status.FAILED if written.failure else 0


def _exists(path: Path) -> UsageError:
    return UsageError(f"{path} exists. Choose another name with -o, or pass --force.")
