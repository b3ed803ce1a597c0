"""The statements on runs, workers and settings. The hot append is in each database's module."""

from falaj.contract.results import RunStatus

RUN_COLUMNS = """id, workspace, environment, pipeline, label, hash, version, key, queue, priority,
    pinned_to, rerun_of, retention, created_at, status, worker, claim, sequence, ended_at, pruned,
    parent, gate, gate_limit, gated, blocked, wake_at"""
_RUN = f"{RUN_COLUMNS}, number"
_RUNS_HERE = f"SELECT {_RUN} FROM falaj_runs WHERE workspace = $1 AND environment = $2"

FORMAT_VERSION = "SELECT version_num FROM falaj_format"

KEEP_VERSION = "INSERT INTO falaj_versions (key, body) VALUES ($1, $2) ON CONFLICT DO NOTHING"
VERSION = "SELECT body FROM falaj_versions WHERE key = $1"
# These two keep what a new run refers to from being pruned before the run is committed.
HOLD_VERSION = "SELECT 1 FROM falaj_versions WHERE key = $1 FOR SHARE"
HOLD_RUN = "SELECT 1 FROM falaj_runs WHERE number = $1 AND NOT pruned FOR SHARE"
HOLD_CLAIM = "SELECT 1 FROM falaj_runs WHERE number = $1 AND claim = $2 FOR SHARE"

NEW_RUN_COLUMNS = f"{RUN_COLUMNS}, lane"
NEW_RUN_VALUES = [f"${n + 1}" for n in range(NEW_RUN_COLUMNS.count(",") + 1)]
CREATE_RUN = f"""
    INSERT INTO falaj_runs ({NEW_RUN_COLUMNS}) VALUES ({", ".join(NEW_RUN_VALUES)})
    ON CONFLICT DO NOTHING RETURNING number"""
ADD_TO_JOURNAL = """
    INSERT INTO falaj_journal (run, sequence, claim, entries, logs) VALUES ($1, $2, $3, $4, $5)"""
ENTRIES = """
    SELECT entries FROM falaj_journal WHERE run = $1 AND sequence > $2 AND sequence <= $3
    ORDER BY sequence"""
LOGS = "SELECT logs FROM falaj_journal WHERE run = $1 AND logs IS NOT NULL ORDER BY sequence"
HAS_LANDED = """
    SELECT 1 FROM falaj_journal WHERE run = $1 AND sequence = $2 AND claim = $3 AND entries = $4"""

RUN_BY_NUMBER = f"SELECT {_RUN} FROM falaj_runs WHERE number = $1"
RUNS_BY_IDS = f"SELECT {_RUN} FROM falaj_runs WHERE id = ANY($1)"
UNFINISHED_CHILDREN = f"SELECT {_RUN} FROM falaj_runs WHERE parent = $1 AND ended_at IS NULL"
PLACE_HOLDERS = f"""
    SELECT {_RUN} FROM falaj_runs WHERE gate = $1 AND gated = FALSE AND ended_at IS NULL"""
RUN_BY_ID = f"SELECT {_RUN} FROM falaj_runs WHERE id = $1"
# Ids are hexadecimal, so 'g' comes after every one that starts with the prefix.
RUNS_BY_PREFIX = f"SELECT {_RUN} FROM falaj_runs WHERE id >= $1 AND id < $1 || 'g' LIMIT 1000"
RUNS_BY_KEY = f"{_RUNS_HERE} AND key = $3"
LAST_RUN = f"{_RUNS_HERE} AND NOT pruned AND parent IS NULL ORDER BY number DESC LIMIT 1"
NEWEST = 2**63 - 1
"""Every row's number is before it."""


def newest_runs(status: RunStatus | None) -> str:
    """Each names the condition of the index that serves it. Most runs are completed."""
    narrow = {
        None: "TRUE",
        "completed": "status = 'completed'",
        "running": """status = 'running'
            AND number IN (SELECT number FROM falaj_runs WHERE worker IS NOT NULL)""",
    }.get(status, f"status = '{status}' AND status NOT IN ('running', 'completed')")
    return f"""{_RUNS_HERE} AND NOT pruned AND {narrow} AND number < $4
        AND pipeline = coalesce($5, pipeline) ORDER BY number DESC LIMIT $3"""


