-- The rows of version-1.db, to load into PostgreSQL. The vault password is "vault words".
BEGIN TRANSACTION;
CREATE TABLE kkvars_entries (
        host TEXT NOT NULL, layer TEXT NOT NULL, name TEXT NOT NULL, since BIGINT NOT NULL, until BIGINT NOT NULL,
        position BIGINT NOT NULL, value TEXT NOT NULL, checksum BIGINT NOT NULL,
        PRIMARY KEY (host, until, layer, name));
INSERT INTO "kkvars_entries" VALUES('web1','runtime','"app"',1,5,1048576,'{"port":81}',3905316763676105982);
INSERT INTO "kkvars_entries" VALUES('web1','facts','"motd"',2,9223372036854775807,1048576,'"{{ plain }}"',2861240290595357531);
INSERT INTO "kkvars_entries" VALUES('web1','runtime','"pin"',3,9223372036854775807,2097152,'{"!vault":"$ANSIBLE_VAULT;1.1;AES256\n36376165386361303362363934373664306236663538383062646636363136353534393064386165\n3862666230323931323133373032376438326563396537360a356538383732656462653438316135\n36313237346430623763613066653937643337373435663337636436633830616162343466666635\n6335393239336431620a353133343162633664306363663765666331323136393137376532393466\n3964\n"}',4655196603963727502);
INSERT INTO "kkvars_entries" VALUES('','result','"ready"',4,9223372036854775807,1048576,'true',4286825446922349025);
INSERT INTO "kkvars_entries" VALUES('web1','runtime','"app"',5,9223372036854775807,1048576,'{"port":82}',8817233343120162857);
INSERT INTO "kkvars_entries" VALUES('web1','runtime','"big"',5,9223372036854775807,3145728,'{"!int":"18446744073709551616"}',876190737964881268);
INSERT INTO "kkvars_entries" VALUES('web1','runtime','"ports"',5,9223372036854775807,4194304,'{"!map":[80,"http"]}',8389512943327234970);
INSERT INTO "kkvars_entries" VALUES('web1','runtime','"day"',5,9223372036854775807,5242880,'{"!time":["2001-02-03",null,null]}',1423919404785863519);
INSERT INTO "kkvars_entries" VALUES('web1','runtime','"banner"',6,9223372036854775807,6291456,'"sale"',1639486530295918617);
INSERT INTO "kkvars_entries" VALUES('web1','applied','"site.yml"',6,9223372036854775807,1048576,'{"banner":"sale"}',-1856876548811184710);
CREATE TABLE kkvars_revisions (
        revision BIGINT PRIMARY KEY, time TEXT NOT NULL, author TEXT NOT NULL, command TEXT NOT NULL);
INSERT INTO "kkvars_revisions" VALUES(1,'2026-12-25T21:42:42Z','deploy','kkvars set web1 app.port=81');
INSERT INTO "kkvars_revisions" VALUES(2,'2026-12-25T21:42:42Z','deploy','kkvars facts web1 -f facts.json');
INSERT INTO "kkvars_revisions" VALUES(3,'2026-12-25T21:42:43Z','deploy','kkvars set web1 --secret pin=******** --vault-password-file password');
INSERT INTO "kkvars_revisions" VALUES(4,'2026-12-25T21:42:43Z','deploy','kkvars result -f result.yml');
INSERT INTO "kkvars_revisions" VALUES(5,'2026-12-25T21:42:43Z','deploy','kkvars set web1 app.port=82 big=18446744073709551616 ''ports={80: http}'' day=2001-02-03');
INSERT INTO "kkvars_revisions" VALUES(6,'2026-12-25T21:42:43Z','deploy','kkvars apply web1 -f site.yml');
CREATE TABLE kkvars_schema (version BIGINT NOT NULL);
INSERT INTO "kkvars_schema" VALUES(1);
COMMIT;
