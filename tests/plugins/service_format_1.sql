PRAGMA user_version = 1;
CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT, source TEXT NOT NULL, key TEXT UNIQUE,
    body TEXT, run TEXT NOT NULL, starts INTEGER NOT NULL DEFAULT 0,
    status TEXT, outcome TEXT);
CREATE INDEX waiting_events ON events (id) WHERE status IS NULL;
CREATE TABLE conversation (id INTEGER PRIMARY KEY CHECK (id = 1), body TEXT NOT NULL);
INSERT INTO events VALUES (1, '"webhook"', NULL, NULL, 'run-1', 1, 'success', '[1, null]');
INSERT INTO events VALUES (2, '"webhook"', NULL, '{"message": "context.get(''turns'')"}', 'run-2', 0, NULL, NULL);
INSERT INTO conversation VALUES (1, '[{"turns": 1}, {"op": {"value": 1}}]');