_IS_QUEUED = "status = 'queued' AND NOT gated"
# It hops from lane to lane in the index, so a long queue costs no more than a short one.
LANES = f"""
    WITH RECURSIVE lanes (name) AS (
        SELECT min(lane) FROM falaj_runs WHERE {_IS_QUEUED}
        UNION ALL
        SELECT (SELECT min(lane) FROM falaj_runs WHERE {_IS_QUEUED} AND lane > name)
        FROM lanes WHERE name IS NOT NULL)
    SELECT name, (
        SELECT number FROM falaj_runs WHERE {_IS_QUEUED} AND lane >= name
        ORDER BY lane, number LIMIT 1
    ), (
        SELECT count(*) FROM (
            SELECT 1 FROM falaj_runs WHERE {_IS_QUEUED} AND lane = name LIMIT $2) AS few)
    FROM lanes WHERE name IS NOT NULL
    UNION ALL SELECT NULL, 0, 0 WHERE EXISTS (SELECT 1 FROM falaj_runs WHERE wake_at <= $1)"""
LANES_OF_RUNS = """
    SELECT lane, min(number), count(*) FROM falaj_runs
    WHERE number = ANY($2) AND status || '' = 'queued' AND NOT gated GROUP BY lane
    UNION ALL SELECT NULL, 0, 0 WHERE EXISTS (SELECT 1 FROM falaj_runs WHERE wake_at <= $1)"""
WAKE_DUE_RUNS = """
    UPDATE falaj_runs SET status = 'queued', wake_at = NULL, gated = FALSE, blocked = FALSE
    WHERE number IN (
        SELECT number FROM falaj_runs WHERE wake_at <= $1
        ORDER BY wake_at LIMIT 1000 FOR UPDATE SKIP LOCKED)"""
_CLAIM = f"""
    WITH chosen AS MATERIALIZED (
        SELECT number FROM falaj_runs WHERE {_IS_QUEUED}
        AND EXISTS (SELECT 1 FROM falaj_workers WHERE id = $2 AND expires_at > clock())
        AND {{}} LIMIT $3 FOR UPDATE SKIP LOCKED)
    UPDATE falaj_runs SET status = 'running', worker = $2, claim = claim + 1, wake_at = NULL
    WHERE number IN (SELECT number FROM chosen) RETURNING {_RUN}"""
# A range, so that only the lanes' index gives this order. The primary key's would walk every run.
CLAIM = _CLAIM.format("lane BETWEEN $1 AND $1 ORDER BY lane, number")
CLAIM_AMONG = _CLAIM.format("lane = $1 AND number = ANY($4)")
RUNS_OF_WORKER = f"SELECT {_RUN} FROM falaj_runs WHERE worker = $1"

RENEW_LEASE = """
    INSERT INTO falaj_workers (id, about, expires_at) VALUES ($1, $2, clock() + $3)
    ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at"""
LEASE_LEFT = """
    SELECT coalesce(expires_at - clock() - $3, 0) FROM falaj_runs
    LEFT JOIN falaj_workers ON falaj_workers.id = worker WHERE number = $1 AND claim = $2"""
WORKERS = "SELECT about, expires_at - clock() - $1 FROM falaj_workers"
SECONDS_UP = "SELECT clock() - booted() + $1"
RUNS_PER_WORKER = "SELECT worker, count(*) FROM falaj_runs WHERE worker IS NOT NULL GROUP BY worker"
QUEUE_DEPTHS = f"SELECT lane, count(*) FROM falaj_runs WHERE {_IS_QUEUED} GROUP BY lane"
FORGET_WORKERS = "DELETE FROM falaj_workers WHERE id = ANY($1)"
FORGET_EXPIRED_WORKERS = """
    DELETE FROM falaj_workers WHERE id = ANY($2) AND expires_at < clock() + $1"""
_ORPHANS = """
    SELECT number FROM falaj_runs WHERE worker IS NOT NULL
    AND NOT EXISTS (SELECT 1 FROM falaj_workers WHERE falaj_workers.id = worker)"""
AN_ORPHAN = f"{_ORPHANS} LIMIT 1"
REQUEUE_ORPHANS = f"""
    UPDATE falaj_runs SET status = 'queued', worker = NULL, blocked = FALSE, claim = claim + 1
    WHERE number IN ({_ORPHANS} FOR UPDATE SKIP LOCKED)"""

_FAMILY = """
    WITH RECURSIVE line (member, earlier) AS (
        SELECT own.number, own.rerun_of FROM falaj_runs AS own WHERE own.number = {of}
        UNION SELECT up.number, up.rerun_of FROM falaj_runs AS up JOIN line ON up.number = earlier
    ), family (member, reached, ended) AS (
        SELECT top.number, top.sequence, top.ended_at FROM falaj_runs AS top
        WHERE top.number = (SELECT min(member) FROM line)
        UNION SELECT down.number, down.sequence, down.ended_at
        FROM falaj_runs AS down JOIN family ON down.rerun_of = member)"""
