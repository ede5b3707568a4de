"""Workflow instances in WfCommons' WfFormat, from version 1.0 on."""

from typing import Annotated

from msgspec import Meta, Struct

from coordsim.errors import InputError
from coordsim.kernel.durations import LONGEST, SECOND
from coordsim.workloads.importers.reading import Reading, checked

Seconds = Annotated[float, Meta(ge=0, le=LONGEST // SECOND)]


class File(Struct):
    name: str
    path: str = ""
    link: str = "output"


class Job(Struct, rename="camel"):
    name: str | None = None
    id: str | None = None
    parents: list[str] | None = None
    children: list[str] | None = None
    runtime_in_seconds: Seconds | None = None
    runtime: Seconds | None = None
    files: list[File] | None = None


class Part(Struct):
    tasks: list[Job] | None = None


class Workflow(Struct):
    specification: Part | None = None
    execution: Part | None = None
    tasks: list[Job] | None = None
    jobs: list[Job] | None = None


class Instance(Struct):
    workflow: Workflow


def read(reading: Reading, document: object) -> None:
    reading.format = "WfFormat"
    workflow = checked(document, Instance, reading.source).workflow
    # Before 1.5 there is one flat list, in which a task goes by its name.
    flat = workflow.specification is None
    jobs = (workflow.specification or Part(workflow.tasks or workflow.jobs)).tasks or []
    names = [(job.name or job.id if flat else job.id or job.name) or "" for job in jobs]
    named = {job.id: name for job, name in zip(jobs, names, strict=True)} | {name: name for name in names}
    parents = {
        name: [named.get(each, each) for each in job.parents or ()] for job, name in zip(jobs, names, strict=True)
    }
    tasks = reading.placed("task", zip(names, jobs, strict=True))
    for place, (name, job) in tasks:
        for child in job.children or ():
            if child not in named:
                raise InputError(f"{place}: the child {child!r} is not a task")
            parents[named[child]].append(name)
    runs = {run.id: run for run in (workflow.execution or Part()).tasks or ()}
    writers = {file: name for _, (name, job) in reversed(tasks) for file in _files(job, "output")}
    for place, (name, job) in tasks:
        # As in WfFormat's migration tool, an old task that names no parents waits for its inputs' writers.
        needs = parents[name] or [writers[file] for file in _files(job, "input") if writers.get(file, name) != name]
        run = runs.get(name, job)
        seconds = run.runtime if run.runtime_in_seconds is None else run.runtime_in_seconds
        duration = None if seconds is None else round(seconds * SECOND)
        reading.add(place, name, needs, title=job.name, duration_ms=duration)


def _files(job: Job, link: str) -> list[str]:
    return [file.path + file.name for file in job.files or () if file.link.lower() == link]
