//! The flags that name a project.
