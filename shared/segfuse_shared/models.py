"""The model that a job runs with. Unless it ships with segfuse, the job keeps a copy of it."""

from dataclasses import replace
from typing import Any

from segfuse.methods import METHOD_OPTIONS, SHIPPED_MODELS, Model, load_model
from segfuse_shared.jobs import Job, JobModel, JobRequest
from segfuse_shared.store import Store

OF_FORMAT_1 = "berkeley"  # the only one that there was, whatever the default is now


def with_model(request: JobRequest, name: str, model: Model) -> JobRequest:
    return replace(
        request,
        options={**request.options, "model": name},
        model=JobModel(name=name, digest=model.digest),
        model_file=b"" if name in SHIPPED_MODELS else model.content,
    )


def model_name(job: Job) -> str | None:
    if job.model:
        return job.model.name
    options = METHOD_OPTIONS.get(job.options.get("method", ""))
    return OF_FORMAT_1 if options and "model" in options.__annotations__ else None


def stored_model(store: Store, job: Job, name: str) -> Model:
    """`name` is the job's `model_name`."""
    return load_model(name if name in SHIPPED_MODELS else store.model_file(job))


def engine_options(store: Store, job: Job) -> dict[str, Any]:
    """A job's options, with its model in place of a name that the engine would take for a path."""
    name = model_name(job)
    return job.options | ({"model": stored_model(store, job, name)} if name else {})
