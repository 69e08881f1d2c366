//! Layers, precedence, snapshots, merge closures and the resolver.
