PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE conversation (id INTEGER PRIMARY KEY CHECK (id = 1), body TEXT NOT NULL);
INSERT INTO "conversation" VALUES(1,'[{"_session_first_run": true, "heard": {"$": "tuple", "v": ["Re: one"]}}, {"start": {"payload": "one", "source": "webhook", "user_id": null, "group_id": 0, "message": "one", "message_type": "private", "raw": null, "timestamp": 1798774321, "token": null}, "first": {"response": "Re: one", "usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0, "provider": "local"}, "tool_calls": [], "parsed": null, "success": true, "error": null}, "note": {"noted": {"$": "tuple", "v": [{"$": "tuple", "v": ["Re: one"]}, {"$": "secrets", "v": ["", "SHOP_KEY", " ", "SHOP_API_KEY", ""]}]}}, "pause": {"text": "(''Re: one'',), variables restored: True"}, "second": {"response": "Re: (''Re: one'',), variables restored: True", "usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0, "provider": "local"}, "tool_calls": [], "parsed": null, "success": true, "error": null}, "out": {"message": "Re: (''Re: one'',), variables restored: True", "data": null}}]');
CREATE TABLE events (
            id INTEGER PRIMARY KEY AUTOINCREMENT, source TEXT NOT NULL, key TEXT UNIQUE,
            body TEXT, run TEXT NOT NULL, starts INTEGER NOT NULL DEFAULT 0,
            status TEXT, outcome TEXT);
INSERT INTO "events" VALUES(1,'"webhook"','"/webhook order-1"',NULL,'20d87498-42c7-4990-8611-0bba5ef7a529',1,'success','["Re: (''Re: one'',), variables restored: True", null]');
INSERT INTO "events" VALUES(2,'"webhook"',NULL,'{"message": "two", "source": "webhook", "webhook_path": "/webhook", "timestamp": 1798774323, "payload": "two"}','13d745ef-3b01-4f34-b564-144157b106b6',1,NULL,NULL);
INSERT INTO "events" VALUES(3,'"webhook"',NULL,'{"message": "three", "source": "webhook", "webhook_path": "/webhook", "timestamp": 1798774323, "payload": "three"}','60e04171-e7e7-49f4-b63c-fec53fac1d0a',0,NULL,NULL);
CREATE INDEX waiting_events ON events (id) WHERE status IS NULL;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('events',3);
COMMIT;
