from typing import Annotated

from fastapi import Form, Response, UploadFile

from app.core.db.tables.runs import Run
from app.core.db.tables.thresholds import PRODUCTION
from app.core.kit.access import Editor, Viewer, api_router
from app.core.kit.inputs import Note
from app.core.kit.lookup import Db, PathProject, find
from app.core.kit.paging import Page, Paged, page_of
from app.projects.service import Slug
from app.publishing.gates.service import draft_of, without_relabels
from app.publishing.revisions import channels, moves, pauses, service
from app.publishing.revisions.schemas import (
    MAX_IMPORT_BYTES,
    ChannelOut,
    Destination,
    Expectation,
    FetchOut,
    MoveOut,
    NewPause,
    Pointer,
    PreviewOut,
    Publication,
    Replaces,
    Resumption,
    RevisionOut,
)
from app.runs.asking.tries import tries_of
from jevboard.evals.scoring import substitute_warnings

router = api_router("Thresholds")


@router.post("/projects/{slug}/thresholds", status_code=201)
def publish_thresholds(
    actor: Editor, session: Db, project: PathProject, new: Publication, response: Response
) -> RevisionOut:
    """Publish a run's gates for a goal as a new revision, and serve it on a channel."""
    run = find(session, Run, new.run_id, project)
    revision, made = service.publish(session, actor, run, goal=new, to=new)
    response.status_code = 201 if made else 200
    published = RevisionOut.of(revision, channels.channels_of(session, project))
    published.warnings += substitute_warnings(run.substituted)
    if (tries := tries_of(session, run)).chosen_here:
        published.warnings.append(tries.sentence)
    return published


@router.post("/projects/{slug}/thresholds/preview")
def preview_thresholds(_: Viewer, session: Db, project: PathProject, new: Publication) -> PreviewOut:
    """See what publishing would change and whether it would be refused, without publishing."""
    draft = draft_of(session, find(session, Run, new.run_id, project), new)
    preview = PreviewOut.model_validate(service.preview_draft(session, draft, new.channel))
    relabels, gates = without_relabels(session, draft)
    preview.refusals, preview.tries = draft.refusals, tries_of(session, draft.run).count
    preview.relabeled, preview.gates_without_relabels = relabels.count if relabels else 0, gates
    return preview


@router.post("/projects/{slug}/thresholds/import", status_code=201, max_body_size=MAX_IMPORT_BYTES)
def import_thresholds(
    actor: Editor,
    session: Db,
    project: PathProject,
    file: UploadFile,
    response: Response,
    channel: Annotated[Slug, Form()] = PRODUCTION,
    note: Annotated[Note, Form()] = "",
    force: Annotated[bool, Form()] = False,
    replaces: Annotated[Replaces, Form()] = None,
    reuse: Annotated[bool, Form()] = False,
) -> RevisionOut:
    """Import an existing thresholds.json as a new revision, and serve it on a channel."""
    to = Destination(channel=channel, note=note, force=force, replaces=replaces, reuse=reuse)
    revision, made = service.import_file(session, actor, project, file.file.read(), to)
    response.status_code = 201 if made else 200
    return RevisionOut.of(revision, channels.channels_of(session, project))


@router.get("/projects/{slug}/thresholds")
def list_revisions(_: Viewer, session: Db, project: PathProject, window: Paged) -> Page[RevisionOut]:
    """List a project's revisions, newest first."""
    served = channels.channels_of(session, project)
    return page_of(session, channels.listed_revisions(project), window).map(lambda each: RevisionOut.of(each, served))


@router.get("/projects/{slug}/thresholds/{revision}")
def read_revision(_: Viewer, session: Db, project: PathProject, revision: int) -> RevisionOut:
    """Read a revision's author, note, goal and gates."""
    return RevisionOut.of(channels.find_revision(session, project, revision), channels.channels_of(session, project))


@router.get("/projects/{slug}/thresholds/{revision}/preview")
def preview_revision(
    _: Viewer, session: Db, project: PathProject, revision: int, channel: Slug = PRODUCTION
) -> PreviewOut:
    """See what serving this revision on a channel would change."""
    document = channels.find_revision(session, project, revision).document
    return PreviewOut.model_validate(service.preview(session, project, document, channel))


@router.get("/projects/{slug}/channels")
def list_channels(_: Viewer, session: Db, project: PathProject, window: Paged) -> Page[ChannelOut]:
    """List a project's channels."""
    page = page_of(session, channels.listed_channels(project), window)
    channels.read_moves_ahead(session, page.items)
    return page.map(lambda each: ChannelOut.of(session, each))


@router.get("/projects/{slug}/channels/{name}")
def read_channel(_: Viewer, session: Db, project: PathProject, name: str) -> ChannelOut:
    """Read a channel: what it serves and when it was last fetched."""
    return ChannelOut.of(session, channels.find_channel(session, project, name))


@router.put("/projects/{slug}/channels/{name}")
def point_channel(actor: Editor, session: Db, project: PathProject, name: Slug, to: Pointer) -> ChannelOut:
    """Serve a revision on a channel: a promotion or a rollback."""
    return ChannelOut.of(session, *moves.point(session, actor, project, name, to.revision, to.replaces))


@router.post("/projects/{slug}/channels/{name}/rollback")
def roll_back_channel(
    actor: Editor, session: Db, project: PathProject, name: str, seen: Expectation | None = None
) -> ChannelOut:
    """Go back to the earlier revision that a channel served last."""
    return ChannelOut.of(session, *moves.roll_back(session, actor, project, name, seen.replaces if seen else None))


@router.post("/projects/{slug}/channels/{name}/pause")
def pause_channel(
    actor: Editor, session: Db, project: PathProject, name: str, why: NewPause | None = None
) -> ChannelOut:
    """Make a channel's clients escalate every row, from their next refresh. A paused one stays as it is."""
    return ChannelOut.of(session, pauses.pause(session, actor, project, name, why.note if why else ""))


@router.post("/projects/{slug}/channels/{name}/resume")
def resume_channel(
    actor: Editor, session: Db, project: PathProject, name: str, why: Resumption | None = None
) -> ChannelOut:
    """End a channel's pause. One that is not paused stays as it is."""
    return ChannelOut.of(session, pauses.resume(session, actor, project, name, why or Resumption()))


@router.get("/projects/{slug}/channels/{name}/moves")
def list_moves(_: Viewer, session: Db, project: PathProject, name: str, window: Paged) -> Page[MoveOut]:
    """List a channel's moves, newest first. A removed channel keeps them."""
    page = page_of(session, channels.listed_moves(project, name), window)
    if not page.total:
        raise channels.no_channel(name)
    return page.map(MoveOut.model_validate)


@router.get("/projects/{slug}/channels/{name}/fetches")
def list_fetches(_: Viewer, session: Db, project: PathProject, name: str, window: Paged) -> Page[FetchOut]:
    """List when each token last fetched a channel, to the minute, and which revision it got."""
    channel = channels.find_channel(session, project, name)
    return page_of(session, channels.listed_fetches(channel), window).map(FetchOut.model_validate)
