//! Revisions of the store in SQLite or PostgreSQL.
