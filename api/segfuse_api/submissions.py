"""The routes that make jobs."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import structlog
from flask import Response, after_this_request, g, request
from redis import RedisError

from segfuse import InputError, LimitError, Limits, methods
from segfuse.core import CutOptions, parse_options
from segfuse_api import fields, spec, uploads
from segfuse_api.context import own_job, service
from segfuse_api.downloads import FILES, output_of, segmented
from segfuse_api.inspection import File
from segfuse_api.kinds import KINDS, JobKind, inspect_scene
from segfuse_api.limiters import SMALL_BYTES, SMALL_PIXELS
from segfuse_api.problems import NO_DEEP_WORKER, WrongOptions
from segfuse_api.uploads import Upload
from segfuse_api.views import JobView, path_of, reply, waited_for
from segfuse_shared.admission import accept
from segfuse_shared.batches import BATCH
from segfuse_shared.callbacks import Callback
from segfuse_shared.jobs import METHOD_QUEUES, Input, Job, JobRequest, Model, Queue
from segfuse_shared.models import model_name, stored_model, with_model
from segfuse_shared.pieces import Pieces
from segfuse_shared.selections import PromptHint
from segfuse_shared.sizes import Size, segmentation_size
from segfuse_shared.store import GoneError

routes = spec.blueprint("submit")
log = structlog.get_logger()

ANSWERS: Any = {202: JobView, 200: JobView}
HEADERS = [spec.PREFER, spec.IDEMPOTENCY_KEY, spec.CALLBACK_SECRET]
EVERY_JOB = {"callback": spec.CALLBACK}
HINT = fields.of(PromptHint)
WHICH_LABELS = {*CutOptions.__annotations__, "superpixels"}  # any of these replaces the others
FUSION_ONLY = {
    name: field
    for name, field in fields.of_any(methods.METHOD_OPTIONS, defaults=False).items()
    if any(name in method.fusion_only for method in methods.METHODS.values())
}


def _add_route(name: str, kind: JobKind) -> None:
    many = {"type": "array", "items": spec.BINARY, "minItems": 1}
    files = {field: many if repeated else spec.BINARY for field, repeated in kind.fields.items()}
    urls = {
        field + uploads.NAMED: spec.named_input(field, many) for field, many in kind.fields.items()
    }
    options = {**urls, **kind.options, **EVERY_JOB}
    is_segmentation = name == "segmentation"
    options |= HINT if is_segmentation else {}
    outputs, answers = FILES.get(name, {}), ANSWERS
    if outputs:
        options["output"] = spec.OUTPUT
        answers = ANSWERS | {200: spec.job_or_file(each.media_type for each in outputs.values())}
    content = spec.form(files | options)
    if list(kind.fields.values()) == [False]:
        content["application/octet-stream"] = {"schema": spec.BINARY}

    def submit() -> Response:
        transfer = service().limiters.transfer.held(g.owner)
        received = uploads.received(kind.fields, kind.optional, may_be_scene=is_segmentation)
        with transfer, received as (sent, values):
            try:
                callback = _take_callback(values)
                output = _take_output(values, outputs) if outputs else None
                if output and is_segmentation:  # its caller wants no more than that file
                    values.setdefault("expect_prompts", "false")
                hint = _take_hint(values) if is_segmentation else {}
                parsed = kind.parse(values)
                model = _take_model(parsed, values, sent)
            except InputError as error:
                raise WrongOptions(str(error)) from None
            job_request = _uploaded(name, sent, parsed)
            job_request = replace(job_request, given=values, callback=callback, **hint)
            job_request = with_model(job_request, *model) if model else job_request
            is_scene = job_request.queue is Queue.SCENE
            files = Pieces(sent[0].stream) if is_scene else (upload.read() for upload in sent)
            job, new = _accept(job_request, files)
        return _answer_with_file(job, new, output) if output else _answer(job, new)

    submit.__name__ = "create_" + name.replace("-", "_")
    routes.post(
        "/batches" if name == BATCH else f"/{name}s",
        summary=kind.summary,
        description="Answers 202, or 200 if the job ends within the wait that `Prefer` asks for.",
        request_body={"required": False, "content": content},
        responses=answers,
        openapi_extensions=spec.parameters(*HEADERS, *spec.in_query(options)),
    )(submit)


for _name, _kind in KINDS.items():
    _add_route(_name, _kind)


@routes.post(
    "/jobs/<id>/fuse",
    responses=ANSWERS,
    openapi_extensions=spec.parameters(*HEADERS, *spec.in_query(FUSION_ONLY | HINT | EVERY_JOB)),
)
def fuse_again(path: spec.JobPath) -> Response:
    """Fuse a finished segmentation's ensemble again
    Makes a new job from the stored image and ensemble, with some options changed. The others
    stay as they were.
    """
    result = segmented(source := own_job(path.id))
    with service().limiters.transfer.held(g.owner):
        changes = uploads.options_alone()
    callback, hint = _take_callback(changes), _take_hint(changes)
    allowed = methods.METHODS[source.options["method"]].fusion_only
    if others := changes.keys() - allowed:
        raise InputError(
            f"{min(others)!r} cannot change when an ensemble is fused again: "
            f"the options are {', '.join(sorted(allowed))}"
        )
    replaced = WHICH_LABELS if changes.keys() & WHICH_LABELS else set()
    kept = {name: value for name, value in source.options.items() if name not in replaced}
    options = KINDS[source.kind].parse(kept | changes)
    runs = source.extent.runs if source.extent else 0
    size = segmentation_size(result["height"], result["width"], options, runs)
    job_request = _job_request(source.kind, options, source.inputs, size)
    files = (service().store.input(source, position) for position in range(len(source.inputs)))
    job_request = replace(job_request, given=changes, source=source.id, callback=callback, **hint)
    if name := model_name(source):
        job_request = with_model(job_request, name, stored_model(service().store, source, name))
    return _answer(*_accept(job_request, files))


class ModelInfo(Model):
    name: str

    default: bool
    """Whether a job that names no model gets this one."""

    digest: str
    """The SHA-256 of its file."""

    card: methods.ModelCard


class MethodInfo(Model):
    name: str
    description: str

    default: bool
    """Whether a job that names no method gets this one."""

    available: bool
    """Whether this server accepts such a job now."""

    reason: str | None
    """Why it does not."""

    options: dict[str, Any]
    """The JSON schema of its options."""

    models: list[ModelInfo]
    """Those that it can run with. Empty if it has no fitted weights."""

    scene_options: dict[str, Any] | None
    """The JSON schema of its options at the working size `full`, if it has that."""

    fusion_only: list[str]
    """The options that may change when its ensemble is fused again."""

    stages: list[str]
    """Those that its jobs go through, between `reading` and `storing`."""


class Methods(Model):
    methods: list[MethodInfo]


@routes.get("/methods", responses={200: Methods})
def list_methods() -> Response:
    """List the segmentation methods, with their options and models"""
    uploads.refuse_options()
    queues = service().store.stats()["queues"]
    unserved = {name for name, queue in METHOD_QUEUES.items() if not queues[queue]["workers"]}
    models = service().models
    scene_options = models.schema(methods.SceneOptions, "hierarchy")
    listed = [
        MethodInfo(
            name=name,
            description=method.options.__doc__ or "",
            default=name == methods.DEFAULT_METHOD,
            available=name not in unserved,
            reason=NO_DEEP_WORKER if name in unserved else None,
            options=models.schema(method.options, name),
            models=[
                ModelInfo(name=own, default=own == models.default, digest=m.digest, card=m.card)
                for own, m in models.offered(name).items()
            ],
            scene_options=scene_options if name == "hierarchy" else None,
            fusion_only=sorted(method.fusion_only),
            stages=list(method.stages),
        )
        for name, method in methods.METHODS.items()
    ]
    return reply(Methods(methods=listed))


def _take_callback(values: dict[str, Any]) -> Callback | None:
    """Remove the callback from a request's options, and check it."""
    if "callback_secret" in values:
        raise InputError("send the secret as the header Callback-Secret, which stays out of logs")
    if (url := values.pop("callback", None)) is None:
        return None
    secret = request.headers.get("Callback-Secret")
    return Callback.checked(str(url), secret, service().settings.callback_hosts)


