-- Times are whole milliseconds: since 1970 in UTC, or in a camera with no zone since its first frame.

-- Values are JSON.
CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE cameras (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    zone TEXT,
    given TEXT, -- JSON: its places as they were last given, if that is known
    places TEXT NOT NULL DEFAULT '{}', -- JSON: by name, whether each is a zone, and its points
    height INTEGER,
    width INTEGER,
    picture BLOB, -- JPEG
    heat BLOB -- float32 seconds of feet in each cell
);

-- Footage that was followed without a break, or one run of a live camera.
CREATE TABLE stretches (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    camera INTEGER NOT NULL,
    start INTEGER NOT NULL,
    end INTEGER NOT NULL,
    options TEXT, -- a digest of how it was searched; none if live, or from 0.2.0
    state BLOB -- of its steps before they were ended, so that later footage can go on from it
);
CREATE INDEX stretches_by_camera ON stretches (camera, start);

-- What is provisional came of ending a stretch, and is taken back if that goes on.
CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    camera INTEGER NOT NULL,
    stretch INTEGER NOT NULL,
    time INTEGER NOT NULL,
    person INTEGER NOT NULL,
    place TEXT NOT NULL,
    event TEXT NOT NULL,
    is_provisional INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX events_by_time ON events (camera, time);

-- The kinds are those of `spans.py`.
CREATE TABLE spans (
    id INTEGER PRIMARY KEY,
    camera INTEGER NOT NULL,
    stretch INTEGER NOT NULL,
    kind TEXT NOT NULL,
    place TEXT NOT NULL,
    start INTEGER NOT NULL,
    end INTEGER NOT NULL,
    value INTEGER NOT NULL DEFAULT 0,
    is_open INTEGER NOT NULL DEFAULT 0,
    is_provisional INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX spans_by_time ON spans (camera, end);
CREATE INDEX open_spans ON spans (kind) WHERE is_open;

-- Every file that was given. `catalogue.File` describes the columns.
CREATE TABLE files (
    id INTEGER PRIMARY KEY,
    camera INTEGER NOT NULL,
    path TEXT NOT NULL,
    size INTEGER NOT NULL,
    modified INTEGER NOT NULL,
    key TEXT NOT NULL,
    family TEXT NOT NULL,
    stated REAL, -- in seconds, as are the next four
    precision REAL NOT NULL,
    start REAL NOT NULL,
    length REAL NOT NULL,
    end_stamp REAL NOT NULL,
    head INTEGER NOT NULL,
    frames INTEGER NOT NULL,
    digest INTEGER NOT NULL,
    status TEXT NOT NULL,
    problem TEXT
)