_UNFINISHED_KIN = _FAMILY + " SELECT 1 FROM family WHERE ended IS NULL"
UNFINISHED_KIN = _UNFINISHED_KIN.format(of="$1")
# An unfinished run of a rerun's family must still see which steps the rerun relies on.
_IS_PRUNABLE = f"""ended_at IS NOT NULL AND NOT pruned AND NOT EXISTS (
    SELECT 1 FROM falaj_runs AS rerun WHERE rerun.rerun_of = falaj_runs.number)
    AND NOT EXISTS (SELECT 1 FROM falaj_watches WHERE watched = falaj_runs.number)
    AND NOT EXISTS (
        SELECT 1 FROM falaj_runs AS above
        WHERE above.number = falaj_runs.parent AND NOT above.pruned)
    AND (rerun_of IS NULL OR NOT EXISTS ({_UNFINISHED_KIN.format(of="falaj_runs.number")}))"""
EXPIRED_RUNS = f"""
    SELECT number FROM falaj_runs WHERE ended_at + retention <= $1 AND {_IS_PRUNABLE} LIMIT $2"""
OLD_RUNS = f"""
    SELECT number FROM falaj_runs WHERE ended_at <= $1 AND {_IS_PRUNABLE}
    AND workspace = $3 AND environment = $4 LIMIT $2"""
LOCK_RUNS = "SELECT number FROM falaj_runs WHERE number = ANY($1) FOR UPDATE SKIP LOCKED"
# A pruned run's `retention` is how long its row still stays: not at all until its blobs are gone.
MARK_PRUNED = f"""
    UPDATE falaj_runs SET pruned = TRUE, rerun_of = NULL, retention = NULL, claim = claim + 1
    WHERE number = ANY($1) AND ended_at <= $2 AND {_IS_PRUNABLE} RETURNING number, version"""
DELETE_OWN_ROWS = [
    f"DELETE FROM {table} WHERE run = ANY($1)"
    for table in ("falaj_journal", "falaj_inbox", "falaj_usage", "falaj_charges", "falaj_asking")
]
LOCK_VERSIONS = "SELECT key FROM falaj_versions WHERE key = ANY($1) ORDER BY key FOR UPDATE"
PUBLISHED_VERSIONS = "SELECT version FROM falaj_published WHERE version = ANY($1)"
NEWEST_USER = """
    SELECT version, number FROM falaj_runs WHERE version = ANY($1) AND NOT pruned AND number < $2
    ORDER BY number DESC LIMIT 1"""
DELETE_VERSIONS = "DELETE FROM falaj_versions WHERE key = ANY($1)"
HALF_PRUNED = "SELECT id FROM falaj_runs WHERE pruned AND ended_at + retention IS NULL LIMIT $1"
KEEP_ONLY_KEYS = """
    UPDATE falaj_runs SET retention = CASE WHEN key IS NULL THEN 0 ELSE $2 - ended_at END
    WHERE id = ANY($1)"""
# The newest row stays, or SQLite would give its number, which is part of the fence, to a new run.
_IS_SPENT = "pruned AND ended_at + retention <= $1"
_IS_OLDER = "number < (SELECT max(number) FROM falaj_runs)"
DELETE_PRUNED = f"""
    DELETE FROM falaj_runs WHERE number IN (
        SELECT number FROM falaj_runs WHERE {_IS_SPENT} AND {_IS_OLDER}
        LIMIT $2 FOR UPDATE SKIP LOCKED) RETURNING number"""
FORGET_NEWEST_KEY = f"UPDATE falaj_runs SET key = NULL WHERE {_IS_SPENT} AND NOT {_IS_OLDER}"
HAS_PRUNED_TO_DELETE = f"""
    SELECT 1 FROM falaj_runs WHERE {_IS_SPENT} AND ({_IS_OLDER} OR key IS NOT NULL) LIMIT 1"""

_ONE_KIND = "workspace = $1 AND environment = $2 AND kind = $3"
SETTINGS = f"SELECT name, value, revision FROM falaj_settings WHERE {_ONE_KIND} ORDER BY name"
SETTING = f"SELECT value FROM falaj_settings WHERE {_ONE_KIND} AND name = $4"
SEALED_SETTINGS = """
    SELECT workspace, environment, kind, name, value FROM falaj_settings
    WHERE kind IN ('secret', 'connection') LIMIT 2"""
PUT_SETTING = """
    INSERT INTO falaj_settings (workspace, environment, kind, name, value, revision)
    VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (workspace, environment, kind, name)
    DO UPDATE SET value = excluded.value, revision = excluded.revision"""
DELETE_SETTING = f"DELETE FROM falaj_settings WHERE {_ONE_KIND} AND name = $4 RETURNING name"
RERUN_FAMILY = f"""
    {_FAMILY.format(of="$1")} SELECT member, reached FROM family ORDER BY member DESC"""
