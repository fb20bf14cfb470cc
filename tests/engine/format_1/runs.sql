PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE checkpoints (
            run TEXT NOT NULL, number INTEGER NOT NULL, body TEXT NOT NULL,
            PRIMARY KEY (run, number));
INSERT INTO "checkpoints" VALUES('5bf9dccb-d6fb-4a7e-ae26-0d293a7fddaf',0,'{"texts":["long long long long long long long long long long long long long long long long long long long long long long long long "],"attempts":[],"context":[{"payload":{"$":"text","v":0}},{}]}');
INSERT INTO "checkpoints" VALUES('5bf9dccb-d6fb-4a7e-ae26-0d293a7fddaf',1,'{"texts":[],"attempts":[[["","start",1],{"payload":{"$":"text","v":0},"source":"manual","user_id":null,"group_id":0,"message":{"$":"text","v":0},"message_type":"private","raw":null,"timestamp":0,"token":null},null],[["","typed",1],{"result":null,"success":true,"error":null},{"failure":null,"changes":[{"pair":{"$":"tuple","v":[1,{"$":"bytes","v":"eA=="}]}},[]],"held":null,"partial":false}],[["","flaky",1],null,{"failure":["ZeroDivisionError: division by zero (line 1)","ZeroDivisionError",null],"changes":null,"held":null,"partial":false}],[["","flaky",2],{"result":1.0,"success":true,"error":null},null]],"begun":[["","save",1]]}');
INSERT INTO "checkpoints" VALUES('5bf9dccb-d6fb-4a7e-ae26-0d293a7fddaf',2,'{"texts":[],"attempts":[[["","save",1],{"value":"stored","success":true},null]],"begun":[]}');
INSERT INTO "checkpoints" VALUES('5bf9dccb-d6fb-4a7e-ae26-0d293a7fddaf',3,'{"texts":[],"attempts":[[["4#1/","start",1],{"payload":"hi","source":"manual","user_id":null,"group_id":0,"message":"hi","message_type":"private","raw":null,"timestamp":0,"token":null},null]],"begun":[["4#1/","m",1]]}');
INSERT INTO "checkpoints" VALUES('5bf9dccb-d6fb-4a7e-ae26-0d293a7fddaf',4,'{"texts":[],"attempts":[[["4#1/","m",1],{"response":"from the model","usage":{"prompt_tokens":0,"completion_tokens":0,"total_tokens":0,"provider":"main"},"tool_calls":[],"parsed":null,"success":true,"error":null},null]],"begun":[]}');
INSERT INTO "checkpoints" VALUES('5bf9dccb-d6fb-4a7e-ae26-0d293a7fddaf',5,'{"texts":[],"attempts":[[["","child",1],{"response":"from the model","usage":{"prompt_tokens":0,"completion_tokens":0,"total_tokens":0,"provider":"main"},"tool_calls":[],"parsed":null,"success":true,"error":null},null]],"begun":[]}');
CREATE TABLE runs (
            id TEXT PRIMARY KEY, bundle TEXT NOT NULL, started REAL NOT NULL,
            finished REAL, status TEXT, settings TEXT NOT NULL);
INSERT INTO "runs" VALUES('5bf9dccb-d6fb-4a7e-ae26-0d293a7fddaf','"BUNDLE"',1.79872571477797842023e+09,NULL,NULL,'{"flow": "3ff4f69853361eec0e8a40f00d216ace544a23162958b5d23798889f87eec424", "concurrency": 32, "taped": true, "tape": null}');
CREATE INDEX runs_by_finish ON runs (finished);
COMMIT;