def _take_hint(values: dict[str, Any]) -> PromptHint:
    return parse_options(PromptHint, {name: values.pop(name, None) for name in HINT})


def _take_output(values: dict[str, Any], outputs: Collection[str]) -> str | None:
    """Remove the name of the file to answer with from a request's options, and check it."""
    output: str | None = values.pop("output", None)
    if output not in (None, *outputs):
        raise InputError(f"unknown output {output!r}: the outputs are {', '.join(outputs)}")
    return output


def _take_model(
    parsed: dict[str, Any], given: Mapping[str, Any], sent: Sequence[Upload]
) -> tuple[str, methods.Model] | None:
    """Remove the model from a request's options, and find it among those offered."""
    if parsed.pop("model", None) is None:
        return None
    if any(upload.field in ("image", "images") for upload in sent):
        return service().models.choose(given.get("model"), parsed.get("method", "hierarchy"))
    if "model" in given:
        raise InputError("model finds the edges of image: send both, or neither")
    return None


def _uploaded(kind: str, sent: Sequence[Upload], options: Mapping[str, Any]) -> JobRequest:
    inputs = tuple(Input(field=up.field, name=up.name, size=up.size) for up in sent)
    return _job_request(kind, options, inputs, _inspect(KINDS[kind], sent, options))


