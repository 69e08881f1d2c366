-- A version 1 state that was written with several inventories. It loads into both databases.
BEGIN TRANSACTION;
CREATE TABLE kkvars_entries (
        host TEXT NOT NULL, layer TEXT NOT NULL, name TEXT NOT NULL, since BIGINT NOT NULL, until BIGINT NOT NULL,
        position BIGINT NOT NULL, value TEXT NOT NULL, checksum BIGINT NOT NULL,
        PRIMARY KEY (host, until, layer, name));
INSERT INTO "kkvars_entries" VALUES('web1','runtime','"owner"',1,9223372036854775807,1048576,'"ops"',-7513100328030367867);
INSERT INTO "kkvars_entries" VALUES('web1','runtime','"db"',2,3,2097152,'"scratch"',-8300485014509096584);
INSERT INTO "kkvars_entries" VALUES('web1','runtime','"release"',2,9223372036854775807,3145728,'2',1943791817212822381);
INSERT INTO "kkvars_entries" VALUES('web1','runtime','"debug"',2,9223372036854775807,4194304,'true',-487144833866813099);
INSERT INTO "kkvars_entries" VALUES('web1','runtime','"db"',3,5,2097152,'"live2"',-1585936598362227130);
INSERT INTO "kkvars_entries" VALUES('web1','runtime','"mtu"',4,9223372036854775807,5242880,'9000',-1102400923784092794);
INSERT INTO "kkvars_entries" VALUES('web1','runtime','"vlan"',4,9223372036854775807,6291456,'12',-6391126548896461597);
INSERT INTO "kkvars_entries" VALUES('web1','applied','"vars.yml"',4,9223372036854775807,1048576,'{"mtu":9000,"vlan":12}',-5743970663687122175);
INSERT INTO "kkvars_entries" VALUES('web1','runtime','"db"',5,6,2097152,'"broken"',6912902012429417969);
INSERT INTO "kkvars_entries" VALUES('web1','runtime','"db"',6,9223372036854775807,2097152,'"live2"',4830545605695079115);
INSERT INTO "kkvars_entries" VALUES('web1','runtime','"note"',7,9223372036854775807,7340032,'"kept"',-3076391198437650753);
INSERT INTO "kkvars_entries" VALUES('web1','runtime','"ansible_password"',8,9223372036854775807,8388608,'"plain-words"',54436864914839134);
CREATE TABLE kkvars_revisions (
        revision BIGINT PRIMARY KEY, time TEXT NOT NULL, author TEXT NOT NULL, command TEXT NOT NULL);
INSERT INTO "kkvars_revisions" VALUES(1,'2026-12-29T11:05:12Z','deploy','kkvars set web1 owner=ops');
INSERT INTO "kkvars_revisions" VALUES(2,'2026-12-29T11:05:12Z','deploy','kkvars set -i staging web1 db=scratch release=2 debug=true');
INSERT INTO "kkvars_revisions" VALUES(3,'2026-12-29T11:05:12Z','deploy','kkvars set --inventory=./production/hosts web1 db=live2 release=2');
INSERT INTO "kkvars_revisions" VALUES(4,'2026-12-29T11:05:12Z','deploy','kkvars apply -i staging web1 -f network/vars.yml');
INSERT INTO "kkvars_revisions" VALUES(5,'2026-12-29T11:05:12Z','deploy','kkvars set -i staging web1 db=broken');
INSERT INTO "kkvars_revisions" VALUES(6,'2026-12-29T11:05:12Z','deploy','kkvars rollback 4');
INSERT INTO "kkvars_revisions" VALUES(7,'2026-12-29T11:05:13Z','deploy','kkvars set -i retired.ini web1 note=kept');
INSERT INTO "kkvars_revisions" VALUES(8,'2026-12-29T11:05:13Z','deploy','kkvars set -i production web1 ansible_password=plain-words');
CREATE TABLE kkvars_schema (version BIGINT NOT NULL);
INSERT INTO "kkvars_schema" VALUES(1);
COMMIT;
