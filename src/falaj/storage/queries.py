"""Every statement but the hot append, which each database has in its own fastest form."""

RUN_COLUMNS = """id, workspace, environment, pipeline, label, hash, version, key, queue, priority,
    pinned_to, created_at, status, worker, claim, sequence, ended_at"""
_RUN = f"{RUN_COLUMNS}, number"
_RUNS_HERE = f"SELECT {_RUN} FROM falaj_runs WHERE workspace = $1 AND environment = $2"

FORMAT_VERSION = "SELECT version_num FROM falaj_format"

KEEP_VERSION = "INSERT INTO falaj_versions (key, body) VALUES ($1, $2) ON CONFLICT DO NOTHING"
KEEP_SCHEMA = "INSERT INTO falaj_schemas (hash, body) VALUES ($1, $2) ON CONFLICT DO NOTHING"
VERSION = "SELECT body FROM falaj_versions WHERE key = $1"
SCHEMAS = "SELECT hash, body FROM falaj_schemas WHERE hash = ANY($1)"

CREATE_RUN = f"""
    INSERT INTO falaj_runs ({RUN_COLUMNS})
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)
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
RUN_BY_ID = f"SELECT {_RUN} FROM falaj_runs WHERE id = $1"
# Ids are hexadecimal, so 'g' comes after every one that starts with the prefix.
RUNS_BY_PREFIX = f"SELECT {_RUN} FROM falaj_runs WHERE id >= $1 AND id < $1 || 'g' LIMIT 1000"
RUNS_BY_KEY = f"{_RUNS_HERE} AND key = $3"
NEWEST_RUNS = f"{_RUNS_HERE} ORDER BY number DESC LIMIT $3"
NEWEST_RUNS_WITH_STATUS = f"{_RUNS_HERE} AND status = $4 ORDER BY number DESC LIMIT $3"

# A worker takes runs from its queues ($2, or all if none), or only those it was asked to ($3).
_FOR_THIS_WORKER = """(pinned_to IS NULL OR pinned_to = $1)
    AND (cardinality($2::text[]) = 0 OR queue = ANY($2))
    AND (cardinality($3::bigint[]) = 0 OR number = ANY($3))"""
HAS_WORK = f"""
    SELECT 1 WHERE EXISTS (SELECT 1 FROM falaj_runs WHERE status = 'queued' AND {_FOR_THIS_WORKER})
    OR EXISTS (SELECT 1 FROM falaj_runs WHERE wake_at <= $4)"""
WAKE_DUE_RUNS = """
    UPDATE falaj_runs SET status = 'queued', wake_at = NULL WHERE number IN (
        SELECT number FROM falaj_runs WHERE wake_at <= $1
        ORDER BY wake_at LIMIT 1000 FOR UPDATE SKIP LOCKED)"""
CLAIM = f"""
    WITH chosen AS MATERIALIZED (
        SELECT number FROM falaj_runs WHERE status = 'queued' AND {_FOR_THIS_WORKER}
        ORDER BY priority DESC, number LIMIT $5 FOR UPDATE SKIP LOCKED)
    UPDATE falaj_runs SET status = 'running', worker = $4, claim = claim + 1
    WHERE number IN (SELECT number FROM chosen) RETURNING {_RUN}"""
RUNS_OF_WORKER = f"SELECT {_RUN} FROM falaj_runs WHERE worker = $1"

RENEW_LEASE = """
    INSERT INTO falaj_workers (id, host, pid, expires_at) VALUES ($1, $2, $3, clock() + $4)
    ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at"""
LEASE_LEFT = """
    SELECT coalesce(expires_at - clock() - $3, 0) FROM falaj_runs
    LEFT JOIN falaj_workers ON falaj_workers.id = worker WHERE number = $1 AND claim = $2"""
WORKERS = "SELECT id, host, pid, expires_at < clock() + $1 FROM falaj_workers"
FORGET_WORKERS = "DELETE FROM falaj_workers WHERE id = ANY($1)"
FORGET_EXPIRED_WORKERS = "DELETE FROM falaj_workers WHERE expires_at < clock() + $1"
_ORPHANS = """
    SELECT number FROM falaj_runs WHERE worker IS NOT NULL
    AND NOT EXISTS (SELECT 1 FROM falaj_workers WHERE falaj_workers.id = worker)"""
AN_ORPHAN = f"{_ORPHANS} LIMIT 1"
REQUEUE_ORPHANS = f"""
    UPDATE falaj_runs SET status = 'queued', worker = NULL, claim = claim + 1
    WHERE number IN ({_ORPHANS} FOR UPDATE SKIP LOCKED)"""