def _inspect(kind: JobKind, sent: Sequence[Upload], options: Mapping[str, Any]) -> Size:
    limiters, settings = service().limiters, service().settings

    def within(limits: Limits) -> Size:
        if methods.is_tiled(options):
            return inspect_scene(sent[0], options, limits)
        files = [File(upload.field, upload.name, upload.read()) for upload in sent]
        return kind.inspect(files, options, limits, settings)

    # Only its header tells that a short file is a large image: try it as a small one first.
    if sum(upload.size for upload in sent) <= SMALL_BYTES:
        with suppress(LimitError), limiters.reading(g.owner, large=False):
            return within(
                replace(settings.limits, max_pixels=min(SMALL_PIXELS, settings.max_pixels))
            )
    with limiters.reading(g.owner, large=True):
        return within(settings.limits)


def _job_request(
    kind: str, options: Mapping[str, Any], inputs: tuple[Input, ...], size: Size
) -> JobRequest:
    by_size = Queue.HEAVY if size.cost > service().settings.heavy_cost else Queue.LIGHT
    queue = METHOD_QUEUES.get(options.get("method", ""), by_size)
    queue = Queue.SCENE if methods.is_tiled(options) else queue
    reserves = size.memory_bytes, size.stored_bytes
    return JobRequest(kind, options, inputs, size.pixels, queue, *reserves)


def _accept(job_request: JobRequest, files: Iterable[bytes]) -> tuple[Job, bool]:
    """The files are read only once there is a place to store them."""
    key = request.headers.get("Idempotency-Key")
    if key is not None and not 1 <= len(key) <= 255:
        raise InputError("an Idempotency-Key has 1 to 255 characters")
    limiters, size = service().limiters, sum(item.size for item in job_request.inputs)
    pieces = files if isinstance(files, Pieces) else None  # of which one at a time is in memory
    with limiters.storing_scene.held(g.owner) if pieces else limiters.storing(g.owner, size):
        job_request = replace(job_request, files=pieces or tuple(files))
        job, new = accept(service().store, job_request, g.owner, key)
    structlog.contextvars.bind_contextvars(job_id=job.id)
    log.info("job accepted" if new else "job replayed", kind=job.kind, queue=job.queue)
    return job, new


def _answer(job: Job, new: bool) -> Response:
    waited = False
    with suppress(RedisError, GoneError):  # it is accepted: the client must learn its id
        job, waited = waited_for(job)
    return reply(JobView.of(job), 200 if waited and job.status.ended else 202, _headers(job, new))


def _answer_with_file(job: Job, new: bool, output: str) -> Response:
    """What a download would get after the wait. Even an error tells where the job is."""

    @after_this_request
    def locate(response: Response) -> Response:
        response.headers.update(_headers(job, new))
        return response

    return output_of(waited_for(job, service().settings.max_wait)[0], output, {}, {})


def _headers(job: Job, new: bool) -> dict[str, str]:
    return {"Location": path_of(job)} | ({} if new else {"Idempotent-Replayed": "true"})
