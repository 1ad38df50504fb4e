"""Permissions. A route's signature says who may call it, and a route that does not say cannot be added."""

from collections.abc import Callable, Coroutine, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated, Any, get_args

from fastapi import APIRouter, Depends, Request, Response
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool
from starlette.routing import BaseRoute, Match
from starlette.types import Receive, Scope, Send

from app.core.db.tables.accounts import Role
from app.core.kit.actors import LOGIN_COOKIE, Actor, Member, allows, bearers, digest, login_actor, token_actor
from app.core.kit.errors import Forbidden, Unauthenticated
from app.core.kit.inputs import MAX_BODY_BYTES
from app.core.kit.mirror import Mirror, Promptly
from app.core.kit.responses import AsciiJson
from app.core.kit.urls import API

Handler = Callable[[Request], Coroutine[Any, Any, Response]]

_tokens = Mirror("tokens", lambda _: bearers())
_promptly = Promptly(8)


@dataclass(frozen=True)
class Permission:
    """Who may call a route.

    No `role` means anyone. `whole_server` shuts out tokens and users that are limited to projects.
    Without `identifies`, nobody asks the database who is calling. `labelers` are let in beside `role`.
    """

    role: Role | None
    whole_server: bool = False
    identifies: bool = True
    labelers: bool = False

    @property
    def needs(self) -> str:
        return f"the {self.role}{' or labeler' * self.labelers} role"

    @cached_property
    def admitted(self) -> frozenset[Role]:
        enough = {role for role in Role if self.role is None or allows(role, self.role)}
        return frozenset(enough | ({Role.LABELER} if self.labelers else set()))

    async def __call__(self, request: Request) -> Actor | None:
        actor: Actor | None = request.state.actor
        return actor

    def enforce(self, actor: Actor | None) -> None:
        if self.role is None:
            return
        if actor is None:
            raise Unauthenticated("Sign in, or send a valid token as Authorization: Bearer TOKEN.")
        if self.admitted.isdisjoint(actor.roles):
            raise Forbidden(f"This takes {self.needs}, and {actor.name} has the {actor.role} role.")
        if self.whole_server and actor.limited:
            raise Forbidden(
                f"{actor.name} is limited to some projects."
                if actor.user_id
                else "This token is limited to one project."
            )
        if isinstance(actor, Member):
            actor.admitted = self.admitted  # the look-up of a project holds them to it there


Anonymous = Annotated[None, Depends(Permission(None, identifies=False))]
Anyone = Annotated[Actor | None, Depends(Permission(None))]
Reader = Annotated[Actor, Depends(Permission(Role.READER))]
Service = Annotated[Actor, Depends(Permission(Role.SERVICE))]
Viewer = Annotated[Actor, Depends(Permission(Role.VIEWER))]
Editor = Annotated[Actor, Depends(Permission(Role.EDITOR))]
Admin = Annotated[Actor, Depends(Permission(Role.ADMIN))]
ViewerOrLabeler = Annotated[Actor, Depends(Permission(Role.VIEWER, labelers=True))]
Labeler = Annotated[Actor, Depends(Permission(Role.EDITOR, labelers=True))]
ServerViewer = Annotated[Actor, Depends(Permission(Role.VIEWER, whole_server=True))]
ServerEditor = Annotated[Actor, Depends(Permission(Role.EDITOR, whole_server=True))]
ServerAdmin = Annotated[Actor, Depends(Permission(Role.ADMIN, whole_server=True))]


def permission_of(route: APIRoute) -> Permission:
    declared = set(_permissions(route.dependant))
    if len(declared) != 1:
        raise TypeError(f"{route.path} must declare exactly one permission")
    return declared.pop()


def _permissions(dependant: Dependant) -> Iterator[Permission]:
    for dependency in dependant.dependencies:
        if isinstance(dependency.call, Permission):
            yield dependency.call
        yield from _permissions(dependency)


async def authenticate(request: Request, permission: Permission) -> Actor | None:
    """Find who is calling. A reader must be served without the database and a service calls often, so memory does."""
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        cookie = request.cookies.get(LOGIN_COOKIE)
        return await run_in_threadpool(login_actor, cookie) if cookie else None
    if permission.role not in (Role.READER, Role.SERVICE):
        return await run_in_threadpool(token_actor, secret.strip())
    known = (await _tokens.get()).get(digest(secret.strip()))
    return known.current() if known else await _promptly(token_actor, secret.strip())


class GuardedRoute(APIRoute):
    """Checks the permission before the body is read, so that a stranger cannot make the server take in a file."""

    def permitted_handler(self) -> Handler:
        return super().get_route_handler()

    def get_route_handler(self) -> Handler:
        handle, permission = self.permitted_handler(), permission_of(self)

        async def guarded(request: Request) -> Response:
            request.state.actor = await authenticate(request, permission) if permission.identifies else None
            permission.enforce(request.state.actor)
            return await handle(request)

        return guarded


class LazyRoute(BaseRoute):
    """Stands for a route, and builds it when a request may be for it. Building all would take a third of a restart."""

    def __init__(self, path: str, endpoint: Callable[..., Any], kind: type[GuardedRoute], **options: Any) -> None:
        self._build = partial(kind, path, endpoint, **options)
        self._start, self._end, self._slashes = path.partition("{")[0], path.rpartition("}")[2], path.count("/")
        marks = (mark for each in endpoint.__annotations__.values() for mark in get_args(each))
        if sum(isinstance(getattr(mark, "dependency", None), Permission) for mark in marks) != 1:
            self._build()  # now, so that a route with no permission is refused as it is added

    @cached_property
    def built(self) -> GuardedRoute:
        return self._build()

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        path = scope["path"]
        if path.startswith(self._start) and path.endswith(self._end) and path.count("/") == self._slashes:
            return self.built.matches(scope)
        return Match.NONE, {}

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.built.handle(scope, receive, send)


def lazily(kind: type[GuardedRoute]) -> Any:
    """Return what a router takes as the class of its routes, so that each is a LazyRoute of this kind."""
    return partial(LazyRoute, kind=kind)


# The limit is on each route, since on the app its refusal would never pass through our middleware.
_router = partial(
    APIRouter, route_class=lazily(GuardedRoute), default_response_class=AsciiJson, max_body_size=MAX_BODY_BYTES
)


def api_router(tag: str) -> APIRouter:
    return _router(prefix=API, tags=[tag])


def page_router() -> APIRouter:
    return _router(include_in_schema=False)
