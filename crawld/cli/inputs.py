"""Reads what the command line names: settings, job files, URLs and flags."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from crawld.config.binder import read_flag
from crawld.config.job_file import check_again, name_for, read_jobs
from crawld.config.settings_file import read_settings
from crawld.config.tree import MAX_SIZE
from crawld.model import values
from crawld.model.errors import Invalid
from crawld.model.job import Job, Render
from crawld.model.keys import Section, fields_of
from crawld.model.scope import Scope
from crawld.model.settings import Settings
from crawld.model.units import quoted
from crawld.model.url import without_fragment

SYSTEM_SETTINGS = "/etc/crawld/crawld.yaml"

_SECTION_OF_FLAG = {
    "delay": "politeness",
    "per_host": "politeness",
    "max_pages": "limits",
    "max_depth": "limits",
}


def load_settings(
    config: str | None, data: str | None, use_system: bool, output: str = ""
) -> Settings:
    if not config and use_system and os.path.exists(SYSTEM_SETTINGS):
        config = SYSTEM_SETTINGS
    if config:
        from crawld.deliver.table import DESTINATIONS  # slow to load

        folder = Path(config).absolute().parent
        settings = read_settings(read_file(config), config, folder, DESTINATIONS)
    else:
        settings = read_settings(b"", "", Path.cwd())
    flagged = {"data": data, "output": output}
    return replace(settings, **{key: _folder(f"--{key}", v) for key, v in flagged.items() if v})


def with_listen(settings: Settings, listen: str | None) -> Settings:
    return _flagged(settings, "listen", listen) if listen else settings


def read_file(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(MAX_SIZE + 1)
    except OSError as error:
        raise Invalid(f"{path}: {error.strerror}") from None


def load_seeds(path: str | None) -> tuple[str, ...]:
    if not path:
        return ()
    from crawld.config.seed_file import read_seeds

    if path == "-":
        return read_seeds(sys.stdin.buffer.read(MAX_SIZE + 1), "standard input")
    return read_seeds(read_file(path), path)


def load_all(
    paths: Sequence[str],
    settings: Settings,
    more_seeds: Sequence[str] = (),
    render: Render | None = None,
) -> list[tuple[str, Job]]:
    """Each job with its file. Raises Invalid with the problems of all the files."""
    from crawld.outputs import table  # slow to load, and most commands read no job

    jobs = []
    problems = []
    for path in paths:
        try:
            found = read_jobs(read_file(path), path, settings, table.NAMES, more_seeds, render)
            jobs += [(path, job) for job in found]
        except Invalid as error:
            problems.append(str(error))
    if problems:
        raise Invalid("\n".join(problems))
    return jobs


def jobs_to_run(
    targets: Sequence[str],
    seed_file: str | None,
    flags: Mapping[str, str | None],
    render: Render | None,
    settings: Settings,
) -> list[Job]:
    files = [target for target in targets if is_file(target)]
    if files and len(targets) > 1:
        raise Invalid("give one job file, or any number of URLs")
    more_seeds = load_seeds(seed_file)
    if files:
        jobs = [job for _, job in load_all(files, settings, more_seeds, render)]
    else:
        seeds = seeds_in([*targets, *more_seeds]) if targets else more_seeds
        name = name_for(seeds[0]) if targets else _name_of_list(seed_file or "-", seeds)
        jobs = [Job(name=name, seeds=seeds, render=render or Render()).without_idle_routes()]
    if flags["name"] is not None and len(jobs) > 1:
        raise Invalid(f"--name: {files[0]} holds several jobs, each with a name of its own")
    jobs = [with_flags(job, flags) for job in jobs]
    for job in jobs:
        check_again(job, settings)
    return jobs


def with_flags(job: Job, flags: Mapping[str, str | None]) -> Job:
    for flag, text in flags.items():
        if text is not None:
            job = _flagged_job(job, flag, text)
    if flags.get("outputs") is None:
        return job
    return job.with_what_sqlite_brings(bool(flags.get("content")) or job.content != Job().content)


def job_to_preview(
    file: str | None, text: str, seed_file: str | None, render: Render | None, settings: Settings
) -> tuple[Job, str]:
    """Of several jobs in the file, the first that has the URL in its scope."""
    [url] = seeds_in([text])
    if file:
        jobs = [job for _, job in load_all([file], settings, load_seeds(seed_file), render)]
    else:
        jobs = [job_for_urls([url, *load_seeds(seed_file)], {}, render, settings)]
    covering = (job for job in jobs if not Scope(job.scope, job.seeds).refusal(url))
    job = next(covering, jobs[0])
    return job, url if job.renders else without_fragment(url)


def job_for_urls(
    urls: Sequence[str], flags: Mapping[str, str | None], render: Render | None, settings: Settings
) -> Job:
    [job] = jobs_to_run(seeds_in(urls), None, {"name": None, **flags}, render, settings)
    return job


def job_folder(output_dir: Path, job: str) -> Path:
    try:
        folder = output_dir / values.parse_name(job)
    except ValueError as error:
        raise Invalid(f"JOB: {error}") from None
    if not folder.is_dir():
        fix = "check the job's name, and --data or --output"
        raise Invalid(f"{output_dir} has no run of job {quoted(job)}; {fix}")
    return folder


def render_flag(text: str | None) -> Render | None:
    if text is None:
        return None
    return Render(when=read_flag("--render", text, fields_of(Render)["when"], ()))


def seeds_in(urls: Sequence[str]) -> tuple[str, ...]:
    try:
        return tuple(dict.fromkeys(values.parse_seed(url.strip()) for url in urls))
    except ValueError as error:
        raise Invalid(f"URL: {error}") from None


def _name_of_list(path: str, seeds: Sequence[str]) -> str:
    """The file's stem, so that the job stays the same while its list changes."""
    try:
        return values.parse_name(Path(path).stem)
    except ValueError:
        return name_for(seeds[0])


def _folder(flag: str, text: str) -> str:
    try:
        return os.path.abspath(values.parse_path(text))
    except ValueError as error:
        raise Invalid(f"{flag}: {error}") from None


def is_file(target: str) -> bool:
    if "://" in target:
        return False
    named_like_one = target.lower().endswith((".yaml", ".yml"))
    return named_like_one or (os.path.exists(target) and not os.path.isdir(target))


def _flagged_job(job: Job, flag: str, text: str) -> Any:
    section = _SECTION_OF_FLAG.get(flag)
    if section:
        return replace(job, **{section: _flagged(getattr(job, section), flag, text)})
    return _flagged(job, flag, text)


def _flagged(section: Section, field: str, text: str) -> Any:
    names: tuple[str, ...] = ()
    if field == "outputs":
        from crawld.outputs.table import NAMES as names

    flag = f"--{field.replace('_', '-')}"
    value = read_flag(flag, text, fields_of(type(section))[field], names)
    return replace(section, **{field: value})
