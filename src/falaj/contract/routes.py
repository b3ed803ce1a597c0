"""The management API. The server, the client and the OpenAPI description all follow this table.

A route's arguments are its operation's: those in the path, and the rest in the query for GET and
DELETE, or else in a JSON body.
"""

from dataclasses import dataclass
from typing import Literal

from falaj.contract.access import Role

API = "/api/v1"
WORKSPACE = f"{API}/workspaces/{{workspace}}"
TYPED_HEADER = "Falaj-Values"
"""With the value `typed`, a run's values come in their exact form instead of as JSON."""


@dataclass(frozen=True, slots=True)
class Route:
    operation: str
    method: Literal["GET", "POST", "PUT", "DELETE"]
    tail: str
    role: Role
    """The weakest that may use it."""
    reach: Literal["environment", "workspace", "installation"] = "environment"
    """The installation's are for admins of the default workspace."""

    @property
    def path(self) -> str:
        return f"{API if self.reach == 'installation' else WORKSPACE}/{self.tail}"

    @property
    def has_body(self) -> bool:
        return self.method in ("POST", "PUT")


_TABLE = (
    Route("start", "POST", "runs", "operator"),
    Route("runs", "GET", "runs", "viewer"),
    Route("get", "GET", "runs/{run}", "viewer"),
    Route("overview", "GET", "runs/{run}/overview", "viewer"),
    Route("run_steps", "GET", "runs/{run}/steps", "viewer"),
    Route("wait", "GET", "runs/{run}/wait", "viewer"),
    Route("follow", "GET", "runs/{run}/events", "viewer"),
    Route("step", "GET", "runs/{run}/steps/{step}", "viewer"),
    Route("value", "GET", "runs/{run}/value", "viewer"),
    Route("output", "GET", "runs/{run}/output", "viewer"),
    Route("blob", "GET", "runs/{run}/blobs/{name}", "viewer"),
    Route("logs", "GET", "runs/{run}/logs", "viewer"),
    Route("warnings", "GET", "runs/{run}/warnings", "viewer"),
    Route("diff", "GET", "runs/{before}/diff/{after}", "viewer"),
    Route("export", "GET", "runs/{run}/archive", "viewer"),
    *(
        Route(action, "POST", f"runs/{{run}}/{action}", "operator")
        for action in ("resume", "retry", "rerun", "approve", "reject", "cancel", "pause")
    ),
    Route("signal", "POST", "runs/{run}/signals/{name}", "operator"),
    Route("import_run", "POST", "archives", "editor"),
    Route("approvals", "GET", "approvals", "viewer"),
    Route("costs", "GET", "costs", "viewer"),
    Route("activity", "GET", "activity", "viewer"),
    Route("prune", "POST", "prune", "admin"),
    Route("publish", "POST", "pipelines", "editor"),
    Route("published", "GET", "pipelines", "viewer"),
    Route("versions", "GET", "pipelines/{name}/versions", "viewer"),
    Route("declared_inputs", "GET", "pipelines/{pipeline}/inputs", "viewer"),
    *(
        Route(action, "POST", f"pipelines/{{name}}/{action}", "editor")
        for action in ("rollback", "enable", "disable")
    ),
    Route("promote", "POST", "pipelines/{name}/promote", "editor", "workspace"),
    Route("promotions", "GET", "promotions", "viewer", "workspace"),
    Route("approve_promotion", "POST", "promotions/{id}/approve", "editor", "workspace"),
    Route("reject_promotion", "POST", "promotions/{id}/reject", "editor", "workspace"),
    Route("gallery", "GET", "gallery", "viewer"),
    Route("install", "POST", "gallery/{name}/install", "editor"),
    Route("drafts", "GET", "drafts", "viewer", "workspace"),
    Route("draft", "GET", "drafts/{name}", "viewer", "workspace"),
    Route("save_draft", "PUT", "drafts/{name}", "editor", "workspace"),
    Route("delete_draft", "DELETE", "drafts/{name}", "editor", "workspace"),
    Route("step_types", "GET", "step-types", "viewer", "workspace"),
    Route("document_schema", "GET", "document-schema", "viewer", "workspace"),
    Route("check", "POST", "check", "editor", "workspace"),
    Route("stale", "POST", "runs/{run}/stale", "editor"),
    Route("run_source", "GET", "runs/{run}/source", "viewer"),
    Route("published_source", "GET", "pipelines/{name}/source", "viewer"),
    Route("table", "GET", "runs/{run}/table", "viewer"),
    Route("table_summary", "GET", "runs/{run}/table/summary", "viewer"),
    Route("files", "GET", "files", "viewer", "workspace"),
    Route("put_file", "PUT", "files/{name}", "editor", "workspace"),
    Route("get_file", "GET", "files/{name}", "editor", "workspace"),
    Route("delete_file", "DELETE", "files/{name}", "editor", "workspace"),
    Route("triggers", "GET", "triggers", "viewer"),
    Route("emit", "POST", "events/{event}", "operator"),
    Route("deliveries", "GET", "deliveries", "viewer"),
    Route("replay", "POST", "deliveries/{delivery}/replay", "operator"),
    Route("variables", "GET", "variables", "viewer"),
    Route("set_variable", "PUT", "variables/{name}", "editor"),
    Route("delete_variable", "DELETE", "variables/{name}", "editor"),
    Route("throttles", "GET", "throttles", "viewer"),
    Route("set_throttle", "PUT", "throttles/{name}", "editor"),
    Route("delete_throttle", "DELETE", "throttles/{name}", "editor"),
    Route("secrets", "GET", "secrets", "viewer"),
    Route("set_secret", "PUT", "secrets/{name}", "admin"),
    Route("delete_secret", "DELETE", "secrets/{name}", "admin"),
    Route("connections", "GET", "connections", "viewer"),
    Route("connection_types", "GET", "connection-types", "viewer", "workspace"),
    Route("set_connection", "PUT", "connections/{name}", "admin"),
    Route("test_connection", "POST", "connections/{name}/test", "admin"),
    Route("delete_connection", "DELETE", "connections/{name}", "admin"),
    Route("environments", "GET", "environments", "viewer", "workspace"),
    Route("create_environment", "POST", "environments", "admin", "workspace"),
    Route("protect_environment", "PUT", "environments/{name}/protection", "admin", "workspace"),
    Route("keys", "GET", "keys", "admin", "workspace"),
    Route("create_key", "POST", "keys", "admin", "workspace"),
    Route("revoke_key", "DELETE", "keys/{id}", "admin", "workspace"),
    Route("members", "GET", "members", "admin", "workspace"),
    Route("set_member", "PUT", "members/{subject}", "admin", "workspace"),
    Route("delete_member", "DELETE", "members/{subject}", "admin", "workspace"),
    Route("audit", "GET", "audit", "admin", "workspace"),
    Route("workspaces", "GET", "workspaces", "admin", "installation"),
    Route("create_workspace", "POST", "workspaces", "admin", "installation"),
    Route("workers", "GET", "workers", "admin", "installation"),
    Route("doctor", "GET", "doctor", "admin", "installation"),
)
ROUTES = {route.operation: route for route in _TABLE}

UPLOADS = ("import_run", "put_file")
"""The operations whose body is a file."""
VALUES = frozenset({"pipeline", "files", "inputs", "event", "payload", "form", "value", "set"})
"""The arguments in a body that may be typed parcels."""
