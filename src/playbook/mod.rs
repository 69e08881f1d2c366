//! Plays, roles and tasks, parsed into types once.
